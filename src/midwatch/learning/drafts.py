"""What a caller may give as a lesson."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import get_args

from msgspec.structs import replace

from midwatch.errors import MidwatchError
from midwatch.experience import Draft, Kind, Scope
from midwatch.learning.base import Base
from midwatch.plumbing import bounds
from midwatch.plumbing.conditions import Condition
from midwatch.showing import as_json

MOST_LESSON_CHARS, MOST_CONDITION_CHARS, MOST_EXTRA_CHARS = 2000, 500, 16_000


@lru_cache(1024)
def condition(text: str) -> Condition:
    return Condition(text, ("phase", "step", "tags"))


def one_of(what: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise MidwatchError("LESSON_BAD_VALUE", f'There is no {what} "{value[:40]}".', f"Use {', '.join(choices)}.")


def checked(base: Base, draft: Draft) -> Draft:
    one_of("kind", draft.kind, get_args(Kind))
    one_of("scope", draft.scope, get_args(Scope))
    if not draft.text.strip() or len(draft.text) > MOST_LESSON_CHARS:
        fix = f"Write 1 to {MOST_LESSON_CHARS} characters."
        raise MidwatchError("LESSON_BAD_VALUE", f"A lesson has {len(draft.text.strip())} characters.", fix)
    too_large = bounds.excess(draft.extra) or len(as_json(draft.extra)) > MOST_EXTRA_CHARS
    if too_large or math.isnan(draft.confidence or 0):
        cause = "A lesson's fields are too large, or its confidence is no number."
        raise MidwatchError("LESSON_BAD_VALUE", cause, f"Keep them under {MOST_EXTRA_CHARS} characters.")
    try:
        if len(draft.condition) > MOST_CONDITION_CHARS:
            raise ValueError(f"is longer than {MOST_CONDITION_CHARS} characters")
        if draft.condition:
            condition(draft.condition)
    except ValueError as error:
        fix = "Write CEL over phase, step and tags, as in: 'db' in tags"
        raise MidwatchError("LESSON_BAD_CONDITION", f"invalid condition: it {error}.", fix) from None
    return replace(
        draft,
        text=base.clean(draft.text.strip(), MOST_LESSON_CHARS),
        condition=base.clean(draft.condition, 2 * MOST_CONDITION_CHARS),
        extra=base.config.redactor.data(draft.extra),
    )
