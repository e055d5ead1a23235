"""Why a context is empty. A reason tells nothing of another project, env or audience."""

from midwatch.experience import Run
from midwatch.learning.base import Base
from midwatch.learning.index import Index
from midwatch.learning.reach import reaches
from midwatch.store.notebook import Notebook

DETAILS = {
    "disabled": "Learning is switched off by learning.enabled.",
    "killed": "The kill switch was on. See `midwatch kill status`.",
    "failed": "Looking them up failed or took too long, and the log says why.",
    "withheld": "What matches is withheld from this run, to measure its effect.",
    "budget": "What matches does not fit the budget. Raise it, or inject.budget_tokens.",
    "condition": "What matches has a condition that does not hold for this phase, step and tags.",
    "filtered": "What matches is of another kind, or has too little confidence.",
    "pending": "A lesson matches, but it is pending. See `midwatch proposals list`.",
    "not_shared": "A lesson matches, but it is kept to another run, agent or actor. See gate.min_actors.",
    "retired": "A lesson matches, but it was retired or rejected. See `midwatch lessons list`.",
    "reflection_pending": "An earlier run is still to be reflected on. See `midwatch status`.",
    "run_not_ended": "An earlier run has something to learn from, but it has not ended.",
    "nothing_to_learn": "No earlier run in {place} held a correction, a tool failure, a denial or an outcome.",
    "no_lessons": "Nothing has been learned in {place}. Lessons stay within their project and env.",
    "no_match": "No lesson in {place} matches the task.",
}
RECENT_RUNS = 10


async def why_empty(base: Base, index: Index, run: Run, task: str, version: int) -> str:
    place = run.partition
    near = await index.nearest(place, task, 10, version) if version else []

    def look(book: Notebook) -> str:
        found = [it for it in book.lessons.find(id=near) if it.audience in ("", run.audience)] if near else []
        statuses = {it.status if reaches(it, run) else f"other's {it.status}" for it in found}
        if "pending" in statuses:
            return "pending"
        if "other's active" in statuses:
            return "not_shared"
        if statuses & {"retired", "rejected"}:
            return "retired"
        recent = book.runs.find("-started_at", RECENT_RUNS, project=place.project, env=place.env)
        own = (run.agent_id, run.audience)
        earlier = [it for it in recent if it.id != run.id and (it.agent_id, it.audience) == own]
        if waiting := next((it for it in earlier if it.cause), None):
            return "run_not_ended" if waiting.ended_at is None else "reflection_pending"
        if index.has(place):
            return "no_match"
        return "nothing_to_learn" if earlier and not any(it.reflections for it in earlier) else "no_lessons"

    return await base.read(look)
