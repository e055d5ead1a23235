"""How what a scenario names is held against what happened."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any, TypeVar

import re2

from midwatch.showing import as_text

T = TypeVar("T")

_OPTIONS = re2.Options()
_OPTIONS.case_sensitive, _OPTIONS.dot_nl, _OPTIONS.log_errors = False, True, False


def pattern_of(value: Any) -> str | None:
    return str(value["matches"]) if isinstance(value, dict) and list(value) == ["matches"] else None


def check_patterns(value: T) -> T:
    """Raises `ValueError` for one, at any depth, that is no regular expression."""
    if (pattern := pattern_of(value)) is not None:
        try:
            re2.compile(pattern, _OPTIONS)
        except re2.error as error:
            why = error.args[0].decode(errors="replace")
            raise ValueError(f"has a faulty pattern ({why}). Write it in RE2's syntax, in single quotes.") from None
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            check_patterns(each)
    return value


def fits(wanted: Any, value: Any) -> bool:
    """An object may have more fields than are wanted, and 3 fits "3"."""
    if (pattern := pattern_of(wanted)) is not None:
        return bool(re2.search(pattern, as_text(value), _OPTIONS))
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(key in value and fits(it, value[key]) for key, it in wanted.items())
    if isinstance(wanted, list):
        return isinstance(value, list) and len(wanted) == len(value) and all(map(fits, wanted, value))
    return bool(wanted == value) or as_text(wanted) == as_text(value)


def says(text: str, phrase: Any) -> bool:
    if isinstance(phrase, str):
        return " ".join(phrase.casefold().split()) in " ".join(text.casefold().split())
    return fits(phrase, text)


def named(patterns: Iterable[str], *names: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)
