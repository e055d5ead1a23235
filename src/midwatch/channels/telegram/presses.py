"""Buttons, and the prompts that stand in for forms."""

from dataclasses import dataclass

from telegram.constants import CallbackQueryLimit

from midwatch.channels.contract import Form, Notice
from midwatch.channels.reception import Reception
from midwatch.channels.telegram.api import Refused
from midwatch.channels.telegram.chats import place
from midwatch.channels.telegram.drawing import fit
from midwatch.channels.telegram.posting import Poster
from midwatch.channels.telegram.wire import Message, Press
from midwatch.records import Principal

_GLANCE = 20
"""A longer answer stays on the screen until it is dismissed."""


@dataclass(frozen=True)
class Presses:
    """A prompt is known by its stored reference, and never by its words: the model could write those too."""

    poster: Poster
    reception: Reception

    async def press(self, press: Press) -> None:
        chats, card = self.poster.chats, press.message
        if not (card and (chat := await chats.admit(card))) or press.sender.is_bot:
            await self._answer(press, "This chat is not served.")
            return
        address, by = place(chat, card.topic).address, chats.principal(press.sender, chat)
        answer = await self.reception.press(by, address, press.data, card=f"{card.chat.id}:{card.message_id}")
        if isinstance(answer, Form):
            await self._answer(press, await self._ask(press, address, answer))
        elif not await self._answer(press, answer):
            await self.poster.send(address, Notice(answer, (by.id,)))

    async def submit(self, message: Message, by: Principal, address: str, typed: str) -> bool:
        """Whether it was the reply to a prompt."""
        if not message.answers:
            return False
        ref = f"{message.chat.id}:{message.answers.message_id}"
        if action := (await self.reception.agent.desk.store.posts.of(await self._key(ref))).get("action"):
            await self.poster.send(address, Notice(str(await self.reception.press(by, address, action, typed))))
        return bool(action)

    async def _ask(self, press: Press, address: str, form: Form) -> str:
        try:
            ref = await self.poster.ask(address, form, press.sender)
        except Refused as refusal:
            return str(refusal)
        await self.reception.agent.desk.store.posts.add(await self._key(ref), "action", form.action)
        return "Reply below."

    async def _answer(self, press: Press, text: str) -> bool:
        """False if it is too late, as for a press made while midwatch was down."""
        shown = fit(text, CallbackQueryLimit.ANSWER_CALLBACK_QUERY_TEXT_LENGTH)
        try:
            await self.poster.api.call(
                "answerCallbackQuery", callback_query_id=press.id, text=shown, show_alert=len(text) > _GLANCE
            )
        except Refused:
            return False
        return True

    async def _key(self, ref: str) -> str:
        return f"telegram:prompt:{(await self.poster.api.me()).id}:{ref}"
