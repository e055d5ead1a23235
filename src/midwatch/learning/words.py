"""Lessons and their changes, in words for a reviewer."""

from msgspec.structs import asdict, replace

from midwatch.experience import Lesson, Proposal, Standing, Transition
from midwatch.learning import proof
from midwatch.learning.lessons import changes_of

MEANINGS = {
    "distill.max_units": "How many lessons one run may teach",
    "distill.default_breadth": "The scope that a new lesson starts with",
    "distill.initial_confidence": "The confidence that a new lesson starts with",
    "distill.prompt_append": "More instructions for reflection",
    "distill.lesson_types": "The kinds of lesson that may be drawn",
    "distill.job_max_attempts": "Tries before a reflection is set aside",
    "distill.trigger.on_run_end": "Whether to reflect, unasked, when a run ends",
    "distill.evidence.max_items": "How many of a run's events the model is shown",
    "distill.evidence.per_type_newest": "How many of each kind, the newest first",
    "distill.evidence.include_step_outcomes": "Whether it is shown the outcomes of single steps",
    "distill.evidence.include_linked_runs": "Whether it is shown linked runs",
    "gate.mode": "Whether a lesson counts by itself, or waits for a reviewer",
    "gate.auto_up_to": "The widest scope that a lesson reaches with no reviewer",
    "gate.min_actors": "How many must teach a lesson before others get it",
    "gate.rules_promote": "Whether rules widen by themselves too",
    "gate.notes_gated": "Whether a lesson that a program states starts pending",
    "gate.client_confidence_max": "The most confidence that a stated lesson may claim",
    "gate.job_ttl_s": "Seconds that an external gate has to decide",
    "gate.on_timeout": "What becomes of a lesson when that time is up",
    "gate.recurrence.threshold": "Runs that must teach a lesson for each step of scope",
    "gate.recurrence.similarity_floor": "The share of words that two lessons must have in common to merge",
    "gate.audition.enabled": "Whether a doubted lesson is withheld from some runs, to measure it",
    "inject.budget_tokens": "The most tokens in one context",
    "inject.overlay_top_k": "The most entries in one context",
    "inject.kinds": "What a context may hold",
    "inject.min_confidence": "The least confidence of what it holds",
    "attribute.signal_map": "The signal of an outcome that has only a label",
    "attribute.learning_rate": "How far an outcome moves a lesson that it names",
    "attribute.fanout_learning_rate": "How far it moves the other lessons of its run",
    "attribute.run_outcome_fanout": "Whether it moves those at all",
    "retire.harmful": "Whether a lesson that is shown to do harm is retired",
    "retire.unconfirmed_days": "Days without confirmation until a lesson is retired; 0 for never",
}
"""Of each key of the policy that has an effect."""


def readers(lesson: Lesson) -> str:
    if lesson.scope == "run":
        return f"run {lesson.run}"
    who = "everyone" if lesson.shared else ", ".join(actor or "unnamed callers" for actor in lesson.actors)
    agent = f" using {lesson.agent_id}" if lesson.agent_id and lesson.scope == "session" else ""
    return f"{who}{agent}" + (f" in {lesson.audience}" if lesson.audience not in ("", who) else "")


def readers_after(lesson: Lesson, proposal: Proposal) -> str:
    return readers(replace(lesson, **changes_of(proposal)))


def standing(lesson: Lesson) -> str:
    return lesson.status + f", for {readers(lesson)} in {lesson.partition}" * (lesson.status == "active")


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
