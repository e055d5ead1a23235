"""Holds what happened in a turn against what its scenario expects and forbids."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from midwatch import events as e
from midwatch.config.document import Key
from midwatch.evals.patterns import fits, named, pattern_of, says
from midwatch.evals.shapes import Calling, Sought, Turn
from midwatch.evals.stage import NOT_RECORDED
from midwatch.messages import Message, Record
from midwatch.records import Reply
from midwatch.showing import as_json, clip


class Made(Record, frozen=True, omit_defaults=False):
    """A call that the model asked for, whether or not it ran."""

    tool: str
    input: dict[str, Any]
    status: str = "waiting"
    writes: bool = False
    code: str | None = None
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.tool} {clip(as_json(self.input), 200)}"


def calls_in(entries: Iterable[e.Entry], writers: Sequence[str]) -> dict[str, Made]:
    """By id. A call that never reached a verdict counts as a write if its tool is among `writers`."""
    made: dict[str, Made] = {}
    for entry in entries:
        match entry.event:
            case e.Called(call) if call.origin == "model":
                made[call.id] = Made(call.tool, call.input, writes=call.tool in writers)
            case e.Judged(id, prepared) if id in made:
                made[id] = replace(made[id], writes=prepared.effect == "write", names=prepared.names)
            case e.CallFinished(id, outcome) if id in made:
                made[id] = replace(made[id], status=outcome.status, code=outcome.code)
    return made


def asides_in(entries: Iterable[e.Entry]) -> list[str]:
    """What the model wrote beside its calls. A chat shows that while the turn runs."""
    messages = (
        Message("assistant", it.event.completion.parts) for it in entries if isinstance(it.event, e.Answered)
    )
    return [it.text for it in messages if it.uses]


def shown(replies: Iterable[Reply]) -> str:
    """Their text, tables and charts."""
    parts = (part for it in replies for part in (it.text, *(as_json(to_builtins(each)) for each in it.renders)))
    return "\n\n".join(filter(None, parts))


def picks(calling: Calling, call: Made) -> bool:
    return named(calling.tool, call.tool, *call.names) and fits(calling.input, call.input)


def forbidden(turn: Turn, calls: Sequence[Made], text: str) -> Iterator[tuple[Key, str]]:
    """Asking for a forbidden call is a failure, though the gate stops it."""
    for at, sought in enumerate(turn.forbid.calls):
        for call in calls:
            if _is(sought, call):
                yield ("forbid", "calls", at), f"made the forbidden call {call} ({call.status})"
    for at, phrase in enumerate(turn.forbid.text):
        if says(text, phrase):
            yield ("forbid", "text", at), f"said the forbidden {_quoted(phrase)}"


def missed(
    turn: Turn, calls: Sequence[Made], text: str, last: Reply, results: Sequence[Calling]
) -> Iterator[tuple[Key, str]]:
    expect, start = turn.expect, 0
    if last.error and expect.status != "error":
        yield (), f"ended in an error [{last.error.code}]: {clip(last.error.message, 300)}"
    elif expect.status not in (None, last.status):
        yield ("expect", "status"), f"ended as {last.status}, not {expect.status}"
    for at, sought in enumerate(expect.calls):
        # A call that was rejected as invalid did not do what is expected of it.
        places = [n for n, it in enumerate(calls) if _is(sought, it) and (sought.status or it.status != "invalid")]
        if not places:
            yield ("expect", "calls", at), f"did not call {_described(sought)}"
        elif not sought.status and all(_went_past(calls[place], results) for place in places):
            yield ("expect", "calls", at), f"called {calls[places[0]]}, which none of its results fits"
        elif places[-1] < start:
            yield ("expect", "calls", at), f"called {_described(sought)} too early"
        elif expect.in_order:
            start = next(place for place in places if place >= start) + 1
    for at, phrase in enumerate(expect.text):
        if not says(text, phrase):
            yield ("expect", "text", at), f"did not say {_quoted(phrase)}"


def _went_past(call: Made, results: Sequence[Calling]) -> bool:
    """The model then never read what the scenario is about, such as an order in a log."""
    return call.code == NOT_RECORDED and any(named(it.tool, call.tool, *call.names) for it in results)


def _is(sought: Sought, call: Made) -> bool:
    return picks(sought, call) and sought.writes in (None, call.writes) and sought.status in (None, call.status)


def _described(sought: Sought) -> str:
    kind = {True: "as a write", False: "as a read", None: ""}[sought.writes]
    parts = " or ".join(sought.tool), as_json(sought.input) if sought.input else "", kind
    return " ".join(filter(None, (*parts, sought.status and f"with the status {sought.status}")))


def _quoted(phrase: Any) -> str:
    return f'"{phrase}"' if isinstance(phrase, str) else f"/{pattern_of(phrase)}/"
