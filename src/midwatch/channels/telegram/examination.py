"""What `doctor` learns from Telegram."""

from collections.abc import AsyncIterator, Iterator

import msgspec

from midwatch.channels.telegram.api import Api, Refused, webhook_is_set
from midwatch.channels.telegram.chats import Chats, is_account
from midwatch.channels.telegram.wire import Party
from midwatch.config.adapter import Respond
from midwatch.errors import MidwatchError

Finding = str | MidwatchError

_PRIVACY_FIX = "Make it an admin there, or turn /setprivacy off at @BotFather and add it to the group again."


async def examine(api: Api, chats: Chats, respond: Respond) -> AsyncIterator[Finding]:
    try:
        me = await api.me()
        yield f"Telegram accepts the token of @{me.username}."
        if (await api.call("getWebhookInfo")).get("url"):
            yield webhook_is_set()
        for chat in chats.allowed:
            for finding in await _chat(api, chats, chat, respond):
                yield finding
    except MidwatchError as error:
        yield error
    for problem in _settings(chats):
        yield problem


async def _chat(api: Api, chats: Chats, id: int, respond: Respond) -> list[Finding]:
    me = await api.me()
    fix = f"Open @{me.username} from that account and press Start." if id > 0 else f"Add @{me.username} to it."
    try:
        member = None if id > 0 else await chats.member(id, me.id)
        chat = msgspec.convert(await api.call("getChat", chat_id=chats.current(id)), Party)
    except Refused as refusal:
        return [MidwatchError("TELEGRAM_CHAT_UNREACHABLE", f"Chat {id}: {refusal.cause}", f"Check the id. {fix}")]
    name = f'"{chat}" ({id})'
    if member and not (member.is_present and member.can_send_messages):
        cause = f"The bot may not write in {name}."
        return [MidwatchError("TELEGRAM_CHAT_UNREACHABLE", cause, "Lift its limits." if member.is_present else fix)]
    findings: list[Finding] = [f"Telegram chat {name} is served."]
    if chat.id != id and chat.id in chats.allowed:
        cause = f"{name} has become {chat.id}, and adapter.telegram.allowed_chat_ids lists both."
        findings.append(MidwatchError("TELEGRAM_CHAT_MOVED", cause, f"Keep {id}, which its history is under."))
    if member and not (me.can_read_all_group_messages or member.status == "administrator"):
        hears = f"In {name} privacy mode lets the bot hear only /ask@{me.username} and replies to it"
        if respond == "all":
            findings.append(MidwatchError("TELEGRAM_PRIVACY_MODE", f"{hears}, but `respond` is all.", _PRIVACY_FIX))
        else:
            findings.append(f"{hears}, and no mentions. {_PRIVACY_FIX}")
    return findings


def _settings(chats: Chats) -> Iterator[MidwatchError]:
    if not chats.allowed:
        yield serves_nobody()
    elif undecided := [str(chat) for chat in chats.allowed if not _can_decide(chats, chat)]:
        cause = f"Nobody can approve a call in the Telegram chat {' or '.join(undecided)}."
        fix = "Add someone who is there to human.approvers, as telegram:ID. The bot answers /start with that id."
        yield MidwatchError("NO_APPROVERS", cause, fix)
    for name in chats.approvers:
        if not is_account(name):
            cause = f'"{name}" is named as an approver, but only the number of a Telegram account can be.'
            yield MidwatchError("TELEGRAM_BAD_APPROVER", cause, "Have them send the bot /start, which tells it.")


def _can_decide(chats: Chats, chat: int) -> bool:
    """A private chat whose person is left out of the approvers is meant to be one for asking only."""
    return any(map(is_account, chats.approvers)) or (chat > 0 and not chats.approvers)


def serves_nobody() -> MidwatchError:
    cause = "adapter.telegram.allowed_chat_ids is empty, so nobody is served."
    fix = "Write to the bot while `midwatch run` is running: the log names the id to add."
    return MidwatchError("TELEGRAM_NO_CHATS", cause, fix)
