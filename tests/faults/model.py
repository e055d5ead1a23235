"""A scripted model behind Anthropic's wire format. It follows the plan's steps, unless it is dealt a fault."""

import re

from aiohttp import web
from msgspec.structs import replace

from faults import wire
from faults.plan import Dice
from midwatch.testing import call
from midwatch.testing.server import Cut, HttpError, ModelServer

NAME = "scripted-model"
FAULTS = (
    *("400", "429", "500", "529", "hang", "dropped connection", "cut stream", "foreign event", *wire.RUBBISH),
    *("empty reply", "unknown tool", "broken arguments", "control characters"),
)
_ASKED = re.compile(r"Please do (m\d+n\d+)")


class Model(ModelServer):
    def __init__(self, plan, record):
        super().__init__(self._say, record=False)
        self._plan, self._dice, self._fault = plan, Dice(plan, "model", FAULTS, record.struck), None
        self.refusals = record.mishaps

    async def _serve(self, format, request):
        body = await request.json()
        message, made, _ = _progress(body)
        match fault := self._dice.roll(message, len(made)):
            case "hang":
                return await wire.hang(request, 60)
            case "dropped connection":
                return wire.drop(request)
            case "foreign event":
                event = b'event: content_block_delta\ndata: {"type": "content_block_delta", "delta": 7}\n\n'
                return web.Response(body=event, content_type=format.content_type)
            case _ if fault in wire.RUBBISH:
                return wire.rubbish(fault, format.content_type)
        self._fault = fault  # the body has been read, so nothing else runs before `_say`
        return await super()._serve(format, request)

    def _say(self, body):
        said = self._planned(*_progress(body)) if body.get("tools") else ['{"lessons": []}']
        match self._fault:
            case "400" | "429" | "500" | "529":
                return HttpError(int(self._fault))
            case "cut stream":
                return Cut(said)
            case "empty reply":
                return []
            case "unknown tool":
                return call("ledger__no\0such", change="\0")
            case "broken arguments":
                return replace(call("ledger__apply"), malformed='{"change": "m')
            case "control characters":
                return [f"{said[0]} \0\x1b\x7f\uffff", *said[1:]]
        return said

    def _planned(self, message, made, uncertain):
        steps = self._plan.steps(message)
        todo = next((step for step in steps if step[0] not in made), [])
        if not todo:  # a model that tries again must get nowhere
            todo = [it for it in uncertain if made.count(it) == 1]
        calls = [call(tool, change=change) for tool, change in todo]
        return [f"Working on {message}, call {len(made) + 1}." if calls else f"Finished {message}.", *calls]


def _progress(body):
    """The newest message of the person's, the calls made since, and those said to be uncertain."""
    message, made, uncertain = None, {}, []
    for block in (block for each in body["messages"] for block in each["content"]):
        if block["type"] == "tool_use":
            made[block["id"]] = block["name"], block["input"].get("change")
        elif block["type"] == "tool_result" and "It is uncertain" in str(block["content"]):
            uncertain.append(made.get(block["tool_use_id"]))
        elif asked := _ASKED.match(block.get("text", "")):
            message, made = asked[1], {}
    return message, list(made.values()), uncertain
