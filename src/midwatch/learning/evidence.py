"""What the model is shown of a run, and what it may answer."""

from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from typing import Annotated, Any

import msgspec

from midwatch.errors import MidwatchError
from midwatch.experience import Draft, Event, Kind, Lesson, Run
from midwatch.learning.base import Base
from midwatch.learning.policy import Policy
from midwatch.messages import Completion, Message, Record, Request, Text
from midwatch.showing import as_json

MOST_CHARS, MOST_ITEM_CHARS = 24_000, 1500
MALFORMED = "REFLECTION_MALFORMED"


class _Drawn(Record, frozen=True):
    text: Annotated[str, msgspec.Meta(max_length=1000, pattern=r"\S")]
    kind: Kind = "observation"
    same_as: str | None = None
    replaces: str | None = None


class _Answer(Record, frozen=True):
    lessons: list[_Drawn]


def request(
    base: Base, run: Run, events: Sequence[Event], known: Sequence[Lesson], policy: Policy, window: int
) -> Request:
    wording = (files("midwatch.learning") / "reflection.md").read_text(encoding="utf-8")
    system = wording.format(most=policy["distill.max_units"], kinds=", ".join(policy["distill.lesson_types"]))
    if run.error.startswith(MALFORMED):
        system += f"Your last answer could not be read. {run.error.partition(': ')[2]}\n"
    record = {
        "task": run.task,
        "status": run.status,
        "events": _chosen(base, events, policy, min(MOST_CHARS, window)),
        "known": [{"id": it.id, "text": it.text} for it in known],
    }
    message = Message("user", (Text(base.clean(as_json(record), 10 * MOST_CHARS)),))
    return Request(f"{system}{policy['distill.prompt_append']}".strip(), (), (message,), cache=False)


def drafts(completion: Completion, known: Sequence[Lesson], policy: Policy) -> list[Draft]:
    """The model chooses neither scope nor confidence, and can point only at lessons that it was shown."""
    text = Message("assistant", completion.parts).text
    body = text[text.find("{") : text.rfind("}") + 1].encode(errors="replace")
    try:
        answer = msgspec.json.decode(body, type=_Answer)
    except (msgspec.DecodeError, RecursionError) as error:
        cause = f"The model's reflection is not the JSON that was asked for: {str(error)[:200]}."
        raise MidwatchError(MALFORMED, cause, "If it keeps happening, use a model that writes JSON well.") from None
    ids: dict[str | None, str] = {it.id: it.id for it in known}
    return [
        Draft(it.text, it.kind, same_as=ids.get(it.same_as, ""), replaces=ids.get(it.replaces, ""))
        for it in answer.lessons
        if it.kind in policy["distill.lesson_types"]
    ][: policy["distill.max_units"]]


def _chosen(base: Base, events: Sequence[Event], policy: Policy, room: int) -> list[dict[str, Any]]:
    """In their order. If not all fit, what went wrong comes before the rest, and the newer before the older."""
    seen, kept = Counter[tuple[str, bool]](), dict[int, dict[str, Any]]()
    for place, event in sorted(enumerate(events), key=lambda pair: (not _tells(pair[1]), -pair[0])):
        if event.kind == "outcome" and event.step and not policy["distill.evidence.include_step_outcomes"]:
            continue
        seen[event.kind, event.failed] += 1
        if seen[event.kind, event.failed] > policy["distill.evidence.per_type_newest"]:
            continue
        text = base.clean(event.text, MOST_ITEM_CHARS)
        item = {
            "kind": event.kind,
            "name": event.name,
            "failed": event.failed,
            "signal": event.signal,
            "text": text,
        }
        item = {name: value for name, value in item.items() if value}
        if (size := len(as_json(item))) <= room and len(kept) < policy["distill.evidence.max_items"]:
            kept[place] = item
            room -= size
    return [kept[place] for place in sorted(kept)]


def _tells(event: Event) -> bool:
    return event.failed or event.kind in ("outcome", "correction", "denial", "end") or event.name == "user"
