"""Lessons and their changes, in words for a reviewer."""

from msgspec.structs import asdict

from midwatch.experience import Lesson, Standing, Transition
from midwatch.learning import proof


def readers(lesson: Lesson) -> str:
    if lesson.scope == "run":
        return f"run {lesson.run}"
    who = "everyone" if lesson.shared else ", ".join(actor or "unnamed callers" for actor in lesson.actors)
    agent = f" using {lesson.agent_id}" if lesson.agent_id and lesson.scope == "session" else ""
    return f"{who}{agent}" + (f" in {lesson.audience}" if lesson.audience not in ("", who) else "")


def record(lesson: Lesson) -> str:
    tally = lesson.tally
    doubted = ", in doubt" * bool(tally.audition and lesson.status == "active")
    return f"{round(tally.good)} of {tally.runs} good{doubted}" if tally.runs else "none yet"


def effect(lesson: Lesson) -> str:
    if not (it := proof.effect(lesson.tally)):
        return "not measured: it has not been withheld from a run with an outcome"
    return (
        f"{100 * it.value:+.0f} points of success (95% interval {100 * it.low:+.0f} to {100 * it.high:+.0f}),"
        f" from {it.shown} runs with it and {it.withheld} without"
    )


def change(it: Transition) -> str:
    return difference(it.before, it.after) if it.before else f"{it.after.status}, {it.after.scope}"


def difference(before: Standing, after: Standing) -> str:
    old = asdict(before)
    changed = [
        f"{name} {_word(old[name])} → {_word(new)}" for name, new in asdict(after).items() if new != old[name]
    ]
    return ", ".join(changed) or "-"


def _word(value: object) -> str:
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else "all" if value == "" else str(value)
