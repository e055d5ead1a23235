"""What needs a person now, and how the agent is doing."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Form, Response

from midwatch.console.cards import is_full, open_cards
from midwatch.console.section import Section
from midwatch.console.view import View, Viewing
from midwatch.errors import MidwatchError
from midwatch.messages import Usage
from midwatch.store.alerts import Book, Incidents
from midwatch.store.overview import Overview

DAYS = 14
SHOWN = 5

section = Section("/", "Overview", "overview", "chat", key="o")


@section.router.get("/")
async def overview(view: Viewing) -> Response:
    store, cards = view.desk.store, await open_cards(view)
    uncertain = [card for card in cards if card.wait.kind == "reconciliation"]
    own = {
        "uncertain": uncertain,
        "cards": cards[len(uncertain) :],
        "recent": await Overview(store).newest(SHOWN, view.audience),
        "shown": SHOWN,
        "full": is_full(cards),
    }
    if not view.has("approver"):
        return await view.page("overview.html", incidents=[], troubles=[], **own)
    incidents, days, troubles = await asyncio.gather(
        Incidents(store.database, store.agent).read(Book.open),
        Overview(store).days(view.desk.clock(), DAYS),
        _troubles(view),
    )
    return await view.page(
        "overview.html",
        incidents=sorted(incidents, key=lambda it: (not it.firing, not it.critical)),
        days=[(f"{datetime.fromtimestamp(at, UTC):%b %-d}", used) for at, used in days.items()],
        total=sum(days.values(), Usage()),
        troubles=troubles,
        **own,
    )


@section.router.post("/pause")
async def pause(view: Viewing, paused: Annotated[bool, Form()], reason: Annotated[str, Form()] = "") -> Response:
    view.caller.check_decides_for(view.desk.config.agent_names)
    return view.redirect(view.url("/"), await view.desk.pause(paused, view.caller.principal, reason))


async def _troubles(view: View) -> list[MidwatchError]:
    """What is known without asking any service, which is for `doctor`."""
    toolbox = view.agent.toolbox
    found = [*view.service.troubles(), *toolbox.broken.values()]
    found += [source.trouble for source in toolbox.sources if source.trouble]
    try:
        await view.agent.engine.mind.model()
    except MidwatchError as error:
        found.append(error)
    if jobs := await view.desk.store.jobs.set_aside():
        cause = f"Jobs that were set aside: {len(jobs):,}. The first, {jobs[0].kind}: {jobs[0].error}"
        found.append(MidwatchError("JOB_SET_ASIDE", cause, "`midwatch recover` tries them again."))
    return found
