"""Turns a stored conversation into a scenario that expects what happened."""

import asyncio
import io
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString

from midwatch import events as e
from midwatch.desk import Desk
from midwatch.errors import MidwatchError
from midwatch.evals.patterns import fits
from midwatch.evals.stage import CONTAINED
from midwatch.explain.turns import Sorter
from midwatch.messages import ToolSpec
from midwatch.records import OPERATOR, Call, Outcome, when
from midwatch.showing import clip
from midwatch.store import Store
from midwatch.tools import running
from midwatch.tools.toolbox import Toolbox

MOST_RESULT_BYTES = 2**20
"""Of a larger result, the digest that the model saw is kept."""

HEAD = """\
# Recorded by `midwatch eval record`. It expects the calls that were made, with their exact inputs.
# Keep those that matter, loosen inputs with {matches: REGEX}, and add `expect.text` and `forbid`.
"""

Data = dict[str, Any]


@dataclass
class _Call:
    call: Call
    turn: Data
    judged: e.Judged | None = None
    outcome: Outcome | None = None
    decision: str | None = None

    @property
    def picked(self) -> Data:
        return _given(tool=self.call.tool, input=self.call.input)


@dataclass
class _Story:
    turns: list[Data] = field(default_factory=list)
    calls: dict[str, _Call] = field(default_factory=dict)
    specs: dict[str, ToolSpec] = field(default_factory=dict)
    _sorter: Sorter = field(default_factory=Sorter)
    """A turn that waited goes on after later ones."""
    _by_key: dict[str, Data] = field(default_factory=dict)
    _next: Data = field(default_factory=dict)
    """What leads up to the next turn: an alert's post and its evidence."""

    def apply(self, entry: e.Entry) -> None:
        owner = self._sorter.take(entry)
        match entry.event:
            case e.Heard(_, e.Voted(wait=id, approve=False, reason=reason)) if reason and id in self.calls:
                self.calls[id].turn["reason"] = reason
            case e.TurnStarted(key) if owner:
                self._start(key, owner.input)
            case e.EpochStarted(prefix):
                self.specs |= {spec.name: spec for spec in prefix.tools}
            case e.Called(call) if call.origin == "evidence":
                self.calls[call.id] = _Call(call, self._next)
            case e.Called(call) if call.origin == "model" and not call.parent and self.turns:
                self.calls[call.id] = _Call(call, self._by_key.get(owner.key if owner else "", self.turns[-1]))
            case e.Renewed(call) if call.parent in self.calls:
                self.calls[call.id] = _Call(call, self.calls.pop(call.parent).turn)
            case e.Judged(id) as judged if id in self.calls:
                self.calls[id].judged = judged
            case e.WaitClosed(id, "approval" | "proposal", decision) if id in self.calls:
                self.calls[id].decision = decision
            case e.CallFinished(id, outcome) if id in self.calls:
                self.calls[id].outcome = outcome

    def _start(self, key: str, input: e.Input) -> None:
        match input:
            case e.Announced(text):
                self._next["alert"] = "\n\n".join(filter(None, (self._next.get("alert"), text)))
            case e.Said(by, text):
                turn, self._next = self._next, {}
                if by.kind != "alert":
                    posted = turn.pop("alert", None)
                    around = "\n\n".join(filter(None, (posted, input.context)))
                    turn |= _given(by=by.platform != OPERATOR and (by.person or str(by)), context=around)
                turn |= _given(say=text, attachment=input.attachment)
                self.turns.append(turn)
                self._by_key[key] = turn


async def record(desk: Desk, project: Toolbox, id: str) -> str:
    """The text of a scenario file."""
    story, entries = _Story(), await desk.store.journal.read((await desk.conversation(id)).id)
    for entry in entries:
        story.apply(entry)
    if not story.turns:
        cause = f'Nothing was said to the model in "{id}".'
        raise MidwatchError("NOTHING_TO_RECORD", cause, "Pick a conversation from `midwatch logs list`.")
    # The contained skills work on a run's own handles and files, and a search for tools is the engine's.
    live = tuple(f"{name}__" for name in (*CONTAINED, "tools"))
    calls = [
        it
        for it in story.calls.values()
        if it.judged and not it.call.tool.startswith(live) and any(it.turn is turn for turn in story.turns)
        if it.call.tool not in project.tools or project.tools[it.call.tool].source not in CONTAINED
    ]
    tools = {it.call.tool: _declaration(it, story.specs, project) for it in reversed(calls)}
    results = [await _result(it, tools[it.call.tool], desk.store, id) for it in calls if _ran(it)]
    for at, result in enumerate(results):  # or it would answer the later call too
        later = (it for it in results[at + 1 :] if it["tool"] == result["tool"])
        result |= _given(once=any(fits(result.get("input", {}), it.get("input", {})) for it in later))
    opening = clip(story.turns[0].get("alert") or story.turns[0]["say"], 80)
    data = _given(
        description=f"{opening} ({id}, {when(entries[0].at)})",
        turns=[turn | _checks([it for it in calls if it.turn is turn]) for turn in story.turns],
        results=results,
        tools=dict(sorted(tools.items())),
    )
    return HEAD + await asyncio.to_thread(lambda: _dumped(desk.config.redactor.data(data)))


def _ran(call: _Call) -> bool:
    return bool(call.outcome and call.outcome.status in ("ok", "failed", "unknown", "uncertain"))


def _checks(calls: list[_Call]) -> Data:
    def those(decision: str) -> list[Data]:
        return [it.picked for it in calls if it.decision == decision]

    evidence = [it.picked for it in calls if it.call.origin == "evidence"]
    made = [it.picked for it in calls if it.call.origin == "model" and it.decision != "denied"]
    expected = [it for at, it in enumerate(made) if it not in made[:at]]
    return _given(
        evidence=evidence,
        approve=those("approved"),
        deny=those("denied"),
        expect={"calls": expected} if expected else {"status": "completed"},
    )


def _declaration(call: _Call, specs: dict[str, ToolSpec], project: Toolbox) -> Data:
    """For wherever the project lacks the tool: an MCP server's, or a skill's that has no cluster there."""
    assert call.judged
    name, effect = call.call.tool, call.judged.prepared.effect
    own = project.shared.by_any_name.get(name)
    spec = specs.get(name) or (own.spec if own else ToolSpec(name, name, {}))
    level = own.level if own else call.judged.verdict.before_rules
    read_only = own.read_only if own else None if effect == "undeclared" else effect == "read"
    declared = _given(description=spec.description or name, level=level != "auto" and level)
    return declared | ({} if read_only is None else {"read_only": read_only}) | _given(input_schema=spec.schema)


async def _result(call: _Call, tool: Data, store: Store, conversation: str) -> Data:
    assert call.judged and call.outcome
    prepared, level, text = call.judged.prepared, call.judged.verdict.before_rules, call.outcome.text
    if handle := call.outcome.handle:
        whole = bytearray()
        async for chunk in store.results.chunks(conversation, handle):
            if len(whole := whole + chunk) > MOST_RESULT_BYTES:
                break
        text = whole.decode(errors="replace") if 0 < len(whole) <= MOST_RESULT_BYTES else text
    value = text if handle or call.outcome.status != "ok" else running.parse(text)
    return (
        call.picked
        | _given(
            level=level != tool.get("level", "auto") and level,
            read_only=prepared.effect == "read" and not tool.get("read_only"),
            target=prepared.target,
            failed=call.outcome.status != "ok",
        )
        | {"result": value if isinstance(value, dict | list) else text}
    )


def _given(**values: Any) -> Data:
    return {name: value for name, value in values.items() if value}


def _dumped(data: Data) -> str:
    def readable(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: readable(it) for key, it in value.items()}
        if isinstance(value, list):
            return list(map(readable, value))
        plain = isinstance(value, str) and "\n" in value and value.replace("\n", "").isprintable()
        return LiteralScalarString(value) if plain and not value[0].isspace() else value

    yaml, out = YAML(), io.StringIO()
    yaml.width = 2**30
    yaml.indent(sequence=4, offset=2)
    yaml.dump(readable(data), out)
    return out.getvalue()
