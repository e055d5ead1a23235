"""A schedule as a person or the model is shown it."""

from datetime import datetime
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from midwatch.messages import Record
from midwatch.store import Store
from midwatch.store.schedules import Schedule
from midwatch.timetable import times
from midwatch.timetable.cloud import Remote

CLOUD = "agent_cloud_platform"


class Entry(Record, frozen=True, omit_defaults=False):
    label: str
    cron_expression: str | None
    task_text: str | None = None
    timezone: str | None = None
    next_run: str | None = None
    paused: str | None = None
    """Why."""
    channel: str | None = None
    creator: str | None = None
    last_status: str | None = None
    last_conversation: str | None = None
    backend: str = "crontab"

    def is_overdue(self, now: float) -> bool:
        due = self.next_run if not self.paused else None
        return due is not None and datetime.fromisoformat(due).timestamp() < now - 60


async def describe(schedule: Schedule, store: Store) -> Entry:
    next_at = None if schedule.remote else schedule.next_at or schedule.at
    next_run = datetime.fromtimestamp(next_at, ZoneInfo(schedule.zone)) if next_at else None
    return Entry(
        label=schedule.label,
        cron_expression=schedule.cron,
        task_text=schedule.task,
        timezone=None if schedule.remote else schedule.zone,
        next_run=next_run.isoformat(timespec="seconds") if next_run else None,
        paused=schedule.paused,
        channel=schedule.address,
        creator=str(schedule.creator),
        last_status=await last_status(schedule, store),
        last_conversation=schedule.last.conversation if schedule.last else None,
        backend=CLOUD if schedule.remote else "crontab",
    )


def merged(own: list[Entry], remote: list[Remote], strays: bool) -> list[Entry]:
    """Ours as the cloud platform has them and, with `strays`, those that were put there by other means."""
    there = {each.name: "on the platform" if each.paused else None for each in remote}
    lost, labels = "the platform does not have it", {each.label for each in own}
    ours = [
        replace(each, paused=each.paused or there.get(each.label, lost)) if each.backend == CLOUD else each
        for each in own
    ]
    others = (each for each in remote if strays and each.name not in labels)
    return ours + [Entry(each.name, each.cron, paused=there[each.name], backend=CLOUD) for each in others]


async def last_status(schedule: Schedule, store: Store) -> str | None:
    """`running`, `needs_approval`, or how its latest run ended."""
    if not (run := schedule.last):
        return None
    if not (letter := await store.journal.reply_to(run.conversation, run.key)):
        return "running"
    if letter.reply.status != "needs_approval":
        return letter.reply.status
    waits = await store.ledger.open_waits("approval", conversation=run.conversation)
    if any(row.wait.call.asker.kind == "schedule" for row in waits):
        return "needs_approval"
    later = await store.journal.replies(run.conversation, letter.seq)
    return next((it.reply.status for it in later if it.reply.status != "needs_approval"), "running")


def timing(schedule: Schedule) -> str:
    """When it fires, in words."""
    if not schedule.cron:
        return f"Once, on {times.local(schedule.at or 0, schedule.zone)}"
    clock = "by the cloud platform's clock" if schedule.remote else f"in {schedule.zone}"
    return f"{times.in_words(schedule.cron)}, {clock}"


def outlook(schedule: Schedule) -> str:
    """`timing`, and what comes next."""
    if schedule.cron and schedule.next_at and not schedule.remote:
        return f"{timing(schedule)}. The next run is on {times.local(schedule.next_at, schedule.zone)}."
    return f"{timing(schedule)}."
