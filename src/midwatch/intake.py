"""The one way in, for every entrance: checks a request, stores it, and wakes its conversation."""

import re
from collections.abc import AsyncIterable, AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from midwatch import events as e
from midwatch.desk import Desk
from midwatch.engine.counsel import Mind
from midwatch.engine.stretches import Stretches
from midwatch.errors import MidwatchError
from midwatch.gate import people
from midwatch.messages import Image
from midwatch.plumbing import bounds
from midwatch.records import OPERATOR, Answer, Call, Conversation, Principal, Ticket, chat_of, new_id
from midwatch.runner import Switchboard
from midwatch.store.ledger import WaitRow
from midwatch.tools.results import Results

MAX_MESSAGE_CHARS = 200_000
MAX_IMAGES = 20
MAX_IMAGE_BYTES = 5 * 2**20
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")

HANDOVER_SECONDS = 1
"""How long the runner leaves an input to the process that accepted it."""

_RESERVED = ("slack:", "telegram:", "schedule:", "heartbeat:", "alert:", "skill:", "mithai:", "mcp:")
"""Or a caller could take the conversation of a chat before the chat does."""
_CANCEL = re.compile(r"(?i)(please )?(cancel|abort|stop|never ?mind|[إا]لغاء)( (that|it|this))?(,? please)?[.!]*")
_CONVERSATION = re.compile(r"[^\s\x00-\x1f\x7f\ud800-\udfff][^\x00-\x1f\x7f\ud800-\udfff]{,199}")


@dataclass(frozen=True)
class Intake:
    """Once a method returns a ticket, the request survives any crash. One that raises has stored nothing.

    A `key` makes a repeat harmless. A message or a call that is `bounded` is refused under overload.
    """

    desk: Desk
    mind: Mind
    switchboard: Switchboard

    async def place(
        self, id: str | None, asker: Principal, audience: str | None = None, address: str | None = None
    ) -> Conversation:
        """Where the conversation that a caller names would be, if it is new.

        The cards of a caller that is no person go to `human.channel`.
        """
        if id is not None and not _CONVERSATION.fullmatch(id):
            fix = "Use 1 to 200 printable characters."
            raise MidwatchError("CONVERSATION_BAD_ID", f"{id[:80]!r} cannot name a conversation.", fix)
        if id and id.startswith(_RESERVED):
            if asker.platform == OPERATOR and (known := await self.desk.store.journal.conversation(id)):
                return known
            fix = f"Those that start with {', '.join(_RESERVED)} are the agent's own."
            raise MidwatchError("CONVERSATION_BAD_ID", f"{id!r} cannot name a new conversation.", fix)
        team = self.desk.config.settings.human.channel if asker.kind != "person" and not address else None
        return Conversation(
            id or new_id(), self.desk.store.agent, _audience(asker, audience), address or team, bool(team)
        )

    async def say(
        self,
        place: Conversation,
        by: Principal,
        text: str,
        *,
        key: str | None = None,
        images: Sequence[Image] = (),
        attachment: str | AsyncIterable[bytes] | None = None,
        context: str | None = None,
        heading: str | None = None,
        session: Mapping[str, Any] | None = None,
        bounded: bool = True,
        doubted: float = 0,
    ) -> Ticket:
        _check_message(text, images)
        config, clean = self.desk.config, self.desk.config.redactor.text
        cancels = bool(_CANCEL.fullmatch(text.strip()))
        if not cancels:
            await self.mind.model()  # with no model, say so before anything is stored
        key = f"said:{key or new_id()}"
        async with self._room(place, key, bounded and not cancels):
            results = Results(self.desk.store.results, place.id, config.redactor)
            attached = None if attachment is None else (await results.capture(attachment)).text
            trusted = by.kind == "person" and people.is_approver(by, config.settings.human.approvers)
            said = e.Said(
                by,
                clean(text),
                tuple(images),
                attached or None,
                outside=not trusted or bool(images or attached or context),
                cancels=cancels,
                context=context and clean(context),
                heading=heading and clean(heading),
                session=self._sealed(session),
                doubted=doubted,
            )
            return await self._join(place, key, said, by)

    def call(self, tool: str, input: dict[str, Any] | None, by: Principal) -> Call:
        _check_value("input", input)
        try:
            plain = msgspec.json.decode(msgspec.json.encode({} if input is None else input), type=dict[str, Any])
        except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
            cause = f"The input is not a JSON object: {error}."
            raise MidwatchError("TOOL_BAD_INPUT", cause, "Pass a dict.") from None
        redactor, id = self.desk.config.redactor, new_id()
        return Call(id, redactor.text(tool), redactor.data(plain), by, id, "invoke")

    async def invoke(
        self,
        place: Conversation,
        call: Call,
        key: str | None = None,
        session: Mapping[str, Any] | None = None,
        kept: Mapping[str, Answer] = {},
        *,
        bounded: bool = True,
    ) -> Ticket:
        invoked = e.Invoked((call,), self._sealed(session), dict(kept))
        key = f"invoked:{key or call.id}"
        async with self._room(place, key, bounded):
            return await self._join(place, key, invoked, call.asker)

    async def announce(self, place: Conversation, text: str, key: str | None = None) -> Ticket:
        """Have `text` delivered as a reply would be, with no turn."""
        _check_message(text, ())
        announced = e.Announced(self.desk.config.redactor.text(text))
        return await self._accept(place, f"announced:{key or new_id()}", announced)

    async def vote(self, vote: e.Voted, phrase: str | None = None) -> Ticket:
        """Whether it was in time is known only once it is heard: ask `counted`."""
        _check_message(vote.reason or "none", ())
        desk, key = self.desk, f"voted:{vote.wait}:{vote.by.identity}:{vote.approve}"
        row = await desk.approval(vote.wait)
        if row.wait.choice:
            raise MidwatchError("NOT_AN_APPROVAL", f"{vote.wait} is a selection.", "Choose an option, or cancel.")
        people.authorise(vote.by, row.wait, vote.approve)
        if row.decision:
            # A vote whose process crashed before the reply is not a second click: this finishes it.
            if await desk.store.journal.owes_reply(row.conversation, key):
                return Ticket(row.conversation, key, repeat=True)
            raise desk.closed(row)
        if vote.approve:
            people.check_phrase(row.wait, phrase)
        if vote.always and not row.wait.verdict.grant:
            fix = "Approve it without that: the offer comes after three approvals of the same call."
            raise MidwatchError("GRANT_NOT_OFFERED", f"{vote.wait} has no offer to stop asking.", fix)
        vote = replace(vote, reason=desk.config.redactor.text(vote.reason))
        return await self._accept(await desk.conversation(row.conversation), key, vote)

    async def choose(self, id: str, option: str, by: Principal) -> tuple[e.Chose, Ticket]:
        """`option` is an option's id, or else its number or its label. A wrong one leaves the selection open."""
        desk = self.desk
        row = await desk.approval(id)
        if not (choice := row.wait.choice):
            raise MidwatchError("NOT_A_SELECTION", f"{id} is not a selection.", "Approve or deny it.")
        if by.identity != row.wait.call.asker.identity and not people.is_approver(
            by, desk.config.settings.human.approvers
        ):
            raise MidwatchError(
                "NOT_AN_APPROVER", f"{by} may not decide {id}.", f"It is for {row.wait.call.asker}."
            )
        meant = [each for each in choice.options if each.id == option] or choice.meant_by(option)
        if len(meant) != 1 and not row.decision:
            cause = f'"{option[:80]}" names {len(meant) or "none"} of the options of {id}.'
            raise MidwatchError("INPUT_SELECTION_INVALID", cause, choice.how)
        chose, key = e.Chose(by, id, meant[0].id if meant else "", desk.clock()), f"chose:{id}"
        if row.decision and not await desk.store.journal.owes_reply(row.conversation, key):
            raise desk.closed(row)
        return chose, await self._accept(await desk.conversation(row.conversation), key, chose)

    async def counted(self, vote: e.Voted | e.Chose) -> WaitRow:
        """Its wait as it stands now. Raises if that was closed by something else than `vote`."""
        row = await self.desk.approval(vote.wait)
        ours = vote.by.identity in (by.identity for by in row.decided_by)
        wanted = "chosen" if isinstance(vote, e.Chose) else "approved" if vote.approve else "denied"
        if row.decision and not (ours and row.decision == wanted):
            raise self.desk.closed(row)
        return row

    async def ask_again(self, expired: Sequence[WaitRow], by: Principal) -> Ticket:
        """Make the calls anew, in their order, as `by`'s. They meet the gate like any others."""
        batch, old = new_id(), [row.wait.call for row in expired]
        calls = tuple(
            replace(it, id=new_id(), asker=by, batch=batch, use_id=None, parent=it.id, serves=None) for it in old
        )
        place = await self.desk.conversation(expired[0].conversation)
        return await self._accept(place, f"again:{old[0].id}", e.Invoked(calls))

    async def cancel(self, id: str, by: Principal, audience: str | None = None) -> Ticket:
        """`id` names a conversation, or one of its approvals. It takes one of its audience, or an approver."""
        desk = self.desk
        row = (
            None
            if await desk.store.journal.conversation(id)
            else await desk.store.ledger.wait(id, "approval", "selection")
        )
        place = await self._as_seen_by(by, audience, row.conversation if row else id)
        return await self._accept(place, f"cancelled:{new_id()}", e.Cancelled(by))

    async def undo(self, id: str, by: Principal, audience: str | None = None, *, chat: str | None = None) -> Ticket:
        """Ask for the call that takes back call `id`. It takes one of its audience or `chat`, or an approver."""
        conversation, offered = await self.desk.store.ledger.undo_of(id) or ("", None)
        place = offered and await (
            self.desk.conversation(conversation) if chat else self._as_seen_by(by, audience, conversation)
        )
        if not (offered and place) or (chat and chat_of(place.address or "") != chat):
            cause = f'There is no call "{id[:20]}" here that offers an undo.'
            raise MidwatchError("UNDO_UNKNOWN", cause, "See `midwatch calls list`.")
        return await self.invoke(place, replace(offered, id=(fresh := new_id()), batch=fresh, asker=by))

    async def rate(self, id: str, rated: e.Rated, audience: str | None = None, *, seen: str | None = None) -> int:
        """Returns the turn, which for 0 is the model's last answer.

        It takes one of its audience, an approver, or the key of a reaction where the answer was `seen`.
        """
        _check_message(rated.why.strip() or "none", ())
        self.desk.config.settings.learning.require_enabled()
        if not (place := await self.desk.store.journal.conversation(id)):
            raise MidwatchError("NOTHING_TO_RATE", f'Nothing has been said in "{id[:80]}".', "Ask something first.")
        stretches = Stretches(id)
        if not seen and (await self._as_seen_by(rated.by, audience, id)).audience != place.audience:
            raise MidwatchError("CONVERSATION_FORBIDDEN", f'"{id}" belongs to others.', "Rate one of your own.")
        for entry in await self.desk.store.journal.read(id):
            stretches.apply(entry.at, entry.event)
        if (turn := rated.turn or max(stretches.answers, default=0)) not in stretches.answers:
            cause = f"Turn {turn} is no answer of the model's." if turn else "The model has not answered here yet."
            raise MidwatchError("NOTHING_TO_RATE", cause, "Rate a turn in which it spoke.")
        why = self.desk.config.redactor.text(rated.why.strip().encode(errors="replace").decode())
        await self._accept(place, f"rated:{seen or new_id()}", replace(rated, turn=turn, why=why))
        return turn

    async def _as_seen_by(self, by: Principal, audience: str | None, id: str) -> Conversation:
        """With an audience that `accept` refuses unless `by` may use it."""
        place = await self.desk.conversation(id)
        approver = people.is_approver(by, self.desk.config.settings.human.approvers)
        return place if approver else replace(place, audience=_audience(by, audience))

    def _sealed(self, session: Mapping[str, Any] | None) -> str | None:
        _check_value("context", session)
        return None if session is None else self.desk.store.vault.seal(dict(session))

    @asynccontextmanager
    async def _room(self, place: Conversation, key: str, bounded: bool) -> AsyncIterator[None]:
        """A repeat always has room: its sender must not be told that it was not taken."""
        overload = bounded and self.switchboard.overload(place.id)
        if overload and not await self.desk.store.journal.accepted(place.id, key):
            raise overload
        with self.switchboard.arriving(place.id):
            yield

    async def _join(self, place: Conversation, key: str, input: e.Input, by: Principal) -> Ticket:
        """The operator may speak in anyone's conversation."""
        try:
            return await self._accept(place, key, input)
        except MidwatchError as error:
            if error.code != "CONVERSATION_FORBIDDEN" or by.platform != OPERATOR:
                raise
        return await self._accept(await self.desk.conversation(place.id), key, input)

    async def _accept(self, place: Conversation, key: str, input: e.Input) -> Ticket:
        handed_in = await self.desk.store.journal.hand_in(place, key, input, self.desk.clock(), HANDOVER_SECONDS)
        if handed_in:
            self.switchboard.wake(place.id, key if isinstance(input, e.Said | e.Invoked) else None, handed_in)
        return Ticket(place.id, key, repeat=not handed_in)


def _audience(asker: Principal, group: str | None) -> str:
    if group:
        return f"{people.LIBRARY} group:{group}"
    return OPERATOR if asker.platform == OPERATOR else asker.identity


def _check_value(name: str, value: Any) -> None:
    if excess := bounds.excess(value):
        raise MidwatchError("BODY_TOO_LARGE", f"The {name} {excess}.", "Send less, or flatten it.")


def _check_message(text: str, images: Sequence[Image]) -> None:
    if not text.strip():
        raise MidwatchError("MESSAGE_EMPTY", "The message is empty.", "Say what you need.")
    if len(text) > MAX_MESSAGE_CHARS:
        fix = "Pipe long text in, or pass it as an attachment."
        raise MidwatchError("MESSAGE_TOO_LARGE", f"The message is over {MAX_MESSAGE_CHARS:,} characters.", fix)
    if len(images) > MAX_IMAGES or any(len(image.base64) > MAX_IMAGE_BYTES * 4 / 3 for image in images):
        cause = f"A message takes up to {MAX_IMAGES} images of {MAX_IMAGE_BYTES // 2**20} MB each."
        raise MidwatchError("MESSAGE_TOO_LARGE", cause, "Send fewer or smaller ones.")
    if other := next((image.media_type for image in images if image.media_type not in IMAGE_TYPES), None):
        raise MidwatchError("IMAGE_UNSUPPORTED", f"Models do not read {other}.", "Send PNG, JPEG, GIF or WebP.")
