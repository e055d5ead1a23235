"""What a watcher sees while a turn runs. A courtesy: none of it is stored, and the reply repeats it."""

from collections.abc import Callable

from midwatch.messages import Record, ToolUse
from midwatch.records import Call, Conversation, Outcome, Principal


class Token(Record, frozen=True):
    text: str


class Retrying(Record, frozen=True):
    """The model is asked again after `delay` seconds. Tokens of the failed attempt no longer count."""

    reason: str
    delay: float = 0


class CallWritten(Record, frozen=True):
    """The model has written the whole of a call, and may go on."""

    use: ToolUse


class CallBegan(Record, frozen=True):
    call: Call


class CallEnded(Record, frozen=True):
    call: Call
    outcome: Outcome


Progress = Token | Retrying | CallBegan | CallEnded
Watcher = Callable[[Progress], None]
ModelWatcher = Callable[[Progress | CallWritten], None]


class TurnBegan(Record, frozen=True):
    asker: Principal
    key: str | None
    """Of the message that began it. None if a vote did."""


class TurnEnded(Record, frozen=True):
    """Its reply is stored."""


Onlooker = Callable[[Conversation, Progress | TurnBegan | TurnEnded], None]
"""Sees every turn that this process runs for one platform, whoever started it."""


def ignore(progress: object) -> None:
    """The watcher of a turn that nobody watches."""
