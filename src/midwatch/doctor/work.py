"""The checks of what waits, has failed or is overdue."""

import asyncio
import shlex
from collections.abc import AsyncIterator

from midwatch.desk import Desk
from midwatch.doctor.check import Check
from midwatch.engine.limits import out_of_money
from midwatch.intake import HANDOVER_SECONDS
from midwatch.records import when
from midwatch.runner.runner import POLL_SECONDS
from midwatch.showing import dollars
from midwatch.store.jobs import ADVANCE, Job
from midwatch.store.schedules import Schedules
from midwatch.timetable.entries import last_status

LATE_SECONDS = 120


async def left_over(desk: Desk) -> AsyncIterator[Check]:
    store, limits = desk.store, desk.config.settings.limits
    for call in await desk.calls(uncertain=True):
        cause = f"{call.tool} ({call.id}) was cut off, and may or may not have run."
        fix = f"Check, then run `midwatch calls resolve {call.id}` with --ran or --did-not-run."
        yield Check("calls", "problem", cause, fix, "CALL_UNCERTAIN")
    if pause := await store.pauses.in_force():
        yield Check("pause", "warning", f"{pause.by} has paused all writes.", "`midwatch resume`", "PAUSED")
    for job in await store.jobs.set_aside():
        cause = f"The job {job.kind} {job.key} is set aside. {job.error}"
        yield Check("jobs", "problem", cause, "Remove the cause, then run `midwatch recover`.", "JOB_SET_ASIDE")
    for kind, job in {job.kind: job for job in await store.jobs.failing()}.items():
        cause = f"The job {kind} {job.key} keeps failing. {job.error or ''}".strip()
        yield Check("jobs", "warning", cause, "Remove the cause. It is tried again by itself.", "JOB_FAILING")
    if waiting := await desk.approvals():
        yield Check("approvals", "note", f"{len(waiting)} waiting for a decision.", "`midwatch approvals list`")
    if (spent := (await store.history.usage_on_day(desk.clock())).cost) >= limits.day_usd:
        failure = out_of_money(limits)
        yield Check("spend", "problem", "No model is asked for now.", failure.message, failure.code)
    else:
        yield Check("spend", "ok", f"{dollars(spent)} of today's {dollars(limits.day_usd)}")


async def unfinished(desk: Desk) -> AsyncIterator[Check]:
    """It looks twice: a turn may have just ended, or be about to be taken up."""
    if not (suspects := await _unattended(desk)):
        return
    await asyncio.sleep(HANDOVER_SECONDS + POLL_SECONDS)
    for job in sorted(await _unattended(desk), key=lambda it: it.due_at):
        if job in suspects:
            cause = f"Conversation {job.key} has a turn that no process is working on."
            fix = f"`midwatch recover` finishes it; `midwatch cancel {shlex.quote(job.key)}` drops it."
            yield Check("turns", "problem", cause, fix, "TURN_UNFINISHED")


async def _unattended(desk: Desk) -> set[Job]:
    """One that is set aside, or waits to be tried again, is told as that."""
    jobs, now = desk.store.jobs, desk.clock()
    owed = {*await jobs.of_kind(ADVANCE)} - {*await jobs.set_aside()}
    ready = (job for job in owed if not (job.failures and job.due_at > now))
    return {job for job in ready if not await desk.store.holds.is_held(job.key)}


async def schedules(desk: Desk) -> AsyncIterator[Check]:
    found = await Schedules(desk.store).all()
    if found:
        yield Check("schedules", "ok", f"{len(found)} stored")
    for it in found:
        if it.paused:
            cause = f"The schedule {it.label} is paused: {it.paused}"
            yield Check("schedules", "note", cause, f"`midwatch schedule resume {it.label}`", "SCHEDULE_PAUSED")
        elif it.next_at and not it.remote and it.next_at < desk.clock() - LATE_SECONDS:
            cause = f"The schedule {it.label} was due at {when(it.next_at)}, and has not fired."
            fix = "Start `midwatch run`, with the adapter that the schedule posts to."
            yield Check("schedules", "problem", cause, fix, "SCHEDULE_OVERDUE")
        elif it.last and await last_status(it, desk.store) == "error":
            cause, fix = f"The last run of {it.label} failed.", f"`midwatch explain {it.last.conversation}`"
            yield Check("schedules", "warning", cause, fix, "SCHEDULE_RUN_FAILED")
