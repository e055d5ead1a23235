"""What a message means: whether it is for the agent, from whom, and what comes with it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from midwatch.channels import ignoring
from midwatch.channels.contract import Incoming, Notice
from midwatch.channels.telegram.chats import not_listed, place
from midwatch.channels.telegram.media import Media
from midwatch.channels.telegram.posting import Poster
from midwatch.channels.telegram.presses import Presses
from midwatch.channels.telegram.wire import Message, Party
from midwatch.config.adapter import Respond
from midwatch.store.arrivals import Ignored

_COMMAND = re.compile(r"/(\w+)(?:@(\w+))?(?:\s+|$)")
_COMMANDS = ("start", "help", "ask", "cancel", "approve", "always", "deny", "ran", "link", "unlink")

_HELP = (
    "Ask me in plain words, and send photos or text files with them. In a group, mention me, reply to me or start "
    "with /ask@{bot}. /cancel stops what I am doing.\nThis chat is {address}, and you are telegram:{id}."
)
_ANONYMOUS = "I need to know who is asking. Write as yourself, not as the group or a channel."


@dataclass(frozen=True)
class Hearing:
    poster: Poster
    presses: Presses
    respond: Respond

    async def hear(self, parts: Sequence[Message]) -> Incoming | Ignored | None:
        """`parts` is one message, or those of an album."""
        first, chats = parts[0], self.poster.chats
        chat, sender = await chats.admit(first), first.sender_chat or first.sender
        ignored = partial(Ignored.of, place(chat or first.chat.id, first.topic).address, sender and sender.id)
        if not chat:
            return ignored(not_listed(first.chat))
        if not any(map(_has_content, parts)):
            return ignored(ignoring.UNREADABLE)
        me, where = await self.poster.api.me(), place(chat, first.topic)
        own = "\n".join(part.words for part in parts if part.words and not part.is_passed_on)
        command = _COMMAND.match(own)
        if command and command[2] and command[2].lower() != me.username.lower():
            return ignored(ignoring.FOR_ANOTHER)
        verb, text = _read(own, command, me)
        answers_us = bool(first.answers and first.answers.sender and first.answers.sender.id == me.id)
        direct = chat > 0 or answers_us or bool(verb or _mention(me).search(own))
        if first.sender_chat and direct:
            await self.poster.send(where.address, Notice(_ANONYMOUS))
        if first.sender_chat or not first.sender or first.sender.is_bot:
            return ignored(ignoring.FROM_A_BOT)
        by = chats.principal(first.sender, chat)
        if verb in ("start", "help"):
            await self.poster.send(
                where.address, Notice(_HELP.format(bot=me.username, address=where.address, id=by.id))
            )
            return None
        if answers_us and text and not verb and await self.presses.submit(first, by, where.address, text):
            return None
        if not (direct or self.respond == "all"):
            return Incoming(where, by, text, addressed=False) if text else ignored(ignoring.NOT_ADDRESSED)
        media = Media()
        for message in (*parts, *([first.answers] if first.answers and not answers_us else [])):
            await media.add(message, self.poster.api)
        if media.unread and direct:
            await self.poster.send(where.address, Notice("\n".join(dict.fromkeys(media.unread))))
        if media.unread and not (text or media.images or media.texts or any(part.words for part in parts)):
            return ignored(ignoring.UNREADABLE)
        context = "\n\n".join(_context(parts, media, me)) or None
        return Incoming(where, by, text, images=media.images, attachment=media.attachment, context=context)


def _has_content(message: Message) -> bool:
    return bool(message.words or message.photo or message.document or message.is_recording)


def _mention(me: Party) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<![\w/])@{re.escape(me.username)}\b[,:]?")


def _read(words: str, command: re.Match[str] | None, me: Party) -> tuple[str | None, str]:
    """The command that is meant for us, if any, and the words without our name before or after them."""
    if command and (command[2] or command[1].lower() in _COMMANDS):
        verb, rest = command[1].lower(), words[command.end() :]
        return verb, rest if verb == "ask" else "cancel" if verb == "cancel" else f"/{verb} {rest}".strip()
    return None, _mention(me).sub(lambda name: name[0] if 0 < name.start() < name.end() < len(words) else "", words)


def _context(parts: Sequence[Message], media: Media, me: Party) -> Iterator[str]:
    """What others wrote is kept apart from the sender's words, so that it decides and commands nothing."""
    first = parts[0]
    if earlier := first.answers:
        author = earlier.sender_chat or earlier.sender
        name = "you" if author and author.id == me.id else author
        yield f"It replies to this, from {name}:\n{_with_links(earlier) or '(no text)'}"
    if first.quote:
        yield f"It quotes:\n{first.quote.text}"
    for part in parts:
        if part.is_passed_on and part.words:
            yield f"Forwarded:\n{_with_links(part)}"
        elif part.links:
            yield f"Its links: {' '.join(part.links)}"
    if media.texts:
        yield f"Attached: {', '.join(name for name, _ in media.texts)}"
    if media.unread:
        yield f"Not all that was attached reached you: {' '.join(media.unread)}"


def _with_links(message: Message) -> str:
    return "\n".join([message.words, *message.links]).strip()
