"""Why the agent did or did not respond."""

import shlex
from collections.abc import Iterator

from midwatch import events as e
from midwatch.config import Config
from midwatch.desk import Desk
from midwatch.errors import MidwatchError
from midwatch.explain import calls
from midwatch.explain.records import Finding
from midwatch.explain.turns import Turn
from midwatch.records import OPERATOR, Conversation, Reply, chat_of, when
from midwatch.showing import clip
from midwatch.store.arrivals import address_of
from midwatch.store.jobs import ADVANCE, DELIVER, RECEIVE, on

MOST_IGNORED = 10

_FAULTS: dict[e.Fault, str] = {
    "cut_off": "was cut off inside a call, at llm.max_tokens",
    "silent": "was empty",
    "leaked": "wrote a call as text",
    "overflow": "did not come, since the request did not fit its window",
    "stale_thinking": "did not come, since the provider rejected its earlier thinking",
}
_ASKERS = {"person": "asked", "key": "asked with a key", "schedule": "was due", "alert": "fired"}


async def findings(desk: Desk, place: Conversation, turn: Turn) -> tuple[str, list[Finding]]:
    """With the turn's status."""
    found, replies = (
        [_origin(place, turn, desk.config), *_troubles(turn)],
        [it.reply for it in turn.each(e.Replied)],
    )
    if turn.open or not replies:
        status, finding = await _unanswered(desk, place, turn)
        return status, [*found, finding]
    if not any(turn.each(e.TurnStarted)):
        return "cancelled", [*found, Finding("note", f"The model was not asked: {clip(replies[-1].text, 200)}")]
    found.append(_outcome(turn, replies[-1]))
    letters = await desk.store.journal.undelivered(place.id) if place.has_cards else []
    if any(letter.reply in replies for letter in letters):
        cause = f"Its reply is stored, and has not reached {place.address}."
        failure = await _job_error(desk, on(place.platform, DELIVER), place.id)
        fix = "It is posted by `midwatch run`. `midwatch doctor` checks the channel."
        found.append(Finding.of("problem", MidwatchError("REPLY_UNDELIVERED", f"{cause} {failure}".strip(), fix)))
    for_another_turn = replies[-1].status in ("needs_approval", "needs_selection") and not calls.waiting(turn)
    return "completed" if for_another_turn else replies[-1].status, found


async def ignored(desk: Desk, address: str | None, since: float = 0) -> list[Finding]:
    """Those that are held up, and then those that were turned away, the newest first."""
    held = []
    for job in await desk.store.jobs.failing():
        kind, _, platform = job.kind.partition(" ")
        if kind == RECEIVE and (at := address_of(platform, job.key)) and address in (None, at, chat_of(at)):
            cause = f"A message in {at} is stored, and cannot be taken up yet. {job.error or ''}".strip()
            fix = "Remove that cause. The message is tried again by itself."
            held.append(Finding.of("problem", MidwatchError("MESSAGE_HELD_UP", cause, fix)))
    return held[:MOST_IGNORED] + [
        Finding("note", f"{when(it.at)}, from {it.by} in {it.address}: {it.cause}", it.fix, it.code)
        for it in await desk.store.arrivals.ignored(address, since, MOST_IGNORED)
    ]


def _origin(place: Conversation, turn: Turn, config: Config) -> Finding:
    if not (asker := turn.asker):
        return Finding("ok", "midwatch posted this by itself, and no model was asked.")
    by = "as the operator" if asker.platform == OPERATOR else f"by {asker.platform}"
    where = f"in {place.address}" if place.has_cards else by
    if isinstance(turn.input, e.Invoked):
        return Finding("ok", f"{asker} made the call directly, {where}, and no model was asked.")
    why = _addressed(asker.platform, config) if asker.kind == "person" and place.has_cards else ""
    return Finding("ok", f"{asker} {_ASKERS[asker.kind]} {where}.{why}")


def _addressed(platform: str, config: Config) -> str:
    adapter = config.settings.adapter
    kind = adapter.slack_kind if platform == "slack" else platform
    if kind and getattr(getattr(adapter, kind, None), "respond", None) == "all":
        return f" Every message is answered, since adapter.{kind}.respond is all."
    return " It was a mention, a direct message or a reply to the agent." * (platform in ("slack", "telegram"))


def _troubles(turn: Turn) -> Iterator[Finding]:
    if turn.restarts:
        resumed = ", and took it up again from the journal" * (not turn.open)
        yield Finding("warning", f"midwatch stopped during this turn{resumed}.")
    for faulted in turn.each(e.Faulted):
        yield Finding("warning", f"A reply of the model {_FAULTS[faulted.fault]}.")
    answering = (it for it in turn.requests if it.purpose == "answer" and it.prefix)
    for model in {it.model: None for it in answering if it.prefix and it.model not in ("", it.prefix.model)}:
        yield Finding("warning", f"The fallback {model} answered.", "`midwatch doctor` tries the first model.")
    for verified in turn.each(e.Verified):
        yield Finding("warning" if verified.warning else "ok", verified.warning or "The verifier found no fault.")


def _outcome(turn: Turn, reply: Reply) -> Finding:
    if reply.error:
        return Finding("problem", f"It ended with an error: {reply.error.message}", code=reply.error.code)
    if waits := calls.waiting(turn):
        ids = ", ".join(wait.id for wait in waits)
        return Finding("warning", f"It waits for a person: {ids}.", f"`midwatch approvals show {waits[0].id}`")
    if reply.missing:
        return Finding("warning", f"It needs more input: {', '.join(reply.missing)}.", "Ask again with that.")
    if not (reply.text or reply.renders):
        return Finding("note", "Nothing was posted: the model had nothing to report.")
    return Finding("ok", f"It replied: {clip(reply.text, 200)}")


async def _unanswered(desk: Desk, place: Conversation, turn: Turn) -> tuple[str, Finding]:
    if await desk.store.holds.is_held(place.id):
        text = "It is being worked on." if turn.entries else "It waits for the turn before it to end."
        return "running", Finding("note", text, f"`midwatch cancel {shlex.quote(place.id)}` stops it.")
    cause = f"No process is working on it. {await _job_error(desk, ADVANCE, place.id)}".strip()
    fix = f"`midwatch run` or `midwatch recover` finishes it; `midwatch cancel {shlex.quote(place.id)}` drops it."
    return "unfinished", Finding.of("problem", MidwatchError("TURN_UNFINISHED", cause, fix))


async def _job_error(desk: Desk, kind: str, key: str) -> str:
    return next((job.error for job in await desk.store.jobs.of_kind(kind) if job.key == key and job.error), "")
