"""An outcome credits or blames the lessons that its run was shown, and retires those that prove bad."""

from functools import reduce

from msgspec.structs import replace

from midwatch.experience import NEUTRAL, Event, Lesson, Run, Tally, Trial
from midwatch.learning import proof
from midwatch.learning.base import SYSTEM, policy_of
from midwatch.learning.changes import Changes
from midwatch.learning.reach import reaches
from midwatch.store.notebook import Notebook
from midwatch.store.shelf import Not

RECENT_RUNS = 100


def credit(changes: Changes, run: Run, outcome: Event) -> list[Lesson]:
    """Returns the lessons that were credited."""
    book, signal, policy = changes.book, outcome.signal or 0, policy_of(changes.book, run.partition)
    if abs(signal) <= NEUTRAL:
        return []
    trials = {trial.lesson: trial for trial in book.trials.find(run=run.id)}
    if outcome.receipts:
        meant = _on_receipts(book, run, outcome) & trials.keys()
    else:
        meant = set(trials) if policy["attribute.run_outcome_fanout"] and not outcome.step else set()
    # Only a lesson that was shown can be named, so names decide credit but must not decide what is compared.
    scored = set() if outcome.step else set(trials) if outcome.lessons else meant
    paid = set(outcome.lessons) or meant
    rate = policy[
        "attribute.learning_rate" if outcome.lessons or outcome.receipts else "attribute.fanout_learning_rate"
    ]
    credited, usual = [], _usual(book, run, scored)
    for lesson in sorted(book.lessons.find(id=scored | paid, status="active"), key=lambda it: it.id):
        trial = trials.get(lesson.id)
        if trial and lesson.id in scored:
            lesson = replace(lesson, tally=_score(changes, lesson, trial, signal, usual[lesson.id]))
        confidence = lesson.confidence
        if lesson.id in paid and (not trial.withheld if trial else reaches(lesson, run)):
            confidence = _moved(confidence, rate * signal)
            lesson = replace(lesson, confirmed_at=changes.base.clock()) if signal > 0 else lesson
            credited.append(replace(lesson, confidence=confidence))
        if confidence == lesson.confidence:
            lesson = changes.keep(lesson)
        else:
            lesson = changes.move(lesson, "outcome", f"{signal:+g}", confidence=confidence)
        if policy["retire.harmful"] and (why := _verdict(book, lesson)):
            Changes(changes.base, book, SYSTEM, run.id).move(lesson, "harmful", why, status="retired")
    return credited


def retract(changes: Changes, run: Run, outcome: Event) -> Run:
    """Take back an outcome of a whole run that names its receipts, such as a thumb that was removed.

    A lesson that has retired since stays as it is.
    """
    book, signal = changes.book, outcome.signal or 0
    book.events.remove(run=run.id, id=outcome.id)
    meant = _on_receipts(book, run, outcome) if abs(signal) > NEUTRAL else set()
    trials = {it.lesson: it for it in book.trials.find(run=run.id, lesson=meant) if it.signals[1]}
    rate = policy_of(book, run.partition)["attribute.learning_rate"]
    for lesson in book.lessons.find(id=trials.keys(), status="active"):
        trial = trials[lesson.id]
        total, count = trial.signals[0] - signal, trial.signals[1] - 1
        book.trials.put(replace(trial, signals=(total, count), scored_at=trial.scored_at if count else None))
        lesson = replace(lesson, tally=recount(book, lesson.id))
        if trial.withheld:
            changes.keep(lesson)
        else:
            confidence = _moved(lesson.confidence, -rate * signal)
            changes.move(lesson, "outcome", f"{signal:+g} was taken back", confidence=confidence)
    left = run.outcomes - 1
    return replace(run, outcomes=left, signal=(run.signal * run.outcomes - signal) / left if left else 0)


def recount(book: Notebook, lesson: str) -> Tally:
    return reduce(proof.counted, book.trials.find("scored_at", lesson=lesson, scored_at=Not(None)), Tally())


def _on_receipts(book: Notebook, run: Run, outcome: Event) -> set[str]:
    receipts = book.receipts.find(run=run.id, id=outcome.receipts)
    return {id for receipt in receipts for id in (*receipt.units, *receipt.withheld)}


def _moved(confidence: float, by: float) -> float:
    return round(min(max(confidence + by, 0), 1), 6)


def _score(changes: Changes, lesson: Lesson, trial: Trial, signal: float, usual: float) -> Tally:
    """A run counts once, by the mean of its outcomes."""
    scored = replace(trial, signals=(trial.signals[0] + signal, trial.signals[1] + 1))
    if trial.scored_at is None:
        scored = changes.book.trials.put(replace(scored, usual=usual, scored_at=changes.base.clock()))
        return proof.counted(lesson.tally, scored)
    changes.book.trials.put(scored)
    unchanged = proof.goodness(scored.signals) == proof.goodness(trial.signals)
    return lesson.tally if unchanged else recount(changes.book, lesson.id)


def _usual(book: Notebook, run: Run, lessons: set[str]) -> dict[str, float]:
    """For each lesson, how often the recent runs that did not match it failed."""
    if not lessons:
        return {}
    place = run.partition
    scored = {"project": place.project, "env": place.env, "outcome": Not(None)}
    recent = book.runs.pairs("id", "signal", "-started_at", RECENT_RUNS, **scored)
    failing = {id: (1 - signal) / 2 for id, signal in recent if id != run.id}
    matched = set(book.trials.pairs("lesson", "run", run=failing.keys()))
    others = {lesson: [it for id, it in failing.items() if (lesson, id) not in matched] for lesson in lessons}
    return {lesson: (sum(each) + 1) / (len(each) + 4) for lesson, each in others.items()}


def _verdict(book: Notebook, lesson: Lesson) -> str:
    tally = lesson.tally
    if proof.does_harm(tally) and (effect := proof.effect(tally)):
        return f"{effect.shown} runs with it did worse than {effect.withheld} without, by {-effect.value:.0%}"
    # Where only failures are reported, every lesson would look hopeless.
    if proof.is_hopeless(tally) and 2 * book.trials.count(lesson=lesson.id, scored_at=Not(None)) >= (
        book.trials.count(lesson=lesson.id)
    ):
        return f"it keeps preceding failure: {tally.runs - tally.good:.0f} of {tally.runs} runs"
    return ""
