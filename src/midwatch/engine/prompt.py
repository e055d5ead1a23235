"""What the model is told. The prefix is frozen for an epoch, so all that changes goes in the newest message."""

from collections.abc import Sequence
from importlib.resources import files

from msgspec.structs import replace

from midwatch import events as e
from midwatch.config.schema import Sessions
from midwatch.engine import evidence
from midwatch.engine.state import OpenCall, State, Turn, Untold
from midwatch.engine.transcript import Transcript
from midwatch.messages import Part, Request, Text, ToolResult, ToolUse
from midwatch.records import when

MARK = "[midwatch] "

_NUDGES: dict[e.Fault | None, str] = {
    "cut_off": "Your last reply was cut off inside a call, so none of its calls ran. Send them again, shorter.",
    "silent": "Your last reply was empty. Answer now, from what you have.",
    "leaked": "Your last reply wrote a call as text, so it did not run. Make it a real tool call, or answer.",
}
_WORDINGS = {
    it.name: it.read_text(encoding="utf-8").strip() for it in (files("midwatch.engine") / "prompts").iterdir()
}
"""Read now, so that none is read on the event loop."""


def wording(name: str) -> str:
    return _WORDINGS[f"{name}.md"]


def request(transcript: Transcript, turn: Turn) -> Request:
    prefix = transcript.prefix
    assert prefix
    system = f"{prefix.instructions}\n\n## MEMORY.md\n{prefix.memory}" if prefix.memory else prefix.instructions
    return Request(
        system, prefix.tools, tuple(transcript.messages), 2 ** turn.faults["cut_off"], slow=transcript.slow
    )


def epoch_due(transcript: Transcript, prefix: e.Prefix, sessions: Sessions, now: float) -> e.EpochStarted | None:
    """Between turns: the new epoch that `prefix`, as it is now, calls for."""
    old = transcript.prefix
    if old is None:
        return e.EpochStarted(prefix, "first")
    if sessions.max_history == 0 or not sessions.keep_history:
        return e.EpochStarted(prefix, "no_history", cut=len(transcript.messages))
    if (old.model, old.window, old.tools, old.instructions) != (
        prefix.model,
        prefix.window,
        prefix.tools,
        prefix.instructions,
    ):
        return e.EpochStarted(prefix, "prefix")
    # What was changed or taken out must not linger in the prefix.
    if transcript.memory and not f"{prefix.memory}\n".startswith(f"{transcript.memory}\n"):
        return e.EpochStarted(prefix, "memory")
    return e.EpochStarted(prefix, "idle") if now - transcript.at >= sessions.idle_seconds else None


def without_thinking(transcript: Transcript) -> e.EpochStarted:
    assert transcript.prefix
    return e.EpochStarted(replace(transcript.prefix, memory=transcript.memory), "stale_thinking")


def opening(
    state: State, turn: Turn, memory: str, now: float, hints: Sequence[Part] = (), no_lessons: str = ""
) -> e.Prompted:
    """The message that opens a turn."""
    assert turn.said
    added = memory.removeprefix(state.transcript.memory).strip()
    notes = [note(f"MEMORY.md now also says:\n{added}")] if added else []
    parts = (*news(state, turn), *notes, *hints, *question(turn.said, now))
    return e.Prompted(parts, memory if added else None, no_lessons)


def question(said: e.Said, now: float) -> list[Part]:
    attached = [quoted("The message has an attachment.", said.attachment)] if said.attachment else []
    context = [quoted("Around the next message, and not addressed to you:", said.context)] if said.context else []
    by = f"{said.by} ({said.by.id})" if said.by.name else said.by
    return [*context, note(f"{when(now)}, from {by}:"), *attached, *said.images, Text(said.text)]


def news(state: State, turn: Turn) -> tuple[Part, ...]:
    """A result for every call of the model's last message, then whatever else it has not been told."""
    uses = state.transcript.open_uses
    known = [*state.calls.values(), *(open for open in state.untold if isinstance(open, OpenCall))]
    by_use = {open.call.use_id: open for open in known}
    answered = {use.id for use in uses}
    rest = [item for item in state.untold if not (isinstance(item, OpenCall) and item.call.use_id in answered)]
    late = [_late(item) for item in rest if not evidence.is_evidence(item)]
    nudge = [note(_NUDGES[turn.fault])] if turn.fault in _NUDGES else []
    return (
        *(_result(use, by_use[use.id]) for use in uses),
        *late,
        *(quoted(*it) for it in evidence.told(rest)),
        *nudge,
    )


def _result(use: ToolUse, open: OpenCall) -> ToolResult:
    if outcome := open.outcome:
        return ToolResult(use.id, use.name, outcome.text, outcome.status != "ok", outcome.images)
    if open.verdict and open.verdict.proposal:
        text = f"Proposed as {open.id}. It takes effect only if a person approves it; carry on meanwhile."
    elif not open.verdict:
        text = f"Not run yet: call {open.id} waits for the person to choose or approve what it needs."
    else:
        text = f"Not run yet: call {open.id} still waits for approval, which no message here can give."
    return ToolResult(use.id, use.name, f"{text} Do not repeat it. You will be told the outcome.")


def _late(item: Untold) -> Text:
    if isinstance(item, e.Cancelled):
        return note(f"{item.by} cancelled the last request. Leave it, unless you are asked again.")
    if isinstance(item, e.Checked):
        return quoted(f"The check of call {item.id} has ended, and people were told.", item.text)
    if isinstance(item, e.Announced):
        return quoted("This was posted here in your name.", item.text)
    if isinstance(item, e.Resolved):
        return note(f"{item.by} checked the uncertain call {item.wait}: it {'ran' if item.ran else 'did not run'}.")
    assert item.outcome
    return quoted(f"Call {item.call.id}, {item.call}, has ended: {item.outcome.status}.", item.outcome.text)


def note(text: str) -> Text:
    return Text(MARK + text)


def quoted(about: str, data: str) -> Text:
    fenced = data.replace("</data", "<\\/data")
    return note(f"{about}\n<data>\n{fenced}\n</data>")
