"""Talking with the agent."""

from typing import Annotated

from fastapi import Form, Response

from midwatch.api.turns import Turn, key_for
from midwatch.console.section import Section
from midwatch.console.thread import Spanning, Thread
from midwatch.console.view import View, Viewing
from midwatch.records import new_id
from midwatch.store.overview import Overview

section = Section("/chat", "Chat", "chat", "chat", key="t")


@section.router.get("")
async def new_chat(view: Viewing) -> Response:
    own = await view.agent.intake.place(None, view.caller.principal)
    recent = await Overview(view.desk.store).newest(4, own.audience)
    return await _page(view, new_id(), None, recent=recent)


@section.router.get("/{name:path}")
async def chat(view: Viewing, name: str, span: Spanning) -> Response:
    if not (place := await view.find(view.caller.prefix + name)):
        return await _page(view, name, None, recent=[])
    if not view.owns(place):
        return view.redirect(view.url("/conversations", name))
    return await _page(view, name, await Thread.of(view, place, span))


@section.router.post("/{name:path}")
async def say(
    view: Viewing, name: str, message: Annotated[str, Form()] = "", key: Annotated[str, Form()] = ""
) -> Response:
    """Answers a script with the stream of `POST /chat`. The turn goes on if the page is closed."""
    view.caller.check_chats()
    by = view.caller.principal
    place = await view.agent.intake.place(view.caller.prefix + name, by)
    turn = await Turn.begin(view, place, by, message.replace("\r\n", "\n"), key_for(view, key))
    if "text/event-stream" in view.request.headers.get("accept", ""):
        return turn.as_stream()
    view.follow(turn.ticket)
    return view.redirect(view.url("/chat", name))


async def _page(view: View, name: str, thread: Thread | None, **more: object) -> Response:
    return await view.page("chat.html", name=name, thread=thread, key=new_id(), **more)
