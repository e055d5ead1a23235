"""The model's view of a conversation. Within an epoch it only grows, at its end."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from midwatch.events import EpochStarted, Prefix, Reminded
from midwatch.messages import Image, Message, Part, Text, Thinking, ToolResult, ToolUse

BYTES_PER_TOKEN = 4
IMAGE_TOKENS = 1600
SLOW_SECONDS = range(300, 3600)
"""A pause that the usual cache does not outlast, and the long one does."""


def estimate(parts: Iterable[Part]) -> int:
    """Tokens, roughly. Once the model has answered, its own count is used."""
    tokens = 0
    for part in parts:
        match part:
            case Image():
                tokens += IMAGE_TOKENS
            case Text(text):
                tokens += len(text.encode()) // BYTES_PER_TOKEN
            case ToolResult(text=text, images=images):
                tokens += estimate([Text(text), *images]) + 10
            case ToolUse(input=body) | Thinking(block=body):
                tokens += len(str(body)) // BYTES_PER_TOKEN + 10
    return tokens


@dataclass
class Transcript:
    prefix: Prefix | None = None
    memory: str = ""
    """MEMORY.md as the model knows it: the prefix's text, and what it was told since."""
    messages: list[Message] = field(default_factory=list)
    turn_starts: list[int] = field(default_factory=list)
    """The place in `messages` of each turn's question."""
    use_ids: set[str] = field(default_factory=set)
    reminders: list[Reminded] = field(default_factory=list)
    """Of the lessons that `messages` holds."""
    size: int = 0
    """The tokens of the next request."""
    compacted: bool = False
    """Since the model last answered."""
    at: float = 0
    slow: bool = False

    @property
    def open_uses(self) -> list[ToolUse]:
        """The calls that the next message must answer."""
        return self.messages[-1].uses if self.messages else []

    @property
    def awaits_answer(self) -> bool:
        return bool(self.messages) and self.messages[-1].role == "user"

    def add(self, message: Message, at: float, *, opens_turn: bool = False, size: int = 0) -> None:
        self._pass_to(at)
        self.size = max(size, self.size + estimate(message.parts))
        self.use_ids.update(use.id for use in message.uses)
        self.compacted &= message.role == "user" and not opens_turn
        if message.role == "user" and self.awaits_answer:
            # No thinking is bound to a message that was never answered, so it may still grow.
            message = Message("user", self.messages.pop().parts + message.parts)
        if opens_turn:
            self.turn_starts.append(len(self.messages))
        self.messages.append(message)

    def start_epoch(self, event: EpochStarted, at: float) -> None:
        kept = self.messages[event.cut :]
        if event.opening:
            kept[0] = Message("user", event.opening)
        self.messages = [Message(m.role, tuple(p for p in m.parts if not isinstance(p, Thinking))) for m in kept]
        if event.reason in ("compaction", "stale_thinking"):  # within a turn, which may still need its lessons
            self.reminders = [it for it in self.reminders if any(_names(p, it) for m in kept for p in m.parts)]
        else:
            self.messages, self.reminders = self.without_lessons(self.messages), []
        self.turn_starts = [start - event.cut for start in self.turn_starts if start >= event.cut]
        self._pass_to(at)
        self.prefix, self.memory = event.prefix, event.prefix.memory
        self.compacted = event.reason == "compaction"
        self.size = len(str(event.prefix)) // BYTES_PER_TOKEN + sum(estimate(m.parts) for m in self.messages)

    def without_lessons(self, messages: list[Message]) -> list[Message]:
        def is_lesson(part: Part) -> bool:
            return any(_names(part, reminder) for reminder in self.reminders)

        return [
            Message(m.role, tuple(p for p in m.parts if not is_lesson(p))) if m.role == "user" else m
            for m in messages
        ]

    def drop_unanswered_images(self) -> None:
        """An image that the provider rejects would otherwise fail every later turn too."""
        if self.awaits_answer:
            self.messages[-1] = Message("user", tuple(map(_without_images, self.messages[-1].parts)))

    def _pass_to(self, at: float) -> None:
        self.slow |= bool(self.prefix) and int(at - self.at) in SLOW_SECONDS
        self.at = at


def _names(part: Part, reminder: Reminded) -> bool:
    return isinstance(part, Text) and reminder.receipt in part.text[:80]


def _without_images(part: Part) -> Part:
    if isinstance(part, ToolResult):
        return ToolResult(part.use_id, part.name, part.text, part.failed)
    return Text("[An image was left out.]") if isinstance(part, Image) else part
