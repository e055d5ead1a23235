"""An explanation, as the terminal and the console draw it. All its text is plain, and may be anyone's words."""

from typing import Literal

from midwatch.errors import MidwatchError
from midwatch.messages import Record, Usage

Tone = Literal["ok", "note", "warning", "problem"]
Topic = Literal["response", "ignored", "tools", "calls", "memory", "lessons", "cache", "cost"]
StepKind = Literal["queue", "model", "tool", "person"]


class Finding(Record, frozen=True, omit_defaults=False):
    tone: Tone
    text: str
    fix: str = ""
    code: str | None = None
    details: tuple[str, ...] = ()
    call: str | None = None
    lesson: str | None = None

    @classmethod
    def of(cls, tone: Tone, error: MidwatchError) -> "Finding":
        return cls(tone, error.cause, error.fix, error.code)


class Section(Record, frozen=True, omit_defaults=False):
    topic: Topic
    title: str
    findings: tuple[Finding, ...]


class Step(Record, frozen=True, omit_defaults=False):
    """A stretch of a turn's time. Steps overlap where calls ran side by side."""

    kind: StepKind
    name: str
    start: float
    """Seconds after the turn's message."""
    seconds: float
    usage: Usage | None = None
    call: str | None = None


class Explanation(Record, frozen=True, omit_defaults=False):
    """A turn is one message with all that followed from it, across approvals and restarts."""

    conversation: str | None
    turn: int = 0
    """From 1. It is 0 if there is none, and only ignored messages are told."""
    turns: int = 0
    at: float | None = None
    asker: str = ""
    question: str = ""
    status: str = "none"
    """That of its last reply, or `running`, `unfinished`, `cancelled` or `none`."""
    sections: tuple[Section, ...] = ()
    steps: tuple[Step, ...] = ()
    seconds: float = 0
    usage: Usage = Usage()
