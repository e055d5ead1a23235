"""Turns what a model said into events, repairing what providers would reject or people should not see."""

import json
import re
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from midwatch import events as e
from midwatch.config import Config
from midwatch.engine import routing
from midwatch.engine.state import State, Turn
from midwatch.messages import Completion, Message, Part, Text, Thinking, ToolUse
from midwatch.plumbing import bounds
from midwatch.records import Call, Failure, new_id
from midwatch.secrets import Redactor
from midwatch.tools.offers import CALL

MOST_CALLS = 500

_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_NOT_IN_A_NAME = re.compile(r"[^\w-]", re.ASCII)
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_MARKUP = re.compile(r"<(?:\w+:)?(?:tool_calls?|tool_use|function_calls|invoke name=|function=)|\[TOOL_CALLS\]")
_TAGGED_JSON = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)


def read(completion: Completion, state: State, turn: Turn, config: Config, early: Sequence[Call]) -> list[e.Event]:
    """`early` holds its first calls as `call_of` made them. Those that are still the same keep their ids."""
    transcript, redactor, settings = state.transcript, config.redactor, config.settings.routing
    assert transcript.prefix
    said = Message("assistant", completion.parts)
    if completion.stop == "refusal":
        return [e.Stopped(Failure("MODEL_REFUSED", "The model declined to answer. Rephrase the request."))]
    if completion.stop == "length" and (said.uses or not said.text.strip()):
        return [e.Faulted("cut_off")]
    if not said.uses:
        told_of = routing.defined(transcript) if routing.searches(transcript.prefix) else set()
        if recovered := _written_calls(said.text, told_of | {tool.name for tool in transcript.prefix.tools}):
            said = Message("assistant", (*(part for part in said.parts if isinstance(part, Thinking)), *recovered))
        elif _MARKUP.search(_CODE.sub("", said.text)):
            return [e.Faulted("cut_off" if completion.stop == "length" else "leaked")]
        elif not said.text.strip():
            return [e.Faulted("silent")]

    if len(said.uses) > MOST_CALLS:
        why = f"The model made {len(said.uses):,} calls in one reply, which may hold {MOST_CALLS}. Ask for less."
        return [e.Stopped(Failure("MODEL_TOO_MANY_CALLS", why))]
    parts = tuple(_acceptable(said.parts, transcript.use_ids, redactor))
    uses, single = Message("assistant", parts).uses, settings.mode == "single"
    if not uses and routing.needs_a_call(turn, settings):
        return routing.no_match()
    if uses and single and (spent := routing.spent_call(state, turn)):
        parts, uses = (
            (*(part for part in parts if isinstance(part, Text)), routing.instead_of_more(spent, uses)),
            [],
        )
    calls = _calls(uses, turn, routing.searches(transcript.prefix), single, redactor, early)
    return [e.Answered(replace(completion, parts=parts)), *calls]


def call_of(use: ToolUse, state: State, turn: Turn, redactor: Redactor, batch: str) -> Call | None:
    """One call of a reply that is not yet whole. None if it is unsound."""
    (clean,) = Message("assistant", tuple(_acceptable((use,), (), redactor))).uses
    match list(_calls([clean], turn, routing.searches(state.transcript.prefix), False, redactor, ())):
        case [e.Called(call)]:
            return replace(call, batch=batch)
    return None


def _calls(
    uses: list[ToolUse], turn: Turn, wrapped: bool, single: bool, redactor: Redactor, early: Sequence[Call]
) -> Iterator[e.Event]:
    batch = early[0].batch if early else new_id()
    for place, use in enumerate(uses):
        meant = routing.unwrapped(use, redactor) if wrapped and use.name == CALL.name else use
        use = meant or use
        same = place < len(early) and (early[place].tool, early[place].input) == (use.name, use.input)
        id = early[place].id if same else new_id()
        call = Call(id, use.name, use.input, turn.asker, batch, use_id=use.id, malformed=use.malformed)
        yield e.Called(call)
        if not meant or (single and place):
            yield e.CallFinished(call.id, routing.ONE_TOOL if meant else routing.BAD_WRAPPER)


def _acceptable(parts: tuple[Part, ...], taken: Collection[str], redactor: Redactor) -> Iterator[Part]:
    """With no blank text or secret, and with ids and names that every provider takes back."""
    ids: set[str] = set()
    for part in parts:
        match part:
            case Text(text) if text.strip():
                yield Text(redactor.text(text))
            case Thinking():
                yield part
            case ToolUse(id, name, input, malformed):
                id = id if _ID.fullmatch(id) and id not in taken and id not in ids else f"call_{new_id()}"
                ids.add(id)
                name = _NOT_IN_A_NAME.sub("_", name)[:64] or "unnamed"
                try:
                    input, malformed = redactor.data(input), redactor.data(malformed)
                except RecursionError:
                    input, malformed = {}, "(nested too deeply)"
                yield replace(part, id=id, name=name, input=input, malformed=malformed)


def _written_calls(text: str, tools: Collection[str]) -> list[ToolUse]:
    """The calls in a reply that writes them as JSON, as small models do. None unless all are sound."""
    pieces = [text] if text.lstrip().startswith(("{", "[")) else _TAGGED_JSON.findall(_CODE.sub("", text))
    try:
        values = [json.loads(piece) for piece in pieces]
    except (ValueError, RecursionError):
        return []
    uses = []
    for item in (item for value in values for item in (value if isinstance(value, list) else [value])):
        match item:
            case {"name": str(name), "arguments": dict(input)} | {
                "name": str(name),
                "parameters": dict(input),
            } if name in tools and not bounds.excess(input):
                uses.append(ToolUse("", name, input))
            case _:
                return []
    return uses
