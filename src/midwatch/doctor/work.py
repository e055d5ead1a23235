"""The checks of what waits, has failed or is overdue."""

import asyncio
import shlex
from collections.abc import AsyncIterator

from midwatch.desk import Desk
from midwatch.doctor.check import Check
from midwatch.engine.limits import out_of_money
from midwatch.intake import HANDOVER_SECONDS
from midwatch.records import when
from midwatch.showing import dollars
from midwatch.store.jobs import ADVANCE, Job
from midwatch.store.schedules import Schedules
from midwatch.timetable.entries import last_status

LATE_SECONDS = 120


async def _unattended(desk: Desk) -> list[Job]:
    return [job for job in await desk.store.jobs.of_kind(ADVANCE) if not await desk.store.holds.is_held(job.key)]


async def left_over(desk: Desk) -> AsyncIterator[Check]:
    store, limits = desk.store, desk.config.settings.limits
    for call in await desk.calls(uncertain=True):
        cause = f"{call.tool} ({call.id}) was cut off, and may or may not have run."
        fix = f"Check, then run `midwatch calls resolve {call.id}` with --ran or --did-not-run."
        yield Check("calls", "problem", cause, fix, "CALL_UNCERTAIN")
    if pause := await store.pauses.in_force():
        yield Check("pause", "warning", f"{pause.by} has paused all writes.", "`midwatch resume`", "PAUSED")
    aside = await store.jobs.set_aside()
    for job in aside:
        cause = f"The job {job.kind} {job.key} is set aside. {job.error}"
        yield Check("jobs", "problem", cause, "Remove the cause, then run `midwatch recover`.", "JOB_SET_ASIDE")
    for kind, job in {job.kind: job for job in await store.jobs.failing()}.items():
        cause = f"The job {kind} {job.key} keeps failing. {job.error or ''}".strip()
        yield Check("jobs", "warning", cause, "Remove the cause. It is tried again by itself.", "JOB_FAILING")
    unattended = await _unattended(desk)
    if any(job.due_at > desk.clock() for job in unattended):  # whoever has just accepted it may be about to begin
        await asyncio.sleep(HANDOVER_SECONDS)
        unattended = [job for job in await _unattended(desk) if job in unattended]
    for job in unattended:
        if job not in aside and job.due_at <= desk.clock() + HANDOVER_SECONDS:
            cause = f"Conversation {job.key} has a turn that no process is working on."
            fix = f"`midwatch recover` finishes it; `midwatch cancel {shlex.quote(job.key)}` drops it."
            yield Check("turns", "problem", cause, fix, "TURN_UNFINISHED")
    if waiting := await desk.approvals():
        yield Check("approvals", "note", f"{len(waiting)} waiting for a decision.", "`midwatch approvals list`")
    if (spent := (await store.history.usage_on_day(desk.clock())).cost) >= limits.day_usd:
        failure = out_of_money(limits)
        yield Check("spend", "problem", "No model is asked for now.", failure.message, failure.code)
    else:
        yield Check("spend", "ok", f"{dollars(spent)} of today's {dollars(limits.day_usd)}")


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
