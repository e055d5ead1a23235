"""A turn as server-sent events: each a name, and its data."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict

from midwatch.api.shapes import Remark
from midwatch.progress import CallBegan, CallEnded, CallWritten, Progress, Retrying, Token
from midwatch.records import Failure, Reply
from midwatch.tools.running import parse

Event = tuple[str, dict[str, Any]]

DESCRIPTION = """\
Server-sent events, whose data is JSON with the event's name as `type`. While the turn runs: `token` (text),
`tool_call` (id, name, args), `tool_result` (id, name, status, result) and `reset` (reason), which voids the
tokens since the last `tool_result`. At its end: a `render` (payload) for each table or chart, a `pending` (a
Pending) for each open wait, `cache` (cacheReadInputTokens, cacheCreationInputTokens), and then either `final`
(a Reply, and history) and `done` (ok), or `error` (code, message, and the reply and a linkUrl if any)."""


def of_progress(progress: Progress) -> Event:
    match progress:
        case Token(text):
            return "token", {"text": text}
        case Retrying(reason):
            return "reset", {"reason": reason}
        case CallBegan(call):
            return "tool_call", {"id": call.id, "name": call.tool, "args": call.input}
        case CallEnded(call, outcome):
            result = parse(outcome.text) if outcome.data is None else outcome.data
            return "tool_result", {"id": call.id, "name": call.tool, "status": outcome.status, "result": result}
        case CallWritten():
            raise AssertionError("The engine keeps these from its watchers.")


def of_ending(ending: Reply | Failure, link: str | None) -> Iterator[Event]:
    if isinstance(ending, Failure):
        yield "error", asdict(ending)
        return
    yield from (("render", {"payload": render}) for render in ending.renders)
    yield from (("pending", asdict(pending)) for pending in ending.pending)
    read, written = ending.usage.cache_read_tokens, ending.usage.cache_write_tokens
    yield "cache", {"cacheReadInputTokens": read, "cacheCreationInputTokens": written}
    if ending.error:
        yield "error", {**asdict(ending.error), **({"linkUrl": link} if link else {}), "reply": ending}
    else:
        yield "final", {**asdict(ending), "history": [Remark("assistant", ending.text, ending.conversation)]}
        yield "done", {"ok": True}
