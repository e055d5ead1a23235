"""The checks of an agent's chat channels."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from functools import partial

from midwatch.channels.contract import Channel
from midwatch.config import Config
from midwatch.doctor.check import Check
from midwatch.doctor.rounds import Part
from midwatch.host import build_channels


async def examine(config: Config, part: Part) -> AsyncIterator[Check]:
    channels = await asyncio.to_thread(build_channels, config)
    for channel in channels:
        part.start(channel.platform, f"{channel.platform.title()}'s API", partial(_findings, channel))
    for check in _addresses(config, {channel.platform for channel in channels}):
        yield check


async def _findings(channel: Channel, part: Part) -> AsyncIterator[Check]:
    async with aclosing(channel):
        async for found in channel.examine():
            yield Check(part.name, "ok", found) if isinstance(found, str) else Check.of(part.name, "problem", found)


def _addresses(config: Config, served: set[str]) -> Iterator[Check]:
    settings = config.settings
    for key, address in (
        ("human.channel", settings.human.channel),
        ("heartbeat.channel", settings.heartbeat.channel),
    ):
        if address and (platform := address.partition(":")[0]) not in served:
            cause = f"{key} is on {platform}, which this agent has no adapter for, so nothing would arrive there."
            yield Check(
                "channels", "problem", cause, f"Add adapter.{platform}, or change {key}.", "CHANNEL_NOT_SERVED"
            )
