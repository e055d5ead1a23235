"""Hears what a journal commits, and hands on the spans that it ends."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from midwatch.errors import MidwatchError
from midwatch.events import Entry
from midwatch.records import Conversation
from midwatch.store.journal import Journal
from midwatch.telemetry.fold import Fold
from midwatch.telemetry.logs import current_turn
from midwatch.telemetry.spans import Span

logger = logging.getLogger(__name__)

MOST_FOLDS = 1024


@dataclass
class Observer:
    journal: Journal
    with_content: bool
    sinks: Sequence[Callable[[Span], None]]
    ready: Callable[[], Awaitable[None]]
    """Ends once `sinks` is complete."""
    _folds: dict[str, Fold] = field(default_factory=dict)

    async def __call__(self, conversation: Conversation, first: int, entries: Sequence[Entry]) -> None:
        """Called by the conversation's holder, whose work no failure here may stop."""
        if not entries:
            return
        try:
            await self.ready()
            fold = self._folds.pop(conversation.id, None)
            if not fold or fold.seq != first - 1:
                fold = await self._caught_up(conversation, first, len(entries))
            for entry in entries:
                for span in fold.apply(entry.at, entry.event):
                    span.content = span.content if self.with_content else {}
                    for sink in self.sinks:
                        sink(span)
        except Exception as error:
            told = error if isinstance(error, MidwatchError) else repr(error)
            logger.warning("Telemetry of conversation %s was lost: %s", conversation.id, told, exc_info=True)
            return
        current_turn.set(fold.turn)
        self._folds[conversation.id] = fold
        if len(self._folds) > MOST_FOLDS:
            del self._folds[next(iter(self._folds))]

    async def _caught_up(self, conversation: Conversation, first: int, new: int) -> Fold:
        """Whoever committed the earlier events has told of their spans."""
        fold = Fold(conversation)
        for entry in (await self.journal.read(conversation.id))[:-new] if first > 1 else ():
            list(fold.apply(entry.at, entry.event))
        fold.seq = first - 1  # erased events are not read
        return fold
