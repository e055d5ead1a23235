"""Runs one call to its outcome, whatever the tool returns or raises."""

import asyncio
import json
import logging
import math
import reprlib
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from midwatch.errors import MidwatchError
from midwatch.messages import Image
from midwatch.plumbing import bounds
from midwatch.records import Call, Checking, Outcome, Render, new_id
from midwatch.tools import faults, threads
from midwatch.tools.asking import Next, Stale
from midwatch.tools.contract import Context, Result, Tool
from midwatch.tools.cutoff import CutOff, lost_its_answer
from midwatch.tools.results import SHOWN_BYTES, compact

logger = logging.getLogger(__name__)

MOST_DATA_BYTES = 32 * 2**20
_BATCH_BYTES = 256 * 1024


async def run(tool: Tool, input: dict[str, Any], ctx: Context) -> Outcome:
    """Raises `CutOff` if the tool was itself cut off, so that nobody knows whether it took effect."""
    try:
        value = await tool.run(msgspec.to_builtins(input), ctx)
        return await _handed_on(value, await _outcome(value, ctx), ctx)
    except Stale:
        raise
    except CutOff as error:
        raise CutOff(ctx.project.redactor.text(str(error))) from None
    except TimeoutError as error:
        said = (await ctx.results.capture(str(error))).text
        raise CutOff(f"it timed out ({said})" if said else "it timed out") from None
    except Exception as error:
        if isinstance(error, MidwatchError) and error.code == "STORE_FAILED":
            raise  # the call may well have worked: the next holder finds it cut off
        logger.debug("%s raised", tool.name, exc_info=True)
        captured = await ctx.results.capture(faults.describe(error))
        if not isinstance(error, MidwatchError) and lost_its_answer(error):
            raise CutOff(f"no answer came ({captured.text})") from None
        code = error.code if isinstance(error, MidwatchError) else "TOOL_FAILED"
        return Outcome("failed", captured.text, code, captured.handle)


async def _handed_on(value: Any, outcome: Outcome, ctx: Context) -> Outcome:
    """With what the call before it or after it is to get."""
    result, call, vault = value if isinstance(value, Result) else Result(""), ctx.call, ctx.store.vault
    if outcome.status == "ok" and result.publish:
        outcome = replace(outcome, published={key: vault.seal(it) for key, it in result.publish.items()})
    if outcome.status != "ok" or not (call.serves or result.then or result.check or result.undo):
        return outcome
    if call.serves:
        answer = outcome.data if result.private is None else result.private
        if answer is None and outcome.handle:
            answer = await whole(ctx.results.chunks(outcome.handle))
        return replace(outcome, sealed=vault.seal(answer), data=None)

    def following(next: Next | None, **fields: Any) -> Call | None:
        if not next:
            return None
        input, given = ctx.project.redactor.data(next.input), None if next.given is None else vault.seal(next.given)
        return replace(
            call, id=new_id(), tool=next.tool, input=input, use_id=None, parent=call.id, given=given, **fields
        )

    check = result.check
    asked = check and following(Next(check.tool, check.input), origin="check")
    return replace(
        outcome,
        then=following(result.then),
        check=Checking(asked, float(check.seconds), check.subject) if check and asked else None,
        undo=following(result.undo, origin="undo", batch=new_id()),
    )


async def whole(chunks: AsyncIterable[bytes]) -> Any:
    """The value of a stored result. None if it is over `MOST_DATA_BYTES`."""
    data = bytearray()
    async for chunk in chunks:
        data += chunk
        if len(data) > MOST_DATA_BYTES:
            return None
    return await asyncio.to_thread(parse, data.decode(errors="replace"))


async def _outcome(value: Any, ctx: Context) -> Outcome:
    match value:
        case Image():
            return Outcome("ok", "(an image)", images=(value,))
        case Result(text, data, failed, images, renders):
            # Its text may already be a digest or two, with a few words around them.
            clean = ctx.results.clean(text) if len(text) <= 3 * SHOWN_BYTES else ""
            shown = Outcome("ok", clean) if clean.strip() else await _outcome(text, ctx)

            def hide() -> Any:
                kept = (clean or text) if data is None else parse(_to_json(data))
                return ctx.project.redactor.data([kept, json.loads(_to_json(renders))])

            data, hidden = hide() if data is None and not renders else await asyncio.to_thread(hide)
            drawn = msgspec.convert(hidden, tuple[Render, ...])
            return _judged(replace(shown, data=data, images=images, renders=drawn), failed)
        case str():
            source: str | AsyncIterable[bytes] = value
        case bytes():
            source = value.decode(errors="replace")
        case AsyncIterable():
            source = (_to_bytes(chunk) async for chunk in value)
        case Iterator():
            source = _batches(value)
        case _:
            source = _to_json(value)
    captured = await ctx.results.capture(source)
    if captured.handle:
        return Outcome("ok", captured.text, handle=captured.handle)
    text = captured.text
    data = parse(text)
    if "\\u" in text and data != (hidden := ctx.project.redactor.data(data)):  # JSON may escape any character
        text, data = _to_json(hidden), hidden
    failed = isinstance(data, dict) and bool(data.get("error"))
    return _judged(Outcome("ok", compact(text).strip("\n") if text.strip() else "(no output)", data=data), failed)


def parse(text: str) -> Any:
    """The JSON value in `text`, or else the text, as also where it nests too deeply to be stored."""
    try:
        value = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text
    may_be_deep = text.count("[") + text.count("{") > bounds.MOST_LEVELS
    return text if may_be_deep and bounds.excess(value, math.inf) else value


def _judged(outcome: Outcome, failed: bool) -> Outcome:
    return replace(outcome, status="failed", code="TOOL_FAILED") if failed else outcome


def _to_json(value: Any) -> str:
    def plain(thing: Any) -> Any:
        return thing.model_dump(mode="json") if hasattr(thing, "model_dump") else str(thing)

    try:
        return msgspec.json.encode(value, enc_hook=plain).decode()
    except (TypeError, ValueError):
        return json.dumps(repr(value))  # the call ran, so it must not look failed for what it returned
    except RecursionError:
        return json.dumps(reprlib.repr(value))


def _to_bytes(chunk: Any) -> bytes:
    if isinstance(chunk, bytes):
        return chunk
    return (chunk if isinstance(chunk, str) else _to_json(chunk) + "\n").encode(errors="replace")


async def _batches(chunks: Iterator[Any]) -> AsyncIterator[bytes]:
    def take() -> bytes:
        batch = bytearray()
        for chunk in chunks:
            batch += _to_bytes(chunk)
            if len(batch) >= _BATCH_BYTES:
                break
        return bytes(batch)

    while batch := await threads.call(take):
        yield batch
        if threads.stopped():
            raise TimeoutError("Its output had not ended.")
