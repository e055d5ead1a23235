"""Adds, lists, pauses and removes schedules, within the limits and for one audience."""

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace
from pydantic import ValidationError

from midwatch.config import Config, checks
from midwatch.config.unattended import Scheduling
from midwatch.errors import ConfigError, MidwatchError, suggest
from midwatch.records import OPERATOR, Principal
from midwatch.showing import clip
from midwatch.store import Store
from midwatch.store.schedules import Schedule, Schedules
from midwatch.timetable import times
from midwatch.timetable.cloud import Cloud, Unanswered
from midwatch.timetable.entries import CLOUD, Entry, describe, merged
from midwatch.wording import UNSTORABLE

MOST_TASK_CHARS = 4000
RECHECK_SECONDS = 900
"""How often the creator of a schedule that the cloud platform fires is checked."""

_LABEL = re.compile(r"\w[\w-]{,63}", re.ASCII)
_SETTINGS = "skills.config.scheduling"


@dataclass(frozen=True)
class Wish:
    """A schedule as someone wrote it, with either `cron` or `at`."""

    label: str
    task: str
    creator: Principal
    cron: str | None = None
    at: str | None = None
    zone: str | None = None
    address: str | None = None
    conversation: str | None = None
    paused: str | None = None
    """Why it starts paused."""


@dataclass(frozen=True)
class Timetable:
    config: Config
    store: Store
    clock: Callable[[], float] = time.time
    audience: str | None = None
    """Whose schedules these are. None is the operator, who sees all."""

    @cached_property
    def settings(self) -> Scheduling:
        try:
            return Scheduling.model_validate(self.config.settings.skills.config.get("scheduling"))
        except ValidationError as error:  # with the skill disabled, loading has not looked at its block
            raise ConfigError(checks.wrong_values(self.config.document, error, (*_SETTINGS.split("."),))) from None

    @cached_property
    def rows(self) -> Schedules:
        return Schedules(self.store)

    async def entries(self, part: slice = slice(None)) -> list[Entry]:
        schedules = await self.rows.all(self.audience)
        if not self._uses_cloud:
            return [await describe(each, self.store) for each in schedules[part]]
        own = [await describe(each, self.store) for each in schedules]
        return merged(own, await self._cloud.all(), strays=self.audience is None)[part]

    async def get(self, label: str) -> Schedule:
        schedule = await self.rows.get(label) if _LABEL.fullmatch(label) else None
        if schedule and self.audience in (None, schedule.audience):
            return schedule
        labels = [each.label for each in await self.rows.all(self.audience)]
        fix = suggest(label[:80], labels, "List the schedules to see their labels.")
        raise MidwatchError("SCHEDULE_UNKNOWN", f'There is no schedule "{clip(label, 80)}" here.', fix)

    async def draft(self, wish: Wish) -> Schedule:
        """What `add` would store, or the error that it would raise."""
        schedule, settings = await asyncio.to_thread(self._read, wish), self.settings
        if await self.rows.get(wish.label) or (schedule.remote and await self._cloud.named(wish.label)):
            raise _taken(wish.label)
        if await self.rows.count() >= settings.max_schedules:
            raise _too_many(f"The agent has {settings.max_schedules}", "max_schedules")
        if schedule.audience != OPERATOR and await self.rows.count(schedule.audience) >= settings.max_per_chat:
            raise _too_many(f"This chat has {settings.max_per_chat}", "max_per_chat")
        return schedule

    async def add(self, wish: Wish) -> Schedule:
        # Stored first: what the platform fires must never be without an owner.
        if not await self.rows.add(schedule := await self.draft(wish)):
            raise _taken(wish.label)
        if schedule.remote:
            try:
                await self._cloud.add(schedule)
            except Unanswered:
                raise
            except MidwatchError:
                await self.rows.change(wish.label, lambda _: None)
                raise
        return schedule

    async def removable(self, label: str) -> Schedule | None:
        """None for one that only the cloud platform has."""
        stray = self._uses_cloud and self.audience is None and not await self.rows.get(label)
        if stray and await self._cloud.named(label):
            return None
        return await self.get(label)

    async def remove(self, label: str) -> None:
        if not (schedule := await self.removable(label)) or schedule.remote:
            await self._cloud.remove(label)
        await self.rows.change(label, lambda _: None)

    async def pause(self, label: str, why: str) -> None:
        if (await self.get(label)).remote:
            await self._cloud.remove(label)  # the platform has no call to pause one
        await self.rows.change(label, lambda it: replace(it, paused=it.paused or why, next_at=None))

    async def resume(self, label: str) -> Schedule:
        """What it missed while paused is not made up for, unless it fires only once."""
        schedule = await self.get(label)
        if schedule.remote and not await self._cloud.named(label):
            await self._cloud.add(schedule)
        next_at = await asyncio.to_thread(next_due, schedule, self.clock())
        await self.rows.change(label, lambda it: replace(it, paused=None, next_at=next_at) if it.paused else it)
        return await self.get(label)

    @property
    def _uses_cloud(self) -> bool:
        return self.settings.backend == CLOUD

    @property
    def _cloud(self) -> Cloud:
        return Cloud.of(self.config, self.settings)

    def _read(self, wish: Wish) -> Schedule:
        _check(wish)
        now, zone = self.clock(), times.read_zone(wish.zone or self.settings.timezone)
        cron = times.read_cron(wish.cron, now) if wish.cron else None
        least = self.settings.min_interval
        if cron and wish.creator.platform != OPERATOR and times.shortest_gap(cron) < least:
            fix = f"Space its runs out, or have the operator lower {_SETTINGS}.min_interval."
            raise MidwatchError("SCHEDULE_TOO_OFTEN", f'"{cron}" has runs under {least} seconds apart.', fix)
        schedule = Schedule(
            label=wish.label,
            task=self.config.redactor.text(wish.task.strip()),
            zone=zone,
            creator=wish.creator,
            audience=self.audience or OPERATOR,
            cron=cron,
            at=times.read_moment(wish.at, zone, now) if wish.at else None,
            address=wish.address,
            conversation=wish.conversation,
            paused=wish.paused,
            remote=bool(self._uses_cloud and cron and not wish.paused),
        )
        if schedule.remote and (wish.zone or schedule.platform not in (None, "slack")):
            cause = "The cloud platform takes no time zone, and its results reach only Slack."
            raise MidwatchError("SCHEDULE_UNSUPPORTED", cause, f"Do without, or set {_SETTINGS}.backend: crontab.")
        return schedule if wish.paused else replace(schedule, next_at=next_due(schedule, now))


def next_due(schedule: Schedule, now: float) -> float | None:
    if schedule.remote:
        return now + RECHECK_SECONDS
    return times.following(schedule.cron, schedule.zone, now) if schedule.cron else schedule.at


def _check(wish: Wish) -> None:
    if not _LABEL.fullmatch(wish.label):
        fix = "Use up to 64 letters, digits, _ and -, and do not start with -."
        raise MidwatchError("SCHEDULE_BAD_LABEL", f'"{clip(wish.label, 80)}" cannot name a schedule.', fix)
    if not 0 < len(wish.task.strip()) <= MOST_TASK_CHARS or UNSTORABLE.search(wish.task):
        cause = f"A task is text of 1 to {MOST_TASK_CHARS:,} characters."
        raise MidwatchError("SCHEDULE_BAD_TASK", cause, "Keep a long procedure in a playbook, and name that.")
    if bool(wish.cron) == bool(wish.at):
        cause = "A schedule takes either a cron expression or one time."
        raise MidwatchError("SCHEDULE_BAD_TIME", cause, "Give exactly one of them.")


def _taken(label: str) -> MidwatchError:
    return MidwatchError("SCHEDULE_EXISTS", f'The label "{label}" is taken.', "Choose another.")


def _too_many(has: str, key: str) -> MidwatchError:
    return MidwatchError("SCHEDULE_LIMIT", f"{has} schedules already.", f"Remove one, or raise {_SETTINGS}.{key}.")
