"""Blocks of a tool file, in which an unknown key is an error."""

from collections.abc import Iterator
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from midwatch.config import checks
from midwatch.config.document import Document, Key
from midwatch.errors import MidwatchError, suggest


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)


def coded(problem: MidwatchError, code: str | None = None) -> MidwatchError:
    """With its code in its text, since many are shown under one error."""
    code = code or problem.code
    return MidwatchError(code, problem.cause, f"{problem.fix} [{code}]".strip())


def misshapen(
    document: Document, error: ValidationError, shape: type[Shape], under: Key
) -> Iterator[MidwatchError]:
    plain = checks.wrong_values(document, error, under)
    for detail, problem in zip(error.errors(include_url=False), plain, strict=True):
        key = (*under, *(part for part in detail["loc"] if part != "[key]"))
        if detail["type"] == "extra_forbidden":
            known = _keys(shape, detail["loc"][:-1])
            fix = suggest(str(key[-1]), known, f"The keys here are {', '.join(known)}.")
            problem = document.problem("", key, "is not a known key.", fix)
        elif detail["type"] == "missing":
            problem = document.problem("", key, "is required.", "Add it.")
        elif detail["type"] in ("tuple_type", "list_type"):
            problem = document.problem("", key, "must be a list.", "Start each entry with `- `.")
        elif detail["type"] == "value_error":  # ours, which name cause and fix and never quote a credential
            problem = document.problem("", key, str(detail["ctx"]["error"]))
        yield coded(problem, "CONFIG_INVALID")


def _keys(shape: type[Shape], key: Key) -> list[str]:
    named = False
    for name in key:
        if named:  # an entry's own name, under a block of named entries
            named = False
        elif isinstance(name, str):
            kind = shape.model_fields[name].annotation
            shape, named = next(_shapes(kind)), get_origin(kind) is dict
    return list(shape.model_fields)


def _shapes(kind: Any) -> Iterator[type[Shape]]:
    if inner := get_args(kind):
        for each in inner:
            yield from _shapes(each)
    elif isinstance(kind, type) and issubclass(kind, Shape):
        yield kind
