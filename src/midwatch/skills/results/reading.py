"""Finds the results of a conversation, and reads one as lines."""

import asyncio
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from midwatch.errors import MidwatchError, suggest
from midwatch.events import Called, CallFinished, Renewed
from midwatch.skills.results.expanding import expand
from midwatch.tools import Context
from midwatch.tools.digest import Block, Lines

ANSWER_BYTES = 7000
"""With a note on how to go on, an answer is still small enough to be shown whole."""

_DIGEST = re.compile(r"\[.* stored as handle (\w+)\.")
_MOST_CHOICES = 20


@dataclass(frozen=True)
class Source:
    handle: str
    tool: str = ""
    text: str | None = None
    """A small result, which the journal holds. Its handle is the id of its call."""


async def sources(ctx: Context) -> list[Source]:
    """The small results and then the large ones, each the newest first."""
    stored, conversation = ctx.store.results, ctx.conversation.id
    tools = await stored.tools(conversation)
    small: list[Source] = []
    large: dict[str, Source] = {}
    for call in reversed(await stored.shown(conversation)):
        tool, outcome = tools.get(call.id, ""), call.outcome
        if outcome.handle:
            large[outcome.handle] = Source(outcome.handle, tool)
        elif not tool.startswith("results__"):  # those only repeat other results
            small.append(Source(call.id, tool, outcome.text))
    others = [Source(handle) for handle in await stored.handles(conversation) if handle not in large]
    return [*small, *large.values(), *others]


async def find(ctx: Context, handle: str) -> Source:
    """By its handle, or by the name of the tool whose latest result it is."""
    stored = await ctx.store.results.handles(ctx.conversation.id)
    if handle in stored:
        return Source(handle)
    events = [entry.event for entry in await ctx.store.journal.read(ctx.conversation.id)]
    replaced = {event.call.parent for event in events if isinstance(event, Renewed)}
    calls = [
        event.call for event in events if isinstance(event, Called | Renewed) and event.call.id not in replaced
    ]
    if not (named := [call for call in calls if handle in (call.id, call.tool)]):
        known = [*stored, *(name for call in calls for name in (call.id, call.tool))]
        fix = suggest(handle[:80], known, "Copy it from the digest, or give the name of a tool that has run.")
        raise MidwatchError("RESULT_UNKNOWN", f"This conversation has no result {handle[:80]!r}.", fix)
    *others, call = (call for call in named if call.batch == named[-1].batch)
    if others:
        choices = "; ".join(f"{each.id} for {each}" for each in (*others, call)[:_MOST_CHOICES])
        cause = f"{handle} was called {len(others) + 1} times at once."
        raise MidwatchError("RESULT_AMBIGUOUS", cause, f"Give one of these as the handle: {choices}")
    outcome = next((it.outcome for it in events if isinstance(it, CallFinished) and it.id == call.id), None)
    if not outcome:
        raise MidwatchError("RESULT_UNKNOWN", f"{call} has not ended.", "Ask again once you have its result.")
    # A tool may have stored its output itself, and answered with the digest.
    digest = _DIGEST.match(outcome.text)
    if whole := outcome.handle or (digest and digest[1] in stored and digest[1]):
        if whole not in stored:
            cause = f"The result of {call} was deleted under store.retention."
            raise MidwatchError("RESULT_UNKNOWN", cause, "If the tool only reads, call it again.")
        return Source(whole, call.tool)
    return Source(call.id, call.tool, outcome.text)


async def json_chunks(ctx: Context, handle: str) -> AsyncIterator[bytes]:
    """Raises before anything is read, if there is no such result."""
    source = await find(ctx, handle)
    return chunks(ctx, replace(source, text=source.text and expand(source.text)))


async def chunks(ctx: Context, source: Source) -> AsyncIterator[bytes]:
    if source.text is None:
        async for chunk in ctx.results.chunks(source.handle):
            yield chunk
    elif source.text:
        yield source.text.encode()


async def blocks(ctx: Context, source: Source) -> AsyncIterator[Block]:
    lines = Lines()
    async for chunk in chunks(ctx, source):
        yield await asyncio.to_thread(lines.feed, chunk)
    yield await asyncio.to_thread(lines.feed, b"")
