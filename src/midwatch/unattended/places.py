"""Where the results and the cards of a turn that nobody started go."""

import logging
from datetime import UTC, datetime

from midwatch.channels.contract import Place
from midwatch.channels.station import Station
from midwatch.records import Conversation
from midwatch.runner.runner import Handler
from midwatch.showing import clip

logger = logging.getLogger(__name__)

CHATS = ("slack", "telegram")
KEPT = "kept"
"""The address of results that have no chat to go to."""


def is_served_elsewhere(station: Station, platform: str | None) -> bool:
    """Whether the agent has this platform, and `--adapter` leaves it to another process."""
    configured = {kind.partition("_")[0] for kind in station.agent.desk.config.settings.adapter.kinds}
    return platform in configured and platform not in station.receptions


def stamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y%m%dT%H%M%SZ")


def conversation(station: Station, id: str, place: Place | None, audience: str) -> Conversation:
    """With no `place` it is `audience`'s, its results are kept, and its cards go to `human.channel`."""
    desk = station.agent.desk
    if place:
        return Conversation(id, desk.store.agent, place.audience, place.address)
    team = desk.config.settings.human.channel
    return Conversation(id, desk.store.agent, audience, team or KEPT, cards_only=bool(team))


def keeper(station: Station) -> Handler:
    """Delivers to the log. The whole of each reply stays in its conversation."""
    journal = station.agent.desk.store.journal

    async def keep(id: str) -> None:
        for letter in await journal.undelivered(id):
            reply = letter.reply
            if reply.text:
                level = logging.WARNING if reply.error else logging.INFO
                logger.log(level, "%s (`midwatch logs show %s`)", clip(reply.text, 300), id)
            for each in reply.pending:
                logger.warning("%s waits in %s: `midwatch approvals show %s`", each.tool, id, each.id)
            await journal.delivered(letter)

    return keep
