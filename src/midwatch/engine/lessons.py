"""What was learned, in the prompt: beside the newest message, once in an epoch, and only while it stands."""

import asyncio
import logging
from collections.abc import Collection
from typing import Protocol

from midwatch import events as e
from midwatch.engine.holder import Holder
from midwatch.engine.state import Turn
from midwatch.engine.stretches import Stretch
from midwatch.errors import MidwatchError
from midwatch.records import Conversation

logger = logging.getLogger(__name__)

SECONDS = 5
AROUND_CHARS = 1000


class Tutor(Protocol):
    async def lacks(self) -> str:
        """Why nothing can be given whatever the task, if that is so."""

    async def stand(self, place: Conversation, stretch: Stretch, units: Collection[str]) -> bool:
        """Whether all of these would still be given."""

    async def give(
        self, place: Conversation, stretch: Stretch, task: str, known: Collection[str]
    ) -> tuple[e.Reminded, str] | str:
        """The receipt and the text to send, which is blank if all was withheld. Or why there is none."""


def task(said: e.Said, announced: list[str]) -> str:
    """An alert's question is the same every time. What fired was announced before it."""
    if said.by.kind == "alert" and announced:
        return "\n".join(announced)
    around = ((it or "")[:AROUND_CHARS] for it in (said.context, said.attachment))
    return "\n".join([said.text, *around]).strip()


async def are_stale(tutor: Tutor, holder: Holder) -> bool:
    """Whether those in the history have to go. If that cannot be told, they do."""
    given, stretch = holder.state.transcript.reminders, holder.state.stretches.current
    if not (given and stretch):
        return False
    if any(it.run != stretch.run for it in given):  # this run must get its own receipts
        return True
    try:
        async with asyncio.timeout(SECONDS):
            return not await tutor.stand(holder.conversation, stretch, _units(holder))
    except Exception as error:
        _warn(error)
        return True


async def fetch(tutor: Tutor, holder: Holder, turn: Turn) -> tuple[e.Reminded, str] | str:
    state = holder.state
    assert turn.said and state.stretches.current
    try:
        if reason := await tutor.lacks():
            return reason
        about = task(turn.said, [it.text for it in state.untold if isinstance(it, e.Announced)])
        async with asyncio.timeout(SECONDS):
            return await tutor.give(holder.conversation, state.stretches.current, about, _units(holder))
    except Exception as error:
        _warn(error)
        return "failed"


def _units(holder: Holder) -> set[str]:
    return {id for reminder in holder.state.transcript.reminders for id in reminder.units}


def _warn(error: Exception) -> None:
    said = error if isinstance(error, MidwatchError) else repr(error)
    logger.warning("Lessons could not be looked up, and the turn goes on without them: %s", said)
