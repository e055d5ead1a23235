"""Templates, and the filters that they show other people's text with."""

import asyncio
import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markdown_it import MarkdownIt
from markupsafe import Markup

from midwatch import showing
from midwatch.console import ROOT
from midwatch.messages import Usage
from midwatch.records import when

STATIC = Path(__file__).with_name("static")

# With no rule for links, images or HTML, each stays the text that it was written as.
_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable(["link", "image", "autolink", "reference", "entity"])
_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"))


async def render(template: str, context: Mapping[str, Any]) -> str:
    return await asyncio.to_thread(lambda: _environment().get_template(template).render(context))


@lru_cache(128)  # an open page is drawn again every few seconds
def markdown(text: str) -> Markup:
    tokens = _MARKDOWN.parse(showing.visible(text))
    for token in tokens:
        if style := token.attrs.pop("style", None):  # a column's alignment, which the content policy would refuse
            token.attrs["class"] = str(style).removeprefix("text-align:")
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def ticks(text: str) -> Markup:
    """One of our own messages, whose commands stand in backticks."""
    parts = enumerate(showing.visible(text).split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in parts)


def duration(seconds: float) -> str:
    return showing.duration(max(seconds, 0))


def _roughly(seconds: float) -> str:
    return next(f"{seconds // size:.0f} {unit}" for size, unit in _UNITS if seconds >= size)


@pass_context
def ago(context: Context, at: float) -> Markup:
    """Past or future. Its tooltip has the exact time."""
    passed = context["now"] - at
    if abs(passed) < 60:
        words = "just now" if passed > -1 else "in under a minute"
    else:
        words = f"{_roughly(passed)} ago" if passed > 0 else f"in {_roughly(-passed)}"
    exactly = datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
    return Markup('<time datetime="{}" title="{}">{}</time>').format(exactly, when(at), words)


def clock(at: float) -> Markup:
    """In UTC, until the page's script puts it in the reader's time."""
    moment = datetime.fromtimestamp(at, UTC)
    said = moment.isoformat(timespec="seconds"), when(at), f"{moment:%H:%M} UTC"
    return Markup('<time class="clock" datetime="{}" title="{}">{}</time>').format(*said)


def hit_rate(usage: Usage) -> float:
    return usage.cache_read_tokens / (usage.tokens - usage.output_tokens or 1)


def cached(usage: Usage) -> str:
    return f"{hit_rate(usage):.0%}" if usage.tokens else "\N{EN DASH}"


def pretty(value: Any) -> str:
    return json.dumps(msgspec.to_builtins(value), indent=2, ensure_ascii=False)


@cache
def static(name: str) -> str:
    """Its URL changes with its content, so a browser can keep it."""
    return f"{ROOT}/static/{name}?v={hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:10]}"


def _shown(value: Any) -> Any:
    """No text on a page can hide or reorder what stands beside it."""
    return showing.visible(value) if type(value) is str else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("midwatch.console"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    ours = (markdown, ticks, duration, ago, clock, hit_rate, cached, pretty, when)
    environment.filters.update({each.__name__: each for each in ours}, number="{:,}".format)
    environment.filters.update(clip=showing.clip, exact=showing.exact, dollars=showing.dollars)
    environment.globals.update(static=static, root=ROOT, grant_notes=showing.GRANT_NOTES, as_json=showing.as_json)
    return environment
