"""How a request reaches its tool where the model is not given them all, and what `routing` forbids."""

import json
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from midwatch import events as e
from midwatch.config.search import Routing
from midwatch.engine import prompt
from midwatch.engine.state import OpenCall, State, Turn
from midwatch.engine.transcript import Transcript
from midwatch.messages import Completion, Message, Request, Text, ToolUse
from midwatch.plumbing import bounds
from midwatch.records import Failure, Outcome
from midwatch.secrets import Redactor
from midwatch.tools import offers
from midwatch.tools.offers import CALL, SEARCH, Offer

MOST_REPHRASED_CHARS = 2000
ONE_TOOL = Outcome("invalid", "It did not run: one tool is called for each message.", "ROUTING_ONE_TOOL")
BAD_WRAPPER = Outcome(
    "invalid",
    f'{CALL.name} takes {{"name": a tool\'s name, "input": an object}}, and no other key. Nothing ran.',
    "TOOL_BAD_INPUT",
)
_NO_MATCH = Failure(
    "ROUTING_NO_MATCH",
    "No tool matched the request, and routing.small_talk is false. Rephrase it, give the right tool a hint, "
    "or turn small talk on.",
)


def searches(prefix: e.Prefix | None) -> bool:
    return bool(prefix and prefix.tools and prefix.tools[-1].name == SEARCH.name)


def hints(found: Sequence[Offer], transcript: Transcript, most_tools: int) -> list[Text]:
    """For the newest message. Once a conversation has `most_tools` definitions, only the best match gets one."""
    assert transcript.prefix
    prefix, known = transcript.prefix, set(_notes(transcript))
    known |= {offer.guide for offer in found if offer.guide in prefix.instructions}
    if not searches(prefix):
        said = list(offers.paragraphs([Offer(None, offer.guide) for offer in found], known))
    elif not found:
        said = [f"No tool matched the next message. If it needs one, use {SEARCH.name}, in English."]
    else:
        new = [offer for offer in found if offer.spec not in prefix.tools]
        left = max(most_tools - len(prefix.tools), len(new)) - len(defined(transcript))
        said = list(offers.paragraphs(new, known, max(left, 1)))
    return [prompt.note(each) for each in said]


def defined(transcript: Transcript) -> set[str]:
    """The tools that the model was told of in its messages."""
    return {found[1] for note in _notes(transcript) if (found := offers.DEFINED.match(note))}


def carried(transcript: Transcript) -> list[str]:
    """The tools that a follow-up such as "the second one" may mean: the last called, and the last best match."""
    recent = transcript.messages[max(transcript.turn_starts, default=0) :]
    called = [use.name for message in recent for use in message.uses]
    return [*called[-1:], *(tool.name for tool in (transcript.prefix.tools[:1] if transcript.prefix else ()))]


def rephrasing(text: str) -> Request:
    message = Message("user", (Text(text[:MOST_REPHRASED_CHARS]),))
    return Request(prompt.wording("rephrase"), (), (message,), cache=False)


def rephrased(completion: Completion) -> str:
    text = Message("assistant", completion.parts).text.strip()
    return "" if text.strip("*`.") == "NONE" else text


def unwrapped(use: ToolUse, redactor: Redactor) -> ToolUse | None:
    """The call that a use of `tools__call` stands for, so that the gate judges the real tool."""
    name, input = use.input.get("name"), use.input.get("input") or {}
    if not isinstance(name, str) or use.input.keys() - {"name", "input"}:
        return None
    try:
        value = redactor.data(json.loads(input)) if isinstance(input, str) else input  # small models quote it
    except (ValueError, RecursionError):
        return None
    sound = isinstance(value, dict) and not bounds.excess(value)
    return replace(use, name=name[:200], input=value) if sound else None


def needs_a_call(turn: Turn, routing: Routing) -> bool:
    """Whether an answer without one would be small talk, which is off."""
    return not routing.small_talk and bool(turn.said) and not turn.batch and turn.asker.kind in ("person", "key")


def no_match() -> list[e.Event]:
    """The history gets an answer too, or the model would take the request up with the next."""
    return [e.Answered(Completion((Text("I have no tool for that."),))), e.Stopped(_NO_MATCH)]


def spent_call(state: State, turn: Turn) -> OpenCall | None:
    """The turn's one call, unless that was refused for its input and so may be corrected."""
    return next((open for open in _ended(state, turn) if open.outcome and open.outcome.status != "invalid"), None)


def instead_of_more(spent: OpenCall, uses: Sequence[ToolUse]) -> Text:
    assert spent.outcome
    wanted = ", ".join(dict.fromkeys(use.name for use in uses))
    return Text(
        f"{spent.outcome.text}\n\nOne tool is called for each message, so {wanted} was not. Ask for it next."
    )


def untold(lines: Sequence[str], transcript: Transcript) -> list[Text]:
    """As notes, those that the model does not have yet."""
    known = set(_notes(transcript))
    return [prompt.note(line) for line in dict.fromkeys(lines) if line not in known]


def served(state: State, turn: Turn) -> Iterator[tuple[str, str]]:
    """Each tool that has just worked, with the request that the model called it for."""
    messages, starts = state.transcript.messages, state.transcript.turn_starts
    for open in _ended(state, turn):
        if open.outcome and open.outcome.status == "ok" and open.call.tool != SEARCH.name:
            # After an approval, the latest message need not be the one that asked.
            places = (
                at
                for at in reversed(range(len(messages)))
                if any(use.id == open.call.use_id for use in messages[at].uses)
            )
            if turns := bisect_right(starts, next(places, -1)):
                request = messages[starts[turns - 1]].parts[-1]
                if isinstance(request, Text) and not request.text.startswith(prompt.MARK):
                    yield open.call.tool, request.text


def _ended(state: State, turn: Turn) -> Iterator[OpenCall]:
    ended = (item for item in state.unreported if isinstance(item, OpenCall))
    return (open for open in ended if open.batch == turn.batch and open.call.origin == "model")


def _notes(transcript: Transcript) -> Iterator[str]:
    for message in transcript.messages[::2]:
        for part in message.parts:
            if isinstance(part, Text) and part.text.startswith(prompt.MARK):
                yield part.text.removeprefix(prompt.MARK)
