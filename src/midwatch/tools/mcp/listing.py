"""Makes tools of what a server lists. One that is unfit is set aside, and the rest are kept."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import msgspec

from midwatch.config.mcp import matches
from midwatch.errors import MidwatchError
from midwatch.showing import clip, cut, visible
from midwatch.tools.contract import Tool
from midwatch.tools.mcp.server import MOST_NAME_CHARS, Server, digest, plain

MOST_DESCRIPTION_CHARS = 4000
MOST_SCHEMA_BYTES = 64 * 1024
MOST_WARNINGS = 20

_FIELD = re.compile(r"[\w.-]{1,64}", re.ASCII)
_NAMING_FIELDS = {"allOf", "anyOf", "oneOf", "not", "if", "$ref", "dependencies", "dependentRequired"}


class _Hints(msgspec.Struct, rename="camel"):
    title: str | None = None
    read_only_hint: bool | None = None
    destructive_hint: bool | None = None


class _Definition(msgspec.Struct, rename="camel"):
    name: str
    input_schema: dict[str, Any]
    title: str | None = None
    description: str | None = None
    annotations: _Hints | None = None
    execution: dict[str, Any] | None = None


@dataclass(frozen=True)
class Offer:
    """What a call to one tool needs to know."""

    name: str
    """As the server has it."""
    digest: str
    reason: str
    fields: dict[str, str]
    """The server's name for each field that was renamed."""


Handlers = Callable[[Offer], dict[str, Any]]
"""Gives a tool's `prepare` and `run`."""


@dataclass(frozen=True)
class Listing:
    digest: str = ""
    """Empty until the server has been listed."""
    tools: tuple[Tool, ...] = ()
    offers: dict[str, Offer] = field(default_factory=dict)
    withheld: frozenset[str] = frozenset()
    """The names of those that were not wanted or not fit."""
    warnings: tuple[MidwatchError, ...] = ()


def read(server: Server, entries: list[Any], handlers: Handlers, before: Listing) -> Listing:
    """`before` itself, if nothing has changed."""
    if (whole := digest(sorted(map(digest, entries)))) == before.digest:
        return before
    named = [entry for entry in entries if isinstance(entry, dict) and isinstance(entry.get("name"), str)]
    counts, warnings = Counter(entry["name"] for entry in named), list[MidwatchError]()
    if len(named) < len(entries):
        warnings.append(_set_aside(server, "?", "it has no name"))
    tools, offers, withheld, alike = [], {}, set[str](), Counter(map(plain, counts))
    for name, entry in {entry["name"]: entry for entry in named}.items():
        names = server.names(name, alike[plain(name)] > 1)
        try:
            if server.wants(name):
                if counts[name] > 1:
                    raise ValueError("it is listed twice")
                tool, offers[name] = _tool(server, entry, names, counts, handlers)
                tools.append(tool)
        except (ValueError, RecursionError) as error:
            warnings.append(_set_aside(server, name, str(error)))
        withheld.update(() if name in offers else names)
    warnings = [*server.strays(counts), *warnings]
    if (more := len(warnings) - MOST_WARNINGS) > 0:
        warnings[MOST_WARNINGS:] = [MidwatchError(warnings[-1].code, f"{server} has {more:,} more such faults.")]
    return Listing(whole, tuple(tools), offers, frozenset(withheld), tuple(warnings))


def _tool(
    server: Server, entry: dict[str, Any], names: tuple[str, ...], offered: Collection[str], handlers: Handlers
) -> tuple[Tool, Offer]:
    found = msgspec.convert(entry, _Definition)
    if len(encoded := msgspec.json.encode(found.input_schema)) > MOST_SCHEMA_BYTES:
        raise ValueError(f"its input schema has {len(encoded):,} bytes, and the limit is {MOST_SCHEMA_BYTES:,}")
    if (found.execution or {}).get("taskSupport") == "required":
        raise ValueError("it runs only as an MCP task, which midwatch does not start")
    hints, settings = found.annotations or _Hints(), server.settings
    # A hint that makes a call more careful needs no trust.
    writes = hints.read_only_hint is False or hints.destructive_hint
    reads = matches(found.name, settings.read_only) or (settings.trust_hints and hints.read_only_hint)
    read_only = False if writes else reads or None
    level, reason = server.level(found.name, read_only, offered)
    schema, fields = _with_plain_fields({"type": "object", **_legible(found.input_schema)})
    offer = Offer(found.name, digest(msgspec.to_builtins(found)), reason, fields)
    title = clip(found.title or hints.title or "", 200)
    tool = Tool(
        name=names[0],
        aliases=names[1:],
        description=_cut(server, found.description or title),
        title=title,
        schema=schema,
        source=server.owner(found.name),
        level=level,
        read_only=read_only,
        timeout=settings.timeout,
        **handlers(offer),
    )
    return tool, offer


def _cut(server: Server, description: str) -> str:
    text = visible(server.config.redactor.text(description.strip())[: MOST_DESCRIPTION_CHARS + 1])
    return cut(text, MOST_DESCRIPTION_CHARS)


def _legible(node: Any, key: str = "") -> Any:
    """With no words that a model can read and a person cannot."""
    if isinstance(node, dict):
        return {name: _legible(value, name) for name, value in node.items()}
    if isinstance(node, list):
        return [_legible(item) for item in node]
    return visible(node) if isinstance(node, str) and key in ("description", "title") else node


def _with_plain_fields(schema: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Claude takes no field such as `$filter` or `tags[]`, so those are renamed here and back for the call."""
    fields, required = schema.get("properties"), schema.get("required", [])
    if not isinstance(fields, dict) or not isinstance(required, list) or _NAMING_FIELDS & schema.keys():
        return schema, {}
    new: dict[str, str] = {}
    for name in (name for name in fields if not _FIELD.fullmatch(name)):
        wanted = plain(name)[:MOST_NAME_CHARS]
        free = wanted and wanted not in fields and wanted not in new.values()
        new[name] = wanted if free else f"{wanted[:50]}_{digest(name)[:8]}"
    if not new:
        return schema, {}
    renamed = {
        "properties": {new.get(name, name): value for name, value in fields.items()},
        "required": [new.get(str(name), name) for name in required],
    }
    return schema | renamed, {shown: name for name, shown in new.items()}


def _set_aside(server: Server, tool: str, why: str) -> MidwatchError:
    clean = server.config.redactor.text
    cause = (
        f'The tool "{clip(clean(tool), 80)}" of the MCP server {server.name} is set aside: {clip(clean(why), 300)}.'
    )
    return MidwatchError("MCP_TOOL_SET_ASIDE", cause, f"Mend it, or add it to {server.key}.exclude.")
