"""Gives each agent under `agents:` a document of its own: its block laid over the top-level keys."""

import copy
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from midwatch.config.adapter import Adapter
from midwatch.config.document import Document, Key
from midwatch.config.schema import AgentBlock
from midwatch.config.storage import MemorySettings
from midwatch.errors import MidwatchError, suggest

DEFAULT = "default"
"""The one agent of a config without `agents:`. Listed there, it keeps the top-level channels and memory."""
ID = re.compile(r"[A-Za-z][\w-]{,63}", re.ASCII)

_MEMORY: Key = ("learning", "memory", "filesystem", "path")
_MOVED: dict[Key, Key] = {
    ("name",): ("bot", "name"),
    ("system_prompt",): ("bot", "system_prompt"),
    ("memory", "path"): _MEMORY,
}
_NOT_SHARED: tuple[Key, ...] = (
    ("adapter",),
    ("learning", "memory"),
    ("learning", "memory_dir"),
    ("human", "channel"),
    ("heartbeat", "channel"),
)


def hoist_default(document: Document) -> None:
    """mithai also writes `default_agent` among the agents."""
    if isinstance(name := _get(document.data, ("agents", "default_agent")), str):
        del document.data["agents"]["default_agent"]
        document.data.setdefault("default_agent", name)
        document.lines.setdefault(("default_agent",), document.lines["agents", "default_agent"])


def listed(document: Document) -> dict[str, Any]:
    blocks = _get(document.data, ("agents",))
    return (
        {str(name): it for name, it in blocks.items() if name != "default_agent"}
        if isinstance(blocks, dict)
        else {}
    )


def names(document: Document) -> list[str]:
    """The default one first."""
    return sorted(listed(document) or [DEFAULT], key=lambda name: name != _get(document.data, ("default_agent",)))


def problems(document: Document) -> Iterator[MidwatchError]:
    known, first = names(document), _get(document.data, ("default_agent",))
    for name in known:
        if not ID.fullmatch(name):
            fix = "Start with a letter, and go on with letters, digits, _ or -."
            yield document.problem("CONFIG_BAD_VALUE", ("agents", name), "cannot name an agent.", fix)
    if first is not None and first not in known:
        fix = suggest(str(first), known, f"The agents are {', '.join(known)}.")
        yield document.problem("CONFIG_BAD_VALUE", ("default_agent",), "names no agent.", fix)
    if len(known) > 1:
        yield from _shared_memory(document, known)
        yield from _shared_channels(document, known)


def warnings(document: Document) -> Iterator[MidwatchError]:
    for key in _NOT_SHARED if DEFAULT not in names(document) else ():
        if _get(document.data, key):
            cause = f"has no effect: only an agent called {DEFAULT} takes it from the top level."
            yield document.problem("CONFIG_NO_EFFECT", key, cause, "Move it under the agent that it is for.")


def usual_memory(name: str) -> str:
    return "memory" if name == DEFAULT else f"agents/{name}/memory"


def _shared_memory(document: Document, known: list[str]) -> Iterator[MidwatchError]:
    """One agent would read the other's notes, and could write its standing orders."""
    seen: dict[Path, str] = {}
    remotes: dict[str, str] = {}
    for name in known:
        if remote := _remote_memory(document, name):
            key, place = remote
            for taken, owner in remotes.items():
                if place.startswith(taken) or taken.startswith(place):
                    cause, fix = f"is also the memory of the agent {owner}.", "Give each a prefix of its own."
                    yield document.problem("AGENTS_SHARE_MEMORY", key, cause, fix)
            remotes.setdefault(place, name)
        key, path = _own(document, name, ("memory", "path"), _MEMORY, ("learning", "memory_dir"))
        folder = (Path(document.name).parent / Path(str(path or usual_memory(name))).expanduser()).resolve()
        for other, owner in seen.items():
            if folder.is_relative_to(other) or other.is_relative_to(folder):
                cause = f"shares the memory folder {min(folder, other)} with the agent {owner}."
                fix = "Give each agent a folder that is not within another's, and copy what both should know."
                yield document.problem("AGENTS_SHARE_MEMORY", key, cause, fix)
        seen.setdefault(folder, name)


def _remote_memory(document: Document, name: str) -> tuple[Key, str] | None:
    """What all its names in Redis or S3 begin with."""
    key, block = _own(document, name, ("learning", "memory"))
    try:
        memory = MemorySettings.model_validate(block)
    except ValidationError:
        return None  # reported with the other wrong values
    redis, s3 = memory.redis, memory.s3
    places = {"redis": f"{redis.url} {redis.prefix}:", "s3": f"{s3.bucket} {s3.prefix.rstrip('/')}/"}
    return (key, places[memory.backend]) if memory.backend in places else None


def _shared_channels(document: Document, known: list[str]) -> Iterator[MidwatchError]:
    """A platform would give each message to one of the two agents, at random."""
    owners: dict[Any, str] = {}
    for name in known:
        block = _get(document.data, ("agents", name, "adapter"))
        try:
            adapter = Adapter.model_validate(
                _merged(document.data.get("adapter"), block) if name == DEFAULT else block
            )
        except ValidationError:
            continue  # reported with the other wrong values
        for kind in adapter.kinds:
            for option in ("bot_token", "app_token"):
                token = getattr(getattr(adapter, kind), option, None)
                if token and (owner := owners.setdefault(token, name)) != name:
                    key, _ = _own(document, name, ("adapter", kind, option))
                    cause, fix = f"is also the token of the agent {owner}.", "Give each agent a bot of its own."
                    yield document.problem("AGENTS_SHARE_TOKEN", key, cause, fix)


def _own(document: Document, name: str, *keys: Key) -> tuple[Key, Any]:
    """The first of `keys` that is set for the agent, among those that agents do not share."""
    places = [("agents", name, *key) for key in keys] + [key for key in keys if name == DEFAULT]
    found = ((place, value) for place in places if (value := _get(document.data, place)))
    return next(found, (("agents", name), None))


def view(document: Document, name: str) -> Document:
    """Its keys keep their lines, so that a problem points at the line that set the value."""
    if not (blocks := listed(document)):
        return document
    given = blocks[name] if isinstance(blocks[name], dict) else {}
    block = copy.deepcopy({key: value for key, value in given.items() if key in AgentBlock.model_fields})
    data = copy.deepcopy({key: value for key, value in document.data.items() if key != "agents"})
    dropped = [*(() if name == DEFAULT else _NOT_SHARED), *_replaced_llm_keys(data, block)]
    for key in dropped:
        _pop(data, key)
    for old, new in _MOVED.items():
        if (value := _pop(block, old)) is not None:
            block = _merged(block, _nested(new, value))
    respond, _ = block.pop("respond", None), block.pop("memory", None)
    mine, common = (_get(each, ("human", "rules")) for each in (block, data))
    if isinstance(mine, list) and isinstance(common, list):
        mine += common  # or giving an agent one rule would free it of all the others
    data = _merged(data, block)
    for kind in ("slack", "slack_http", "telegram"):
        if respond and isinstance(chat := _get(data, ("adapter", kind)), dict):
            chat["respond"] = respond

    def own(found: dict[Key, Any]) -> dict[Key, Any]:
        inside = {key[2:]: value for key, value in found.items() if key[:2] == ("agents", name) and key[2:]}
        return {_MOVED.get(key, key): it for key, it in inside.items() if key[0] in AgentBlock.model_fields}

    def shared(found: dict[Key, Any]) -> dict[Key, Any]:
        hidden = [("agents",), *dropped]
        return {key: it for key, it in found.items() if not any(key[: len(each)] == each for each in hidden)}

    lines = own(document.lines)
    unset = {key: variable for key, variable in shared(document.unset).items() if key not in lines}
    return replace(document, data=data, lines=shared(document.lines) | lines, unset=unset | own(document.unset))


def _replaced_llm_keys(data: Any, block: Any) -> list[Key]:
    """What describes the top-level model would be wrong for an agent's own."""
    provider, providers = _get(block, ("llm", "provider")), ("anthropic", "bedrock", "openai", "ollama")
    elsewhere = provider is not None and provider != _get(data, ("llm", "provider"))
    keys: list[Key] = [("llm", "base_url"), ("llm", "api_key")] if elsewhere else []
    if elsewhere or _get(block, ("llm", "model")):
        keys += [("llm", option) for option in ("model", "price", "context_window")]
    if _get(block, ("llm", "model")):
        keys += [("llm", each, option) for each in providers for option in ("model", "price", "context_window")]
    return keys


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return under if over is None and isinstance(under, dict) else over
    return under | {key: _merged(under.get(key), value) for key, value in over.items()}


def _nested(key: Key, value: Any) -> Any:
    return {key[0]: _nested(key[1:], value)} if key else value


def _get(data: Any, key: Key) -> Any:
    for name in key:
        data = data.get(name) if isinstance(data, dict) else None
    return data


def _pop(data: Any, key: Key) -> Any:
    parent = _get(data, key[:-1])
    return parent.pop(key[-1], None) if isinstance(parent, dict) else None
