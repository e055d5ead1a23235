"""Silences in Alertmanager: listing them, and creating and expiring one with a preview, a check and an undo."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import msgspec

from midwatch.errors import MidwatchError
from midwatch.records import Level, when
from midwatch.secrets import Redactor
from midwatch.showing import clip
from midwatch.skills.prometheus import active, labels, times
from midwatch.skills.prometheus.client import Site
from midwatch.skills.prometheus.labels import Matcher
from midwatch.tools import Check, Context, Next, Plan, Result

MOST_LISTED = 20
CHECK_SECONDS = 60


class _Matcher(msgspec.Struct, rename="camel"):
    name: str
    value: str
    is_equal: bool = True
    is_regex: bool = False


class _Status(msgspec.Struct):
    state: str


class _Created(msgspec.Struct):
    id: str = msgspec.field(name="silenceID")


class Silence(msgspec.Struct, rename="camel"):
    id: str
    matchers: list[_Matcher]
    starts_at: datetime
    ends_at: datetime
    status: _Status
    created_by: str = ""
    comment: str = ""

    @property
    def selector(self) -> list[Matcher]:
        return [Matcher(*msgspec.structs.astuple(it)) for it in self.matchers]

    def line(self, redactor: Redactor) -> str:
        start = f" from {when(self.starts_at.timestamp())}" * (self.status.state == "pending")
        end = f"{'at' if self.status.state == 'expired' else 'until'} {when(self.ends_at.timestamp())}"
        selector, why = (redactor.text(it) for it in (labels.spell(self.selector), self.comment))
        who = f"by {clip(self.created_by, 60)}: {clip(why, 120)}"
        return f"{self.id} {clip(selector, 300)} {self.status.state}{start} {end}, {who}"


async def listed(site: Site, ctx: Context, search: str) -> Result:
    found = [
        it
        for it in await site.alertmanager.get("/api/v2/silences", list[Silence])
        if it.status.state != "expired"
        and search.casefold() in f"{labels.spell(it.selector)} {it.created_by} {it.comment}".casefold()
    ]
    found.sort(key=lambda it: it.starts_at, reverse=True)
    more = [f"Left out: {len(found) - MOST_LISTED:,} older ones. Give a search."] * (len(found) > MOST_LISTED)
    lines = (it.line(ctx.project.redactor) for it in found[:MOST_LISTED])
    return Result("\n".join([f"Active or pending silences: {len(found):,}", *lines, *more]))


async def plan_creation(site: Site, ctx: Context, selector: str, until: str) -> Plan:
    matchers, now = labels.parse(selector), ctx.clock()
    end = _allowed_end(site, matchers, until, now)
    # Only a list of names says which alerts it will hide later on.
    names = next(filter(None, map(_names, matchers)), [])
    level: Level = "approve" if names else "confirm"
    reason = "it mutes alerts" if names else "it names no alert, so it mutes any that gets these labels"
    target = _target(site, "silence")
    plan = Plan(level, reason, target=target, parts=[{**target, "alertname": name} for name in names])
    try:
        every = await active.firing(site.alertmanager)
    except MidwatchError as error:
        return replace(plan, preview_failed=str(error))
    hit = await active.matching(every, matchers)
    lines = [
        f"Silence {labels.spell(matchers)} for {times.spell(end - now)}, as {clip(str(ctx.asker), 60)}.",
        f"It matches {len(hit):,} of {len(every):,} firing alerts{':' if hit else '. Check the labels.'}",
        *active.described(hit, ctx.project.redactor),
    ]
    return replace(plan, preview="\n".join(lines), matters=sorted({it.name for it in hit}))


async def create(site: Site, ctx: Context, selector: str, until: str, comment: str) -> Result:
    matchers, now, asker = labels.parse(selector), ctx.clock(), ctx.asker
    end = _allowed_end(site, matchers, until, now)
    body = {
        "matchers": msgspec.to_builtins([_Matcher(it.name, it.value, it.equal, it.regex) for it in matchers]),
        "startsAt": datetime.fromtimestamp(now, UTC).isoformat(),
        "endsAt": datetime.fromtimestamp(end, UTC).isoformat(),
        # Anyone may call themselves anything, so the account is given too.
        "createdBy": f"{asker} ({asker.platform}:{asker.id}) via midwatch",
        "comment": comment,
    }
    id = (await site.alertmanager.write("POST", "/api/v2/silences", _Created, body)).id
    undo = Next("prometheus__expire_silence", {"id": id, **_server(site)})
    return Result(f"Silence {id} lasts until {when(end)}.", {"id": id}, check=_check(site, id, "active"), undo=undo)


async def plan_expiry(site: Site, ctx: Context, id: str) -> Plan:
    target, redactor, reason = _target(site, "expire"), ctx.project.redactor, "it lets alerts page again"
    try:
        silence, every = await _get(site, id), await active.firing(site.alertmanager)
    except MidwatchError as error:
        if error.code == "PROMETHEUS_NO_SILENCE":
            raise
        return Plan(reason=reason, target=target, preview_failed=str(error))
    if silence.status.state == "expired":
        raise MidwatchError("PROMETHEUS_NO_SILENCE", f"Silence {id} has expired already.", "Nothing to do.")
    freed = [it for it in every if it.status.silenced_by == [silence.id] and not it.status.inhibited_by]
    lines = [
        f"Expire {silence.line(redactor)}",
        f"Firing alerts that will notify again: {len(freed):,}",
        *active.described(freed, redactor),
    ]
    matters = [labels.spell(silence.selector), silence.ends_at.isoformat(), sorted({it.name for it in freed})]
    return Plan(reason=reason, target=target, preview="\n".join(lines), matters=matters)


async def expire(site: Site, ctx: Context, id: str) -> Result:
    silence = await _get(site, id)
    await site.alertmanager.write("DELETE", f"/api/v2/silence/{silence.id}", type(None))
    text, check = f"Silence {silence.id} is expired.", _check(site, silence.id, "expired")
    if silence.status.state != "active":
        return Result(f"{text} It had not begun, so there is no undo.", check=check)
    until = silence.ends_at.isoformat()
    try:
        _allowed_end(site, silence.selector, until, ctx.clock())
    except MidwatchError as error:
        return Result(f"{text} There is no undo: {error.cause}", check=check)
    matchers, comment = (
        ",".join(map(str, silence.selector)),
        f"Restored for {silence.created_by}: {silence.comment}",
    )
    again = {"matchers": matchers, "until": until, "comment": comment, **_server(site)}
    return Result(text, check=check, undo=Next("prometheus__create_silence", again))


async def one(site: Site, ctx: Context, id: str, expected: str) -> Result:
    silence = await _get(site, id)
    line, state = silence.line(ctx.project.redactor), silence.status.state
    if state != "active":
        return Result(line, failed=expected not in ("", state))
    hit = await active.matching(await active.firing(site.alertmanager), silence.selector)
    muted = sum(silence.id in (it.status.silenced_by or ()) for it in hit)
    failed = bool(expected) and (expected != state or muted < len(hit))
    return Result(f"It mutes {muted:,} of the {len(hit):,} firing alerts that it matches.\n{line}", failed=failed)


async def _get(site: Site, id: str) -> Silence:
    unknown = MidwatchError(
        "PROMETHEUS_NO_SILENCE", f'No silence has the id "{clip(id, 60)}".', "List the silences."
    )
    if not re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", id):
        raise unknown
    try:
        return await site.alertmanager.get(f"/api/v2/silence/{id}", Silence)
    except MidwatchError as error:
        raise unknown if error.code == "PROMETHEUS_NOT_FOUND" else error from None


def _allowed_end(site: Site, matchers: list[Matcher], until: str, now: float) -> float:
    """Refuses a silence of everything, or one that is too long."""
    if not any(it.narrows for it in matchers):
        cause = f"{clip(labels.spell(matchers), 200)} would silence every alert, or all but a few."
        raise MidwatchError(
            "PROMETHEUS_SILENCE_TOO_WIDE", cause, 'Name what to silence, as in alertname="HighLoad".'
        )
    end, longest = times.future(until, now), site.settings.longest_silence
    if end <= now:
        raise times.bad(
            f"The silence would end at {when(end)}, which is not in the future.", 'Write one such as "2h".'
        )
    if end > now + (times.duration(longest) or 0):
        cause = f"A silence may last {longest} at most."
        fix = "Shorten it, or raise skills.config.prometheus.longest_silence."
        raise MidwatchError("PROMETHEUS_SILENCE_TOO_LONG", cause, fix)
    return end


def _names(matcher: Matcher) -> list[str]:
    if matcher.name != "alertname" or not matcher.narrows:
        return []
    if not matcher.regex:
        return [matcher.value]
    return matcher.value.split("|") if re.fullmatch(r"[\w|-]+", matcher.value) else []


def _target(site: Site, verb: str) -> dict[str, str]:
    return {"server": site.name, "url": site.alertmanager.url, "verb": verb}


def _server(site: Site) -> dict[str, str]:
    return {"server": site.name} if len(site.settings.named) > 1 else {}


def _check(site: Site, id: str, state: str) -> Check:
    return Check(
        "prometheus__silences", {"id": id, "expect": state, **_server(site)}, CHECK_SECONDS, f"silence {id}"
    )
