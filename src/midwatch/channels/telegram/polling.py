"""Reads updates. Asking for the next ones is what lets Telegram forget the last, so they are stored first."""

import asyncio
import logging
from contextlib import suppress
from typing import Any

from midwatch.channels.reception import Reception
from midwatch.channels.telegram.api import Api
from midwatch.errors import MidwatchError, Unavailable

logger = logging.getLogger(__name__)

HOLD = "\0poll telegram"
POLL_SECONDS = 25
STANDBY_SECONDS = 1
ALBUM_SECONDS = 0.7
"""The parts of an album come as messages of their own, and nothing marks the last."""
LONGEST_BACKOFF = 30
MOST_UPDATES = 100

Update = dict[str, Any]


async def poll(api: Api, reception: Reception) -> None:
    """Telegram serves one reader at a time, so of several replicas the others stand by."""
    holds = reception.agent.desk.store.holds
    while True:
        with suppress(Unavailable):  # the store's trouble, which is reported elsewhere
            async with holds.attempt(HOLD) as held:
                if held:
                    await _poll(api, reception)
            reception.channel.trouble = None
        await asyncio.sleep(STANDBY_SECONDS)


async def _poll(api: Api, reception: Reception) -> None:
    channel, offset, failures = reception.channel, None, 0
    while True:
        # A poll that does not wait shows at once that trouble is over. But a rival shows only in one that does.
        probing = channel.trouble and channel.trouble.code != "TELEGRAM_CONFLICT"
        try:
            bot = (await api.me()).id
            updates = await _batch(api, offset, 0 if probing else POLL_SECONDS)
            await _store(updates, bot, reception)
        except MidwatchError as error:
            if not channel.trouble or channel.trouble.code != error.code:
                logger.warning("%s", error)
            channel.trouble, failures = error, failures + 1
            asked = error.seconds if isinstance(error, Unavailable) else 0
            await asyncio.sleep(asked or min(2 ** min(failures, 8) / 4, LONGEST_BACKOFF))
            continue
        if channel.trouble:
            logger.info("Telegram is heard again.")
        channel.trouble, failures = None, 0
        # After a quiet week Telegram numbers updates afresh, so an offset is not kept past its use.
        offset = updates[-1]["update_id"] + 1 if updates else None
        if not updates:
            await asyncio.sleep(0.1)  # a proxy may answer without waiting


async def _batch(api: Api, offset: int | None, seconds: int) -> list[Update]:
    """Its albums are whole."""
    held: dict[int, Update] = {}
    while True:
        kinds = ["message", "callback_query", "message_reaction"]
        updates = await api.call("getUpdates", offset=offset, timeout=seconds, allowed_updates=kinds)
        fresh = {update["update_id"]: update for update in updates if update["update_id"] not in held}
        held |= fresh
        batch = list(held.values())
        if len(batch) >= MOST_UPDATES:
            album = _album(batch[-1])
            cut = next((at for at, update in enumerate(batch) if album and _album(update) == album), None)
            return batch[: cut or None]
        if not any(map(_album, fresh.values())):
            return batch
        seconds = 0
        await asyncio.sleep(ALBUM_SECONDS)


def _album(update: Update) -> tuple[int, str] | None:
    message = update.get("message", {})
    return (message["chat"]["id"], message["media_group_id"]) if "media_group_id" in message else None


async def _store(updates: list[Update], bot: int, reception: Reception) -> None:
    """Each bot counts a chat's messages for itself, so a key names the bot."""
    together: dict[object, list[Update]] = {}
    for update in updates:
        together.setdefault(_album(update) or update["update_id"], []).append(update)
    for first, *rest in together.values():
        if press := first.get("callback_query"):
            lane = f"presses of {press['from']['id']}"
            await reception.arrive(f"{bot}:press:{press['id']}", lane, first["update_id"], {"press": press})
        elif reaction := first.get("message_reaction"):
            key = f"{bot}:reaction:{reaction.get('date')}:{first['update_id']}"
            lane = f"reactions in {reaction['chat']['id']}"
            await reception.arrive(key, lane, first["update_id"], {"reaction": {**reaction, "key": key}})
        elif message := first.get("message"):
            chat, number = message["chat"]["id"], message["message_id"]
            payload = {"messages": [update["message"] for update in (first, *rest)]}
            await reception.arrive(f"{bot}:{chat}:{number}", str(chat), number, payload)
