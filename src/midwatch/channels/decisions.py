"""What a card's buttons do, and the messages that do the same. Each gets an answer."""

import asyncio
import re
from dataclasses import dataclass

from msgspec.structs import replace

from midwatch import events as e
from midwatch.agent import Agent
from midwatch.channels.contract import Form, Incoming
from midwatch.errors import MidwatchError
from midwatch.gate import people
from midwatch.records import PENDING_KINDS, Conversation, Principal, Wait, chat_of
from midwatch.store.jobs import DELIVER, on
from midwatch.store.ledger import WaitRow
from midwatch.wording import fold

_TYPED = re.compile(r"(?is)/?(approve|always|deny|ran|did not run|undo)\s+[`*(]*([0-9a-z]{10})\b[`*)]*[\s:,]*(.*)")
_SWITCH = re.compile(
    r"(?is)(?:/|midwatch )?(?P<pause>pause)(?: (?:all )?writes)?(?:[.!]*|: *(?P<why>.*))"
    r"|(?:/resume|midwatch resume|resume (?:all )?writes)[.!]*"
)
_NEVER_DRAWN = -1
_LOOKS, _PAUSE = 25, 0.03
"""For the vote to be heard. A conversation that is busy with the model takes longer, and its card will tell."""


@dataclass(frozen=True)
class Decisions:
    agent: Agent

    async def press(self, by: Principal, address: str, action: str, typed: str | None = None) -> str | Form:
        desk, (verb, _, id) = self.agent.desk, action.partition(":")
        if verb == "undo":
            await self.agent.intake.undo(id, by, chat=chat_of(address))
            return "Asked. Nothing is taken back until that is approved."
        row = await self._find(id, address, verb)
        if not row:
            return f'There is no call "{id[:20]}" in this chat.'
        wait = row.wait
        if wait.choice and verb.startswith("pick "):
            chose, _ = await self.agent.intake.choose(id, wait.choice.options[int(verb[5:]) - 1].id, by)
            return await self._heard(chose, "Chosen.")
        match verb:
            case "ran" | "unran":
                await desk.resolve(id, verb == "ran", by)
                return "Recorded. The same call may be made again."
            case "again":
                lapsed = [each for each in await self._card(row) if each.decision in ("expired", "withdrawn")]
                if not any(each.decision == "expired" for each in lapsed):
                    return "Nothing on this card has expired."
                ticket = await self.agent.intake.ask_again(lapsed, by)
                return "It has been asked again already." if ticket.repeat else "Asked again."
            case "all":
                open = [each for each in await self._card(row) if not each.decision] or [row]
                *first, last = (e.Voted(by, each.wait.id, True, desk.clock()) for each in open)
                for vote in first:
                    await self.agent.intake.vote(vote)
                return await self._vote(last)
            case "approve" if wait.verdict.phrase and typed is None:
                self._check_open(by, row)
                return Form("Confirm", f"To run {wait.call.tool}, type: {wait.verdict.phrase}", action, "Run it")
            case "approve" | "always":
                return await self._vote(e.Voted(by, id, True, desk.clock(), always=verb == "always"), typed)
            case "why" if typed is None:
                self._check_open(by, row)
                return Form("Deny", f"Why should {wait.call.tool} not run? The agent is told.", action, "Deny")
            case "deny" | "why":
                return await self._vote(e.Voted(by, id, False, desk.clock(), (typed or "").strip()))
        return "This button is not one that this version knows."

    async def adopt(self, address: str, action: str, card: str) -> None:
        """A crash or a lost answer can leave a card posted and not recorded. Once decided it is not posted again,
        so only a press says which message must show the decision.
        """
        desk, (verb, _, id) = self.agent.desk, action.partition(":")
        if (row := await self._find(id, address, verb)) and row.decision and not row.card:
            await desk.store.posts.drawn([replace(row, version=_NEVER_DRAWN)], card)
            await desk.store.jobs.add(on(address.partition(":")[0], DELIVER), row.conversation, desk.clock())

    async def typed(self, incoming: Incoming, place: Conversation) -> str | None:
        """The answer to a message that decides, as `deny ID reason` or a confirmation phrase does. Else None."""
        by, address, words = incoming.by, str(place.address), _bare(incoming.text)
        if (switch := _SWITCH.fullmatch(words)) and incoming.addressed:
            told = await self.agent.desk.pause(bool(switch["pause"]), by, switch["why"] or "")
            return told.replace("midwatch resume", 'say "resume writes"')
        if command := _TYPED.fullmatch(words):
            verb, id = command[1].lower().replace("did not run", "unran"), command[2].lower()
            known = self.agent.desk.store.ledger.undo_of(id) if verb == "undo" else self._find(id, address, verb)
            if await known:  # or it is a sentence, such as "ran migrations today"
                return str(await self.press(by, address, f"{verb}:{id}", _bare(command[3])))
        waiting = await self._in_view(address)
        own = [row for row in waiting if row.wait.choice and row.wait.call.asker.identity == by.identity]
        # What is said to the agent in the selection's own conversation is for the engine to read.
        aside = own and not (incoming.addressed and own[-1].conversation == place.id)
        if aside and (action := _pick(own[-1].wait, words)):
            return str(await self.press(by, address, action))
        # One that a phone has capitalised approves nothing, but must not reach the model as a new request.
        phrases = {row.wait.id: row.wait.verdict.phrase or "" for row in waiting if row.wait.kind == "approval"}
        meant = [id for id, phrase in phrases.items() if phrase and fold(phrase) == fold(words[:1000])]
        if len(meant) > 1:
            return f"That phrase fits {' and '.join(meant)}. Name one: approve {meant[0]} {words}"
        return str(await self.press(by, address, f"approve:{meant[0]}", words)) if meant else None

    async def _in_view(self, address: str) -> list[WaitRow]:
        """A schedule's card or an HTTP caller's is not of the chat's conversation, nor is a thread under a card."""
        ledger, chat = self.agent.desk.store.ledger, chat_of(address)
        above = await ledger.shown_at(chat) if chat != address else []
        return [*(row for row in above if row.card == address.partition(":")[2]), *await ledger.shown_at(address)]

    async def _find(self, id: str, address: str, verb: str) -> WaitRow | None:
        """Only in the chat that shows it, since that is where the presser's rights were looked up."""
        desk = self.agent.desk
        ledger = desk.store.ledger
        row = await (
            ledger.wait(id, "reconciliation") if verb in ("ran", "unran") else ledger.wait(id, *PENDING_KINDS)
        )
        place = row and await desk.conversation(row.conversation)
        return row if place and chat_of(place.address or "") == chat_of(address) else None

    async def _card(self, row: WaitRow) -> list[WaitRow]:
        desk = self.agent.desk
        for _ in range(_LOOKS):  # a press can overtake the record of its card
            if card := (await desk.approval(row.wait.id)).card:
                return await desk.store.ledger.on_card(row.conversation, card)
            await asyncio.sleep(_PAUSE)
        raise MidwatchError("CARD_NOT_READY", "This card is still being posted.", "Press again in a moment.")

    def _check_open(self, by: Principal, row: WaitRow) -> None:
        people.authorise(by, row.wait)
        if row.decision:
            raise self.agent.desk.closed(row)

    async def _vote(self, vote: e.Voted, phrase: str | None = None) -> str:
        await self.agent.intake.vote(vote, phrase)
        return await self._heard(vote, "Approved." if vote.approve else "Denied.")

    async def _heard(self, vote: e.Voted | e.Chose, answer: str) -> str:
        for _ in range(_LOOKS):
            if (row := await self.agent.intake.counted(vote)).decision:
                return answer
            if vote.by.identity in (each.identity for each in row.decided_by) and answer == "Approved.":
                return people.tally(row.wait, row.decided_by)
            await asyncio.sleep(_PAUSE)
        return "Your decision is recorded. The card will show the outcome."


def _pick(wait: Wait, number: str) -> str | None:
    options = wait.choice.options if wait.choice else ()
    fits = number.isdecimal() and len(number) < 9 and 1 <= int(number) <= len(options)
    return f"pick {int(number)}:{wait.id}" if fits else None


def _bare(text: str) -> str:
    """As a phrase is when it is copied from a card on a phone."""
    words = text.strip().strip('`"“”').strip()
    return words[1:-1] if words[:1] == words[-1:] == "*" and words[1:-1] else words
