"""One finding."""

from collections.abc import Iterable
from typing import Literal

from midwatch.errors import ConfigError, MidwatchError
from midwatch.messages import Record

Status = Literal["ok", "note", "warning", "problem"]


class Check(Record, frozen=True, omit_defaults=False):
    """Only a `problem` means that something does not work, or waits for a person."""

    name: str
    status: Status
    message: str
    fix: str = ""
    code: str | None = None

    @classmethod
    def of(cls, name: str, status: Status, error: MidwatchError) -> "Check":
        return cls(name, status, error.cause, error.fix, error.code)


def problems(name: str, error: MidwatchError) -> list[Check]:
    return [Check.of(name, "problem", it) for it in (error.problems if isinstance(error, ConfigError) else [error])]


def warnings(name: str, found: Iterable[MidwatchError]) -> list[Check]:
    return [Check.of(name, "note" if it.code.endswith("NO_EFFECT") else "warning", it) for it in found]
