"""Finds the turn that is asked about, and puts its sections together."""

import re
from collections.abc import Iterable

from midwatch.desk import Desk
from midwatch.errors import MidwatchError
from midwatch.explain import cache, calls, memory, response, spending, tools
from midwatch.explain.reading import Reading
from midwatch.explain.records import Explanation, Finding, Section, Topic
from midwatch.explain.turns import Turn
from midwatch.messages import Usage
from midwatch.records import Conversation, chat_of
from midwatch.wording import UNSTORABLE

_TITLES: dict[Topic, str] = {
    "response": "Response",
    "ignored": "Messages that got no turn",
    "tools": "Tools offered",
    "calls": "Calls",
    "memory": "Memory",
    "lessons": "Lessons",
    "cache": "Prompt cache",
    "cost": "Time and money",
}
_SLACK_LINK = re.compile(r"https://[\w.-]+/archives/(\w+)/p(\d+)(\d{6})(?:\S*?thread_ts=([\d.]+))?")


async def explain(desk: Desk, conversation: str | None = None, turn: int = -1) -> Explanation:
    """`turn` counts from 1, or back from -1, the last.

    `conversation` may also be a chat's address or a link to a Slack message. With none it is the latest, and the
    ignored messages of every chat are told, so only the operator may leave it out.
    """
    address = _address(conversation) if conversation else None
    if not (place := await _conversation(desk, address)):
        ignored = await response.ignored(desk, address)
        if not ignored:
            raise _nothing(conversation)
        return Explanation(None, sections=_sections(ignored=ignored))
    return await explain_in(desk, place, Reading(desk, place.id), turn, every_chat=not conversation)


async def explain_in(
    desk: Desk, place: Conversation, reading: Reading, turn: int | str, every_chat: bool = False
) -> Explanation:
    """`turn` is a number, or the key of its message."""
    await desk.settle()
    async with reading.turns() as every:
        if isinstance(turn, str):
            number = next((number for number, it in enumerate(every, 1) if it.key == turn), 0)
        else:
            number = turn if turn > 0 else len(every) + 1 + turn
        if not 1 <= number <= len(every):
            gone = "What it held was deleted, or nobody has asked yet."
            fix = f"Name one from 1 to {len(every)}." if every else gone
            raise MidwatchError("TURN_UNKNOWN", f'Conversation "{place.id}" has no such turn.', fix)
        later = []
        if number == len(every) and (place.has_cards or every_chat):
            later = await response.ignored(desk, None if every_chat else place.address, every[-1].at)
        return await _told(desk, place, every[number - 1], number, len(every), later)


async def _told(
    desk: Desk, place: Conversation, turn: Turn, number: int, count: int, ignored: list[Finding]
) -> Explanation:
    status, outcome = await response.findings(desk, place, turn)
    waits = status.startswith("needs_") and bool(calls.waiting(turn))
    last = turn.entries[-1].at if turn.entries else turn.at
    end = desk.clock() if waits or status == "running" else last
    steps, learning = spending.steps(turn, end), desk.config.settings.learning
    return Explanation(
        conversation=place.id,
        turn=number,
        turns=count,
        at=turn.at,
        asker=str(turn.asker or "midwatch"),
        question=turn.question,
        status=status,
        sections=_sections(
            response=outcome,
            ignored=ignored,
            tools=tools.findings(turn),
            calls=calls.findings(turn, learning.enabled and learning.approval_auto_promote != 0),
            memory=memory.standing(turn, desk.config),
            lessons=await memory.lessons(turn, desk),
            cache=cache.findings(turn, desk.config),
            cost=spending.findings(turn, steps, end - turn.at),
        ),
        steps=tuple(steps),
        seconds=end - turn.at,
        usage=sum((request.usage for request in turn.requests if request.usage), Usage()),
    )


def _sections(**found: Iterable[Finding]) -> tuple[Section, ...]:
    every = (Section(topic, title, tuple(found.get(topic, ()))) for topic, title in _TITLES.items())
    return tuple(section for section in every if section.findings)


def _address(name: str) -> str:
    if not (link := _SLACK_LINK.match(name)):
        return name
    chat, thread = link[1], link[4] or ("" if link[1].startswith("D") else f"{link[2]}.{link[3]}")
    return f"slack:{chat}:{thread}".rstrip(":")


async def _conversation(desk: Desk, name: str | None) -> Conversation | None:
    journal = desk.store.journal
    if name is None:
        latest = await desk.store.history.conversations(1)
        return await journal.conversation(latest[0].id) if latest else None
    if UNSTORABLE.search(name):
        raise _nothing(name)
    return await journal.conversation(name) or await journal.conversation_at(name, chat_of(name))


def _nothing(name: str | None) -> MidwatchError:
    cause = f'No conversation "{name}" is stored' if name else "No conversation is stored"
    return MidwatchError(
        "NOTHING_TO_EXPLAIN",
        f"{cause}, and no chat message was turned away in the last week.",
        "`midwatch logs list` has the conversations. A chat message that is in neither place never arrived: "
        "`midwatch doctor` checks the process and the channel, `midwatch slack manifest` has the events "
        "that a Slack app must subscribe to, and the log of `midwatch run` tells of a wrong signing secret.",
    )
