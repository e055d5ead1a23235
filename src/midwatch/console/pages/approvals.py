"""What waits for a decision, and deciding it."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import Form, Query, Response

from midwatch import events as e
from midwatch.console.cards import MOST_CARDS, Card, is_full, open_cards
from midwatch.console.section import Section
from midwatch.console.view import View, Viewing
from midwatch.errors import MidwatchError
from midwatch.records import Ticket
from midwatch.store.overview import Overview

SHOWN = 20
LINGER_SECONDS = 0.5
"""How long an answer waits for the turn that goes on. The page that follows shows the rest as it comes."""

Text = Annotated[str, Form()]
Skipped = Annotated[int, Query(ge=0, le=10**9)]
InChat = Annotated[bool, Form()]

section = Section("/approvals", "Approvals", "approvals", "chat", key="a")


@section.router.get("")
async def approvals(view: Viewing, skip: Skipped = 0, past: Skipped = 0) -> Response:
    """`past` counts the waits before this stretch of them, and `skip` the cards before this page of the stretch."""
    cards = await open_cards(view, past)
    closed = await Overview(view.desk.store).closed(10) if view.has("approver") else []
    more = None
    if cards[skip + SHOWN :]:
        more = view.url("/approvals", skip=skip + SHOWN, past=past or None)
    elif is_full(cards):
        more = view.url("/approvals", past=past + MOST_CARDS)
    return await view.page("approvals.html", cards=cards[skip : skip + SHOWN], closed=closed, more=more)


@section.router.get("/{id}")
async def approval(view: Viewing, id: str) -> Response:
    return await view.page("approval.html", card=Card(view, await view.approval(id)))


@section.router.post("/{id}/approve")
async def approve(
    view: Viewing, id: str, confirm: Text = "", always: Annotated[bool, Form()] = False, chat: InChat = False
) -> Response:
    view.caller.check_decides()
    view.service.check_serving()
    vote = e.Voted(view.caller.principal, id, True, view.desk.clock(), always=always)
    return await _go_on(view, vote, await view.agent.intake.vote(vote, confirm), chat, "Approved.")


@section.router.post("/{id}/deny")
async def deny(view: Viewing, id: str, reason: Text = "", chat: InChat = False) -> Response:
    view.caller.check_decides()
    vote = e.Voted(view.caller.principal, id, False, view.desk.clock(), reason.strip())
    return await _go_on(view, vote, await view.agent.intake.vote(vote), chat, "Denied. It will not run.")


@section.router.post("/{id}/choose")
async def choose(view: Viewing, id: str, option: Text, chat: InChat = False) -> Response:
    await view.approval(id)
    view.service.check_serving()
    return await _go_on(view, *await view.agent.intake.choose(id, option, view.caller.principal), chat, "")


@section.router.post("/{id}/resolve")
async def resolve(view: Viewing, id: str, ran: Annotated[bool, Form()]) -> Response:
    view.caller.check_decides()
    await view.desk.resolve(id, ran, view.caller.principal)
    notice = f"Recorded that it {'ran' if ran else 'did not run'}. The same call may be made again."
    return view.redirect(view.url("/"), notice)


@section.router.post("/{id}/undo")
async def undo(view: Viewing, id: str, chat: InChat = False) -> Response:
    view.service.check_serving()
    ticket = await view.agent.intake.undo(id, view.caller.principal)
    await _linger(view, ticket)
    return _to_conversation(view, ticket, chat, "The undo needs approval, like any change.")


async def _go_on(view: View, vote: e.Voted | e.Chose, ticket: Ticket, chat: bool, notice: str) -> Response:
    await _linger(view, ticket)
    card = Card(view, await view.agent.intake.counted(vote))
    return _to_conversation(view, ticket, chat, card.tally or notice)


async def _linger(view: View, ticket: Ticket) -> None:
    """The request is stored by now, so a turn that fails or is cut off is for the conversation to tell."""
    with suppress(TimeoutError, MidwatchError):
        await asyncio.wait_for(view.follow(ticket).reply(), LINGER_SECONDS)


def _to_conversation(view: View, ticket: Ticket, chat: bool, notice: str) -> Response:
    name = view.caller.shown(ticket.conversation)
    return view.redirect(view.url("/chat" if chat else "/conversations", name), "" if chat else notice)
