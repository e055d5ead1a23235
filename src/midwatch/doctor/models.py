"""The checks of the model and its fallback."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import partial

from midwatch.config import Config
from midwatch.doctor.check import Check
from midwatch.doctor.rounds import Part
from midwatch.errors import MidwatchError
from midwatch.messages import Message, Request, Text
from midwatch.models.choice import bare_model, describe_model
from midwatch.models.endpoint import Endpoint
from midwatch.models.failures import is_outage
from midwatch.progress import ignore

_PROBE = Request("Answer in one word.", (), (Message("user", (Text("Say ok."),)),), cache=False)


async def examine(config: Config, part: Part) -> None:
    """The fallback is asked too: otherwise its first request comes in the middle of an outage."""
    first = describe_model(config)
    for name, endpoint in (("model", first), ("fallback", first.fallback)):
        if endpoint:
            loading = ", which may still be loading the model" * (endpoint.provider == "ollama")
            part.start(name, f"{endpoint}{loading}", partial(_probe, endpoint))


async def _probe(endpoint: Endpoint, part: Part) -> AsyncIterator[Check]:
    try:
        async with aclosing(await asyncio.to_thread(bare_model, endpoint)) as model:
            await model.complete(_PROBE, ignore)
    except MidwatchError as error:
        # A fallback that is down too is a problem of its own.
        yield Check.of(part.name, "warning" if endpoint.fallback and is_outage(error) else "problem", error)
        return
    yield Check(part.name, "ok", f"{endpoint} answers")
    fix = f"Set `{endpoint.key}.price: {{input: 3, output: 15}}` to its dollars for a million tokens."
    for unpriced in model.unpriced:
        cause = f"{unpriced} has no known price, so no spend limit holds it."
        yield Check("price", "warning", cause, fix, "MODEL_UNPRICED")
