"""Finding a conversation, following it, and asking why it went as it did."""

import asyncio
import re
from contextlib import suppress
from typing import Annotated, NamedTuple

from fastapi import Form, Query, Response
from markupsafe import Markup
from starlette.background import BackgroundTask

from midwatch.console.section import Section
from midwatch.console.thread import Spanning, Thread
from midwatch.console.view import View, Viewing
from midwatch.desk import Desk
from midwatch.errors import MidwatchError
from midwatch.explain.reading import Reading, Readings
from midwatch.explain.telling import explain_in
from midwatch.records import Chart
from midwatch.render import charts, tables
from midwatch.search.turns import TurnSearch, words_of
from midwatch.showing import clip
from midwatch.store.alerts import PREFIX, Episode, Incidents
from midwatch.store.overview import Overview
from midwatch.store.spoken import SpokenTurn

SHOWN = 30
MOST_SKIPPED = 3000

section = Section("/conversations", "Conversations", "conversations", "chat", key="c")


class Hit(NamedTuple):
    excerpt: Markup
    """The text around the first word that matched, with each such word marked."""
    reply: int
    in_answer: bool


@section.router.get("")
async def conversations(
    view: Viewing,
    q: Annotated[str, Query(max_length=200)] = "",
    skip: Annotated[int, Query(ge=0, le=MOST_SKIPPED)] = 0,
    before: float | None = None,
    last: Annotated[str, Query(pattern=r"^[^\x00]*$")] = "",
) -> Response:
    overview, older = Overview(view.desk.store), None
    if not q.strip():
        listed = await overview.newest(SHOWN + 1, view.audience, None if before is None else (before, last))
        if listed[SHOWN:]:
            older = view.url("/conversations", before=listed[SHOWN - 1].updated_at, last=listed[SHOWN - 1].id)
        rows = [(each, None) for each in listed[:SHOWN]]
        return await view.page("conversations.html", q="", rows=rows, older=older, whole=True)
    found = await view.kept(_search).find(q, view.audience, SHOWN, skip)
    named = await overview.named([it.conversation for it in found.turns])
    if found.more and skip + SHOWN <= MOST_SKIPPED:
        older = view.url("/conversations", q=q, skip=skip + SHOWN)
    hits = [(named[it.conversation], _hit(it, q)) for it in found.turns if it.conversation in named]
    return await view.page("conversations.html", q=q, rows=hits, older=older, whole=found.whole)


@section.router.get("/{id:path}")
async def conversation(
    view: Viewing,
    id: str,
    span: Spanning,
    why: int | None = None,
    about: str | None = None,
    reply: int = 0,
    part: int = 1,
) -> Response:
    """With `why` or `about`, explains the turn with that number or key. With `reply`, gives a chart or a table."""
    if reply:
        return await _file(view, id, reply, part)
    place, store = await view.conversation(id), view.desk.store
    if (turn := why if about is None else about) is not None:
        view.require("approver")  # it quotes memory and lessons
        told = await explain_in(view.desk, place, view.kept(Readings).of(place.id), turn)
        return await view.page("explanation.html", name=id, told=told, turn=span.turn)
    incident, alerts = None, list[Episode]()
    if place.id.startswith(PREFIX):
        own = place.id.removeprefix(PREFIX)
        incident, alerts = await Incidents(store.database, store.agent).read(
            lambda it: (it.get(own), it.members(own))
        )
    thread, listed = await asyncio.gather(Thread.of(view, place, span), Overview(store).named([place.id]))
    page = await view.page(
        "conversation.html", thread=thread, listed=listed[place.id], incident=incident, alerts=alerts
    )
    if thread.earlier and view.has("approver") and "x-refresh" not in view.request.headers:
        page.background = BackgroundTask(_read_ahead, view.kept(Readings).of(place.id))
    return page


@section.router.post("/{id:path}/cancel")
async def cancel(view: Viewing, id: str, chat: Annotated[bool, Form()] = False) -> Response:
    place = await view.conversation(id)
    view.follow(await view.agent.intake.cancel(place.id, view.caller.principal))
    notice = "Cancelled. A write that has started is left to finish."
    return view.redirect(view.url("/chat" if chat else "/conversations", id), notice)


async def _file(view: View, id: str, reply: int, part: int) -> Response:
    if isinstance(render := await view.render(id, reply, part), Chart):
        kept = {"Cache-Control": "private, max-age=600"}
        return Response((await charts.draw(render)).png, media_type="image/png", headers=kept)
    named = {"Content-Disposition": 'attachment; filename="table.csv"'}
    return Response(tables.as_csv(render), media_type="text/csv", headers=named)


async def _read_ahead(reading: Reading) -> None:
    """So that Explain is quick in a long conversation too. If this fails, that page will say why."""
    with suppress(MidwatchError):
        async with reading.turns():
            pass


def _search(desk: Desk) -> TurnSearch:
    return TurnSearch(desk.store)


def _hit(turn: SpokenTurn, asked: str) -> Hit:
    words = re.compile(rf"(?i)(?<![^\W_])({'|'.join(map(re.escape, [*asked.split(), *words_of(asked)]))})")
    in_answer = bool(words.search(turn.answer)) or not turn.question
    text = turn.answer if in_answer else turn.question
    start = text.rfind(" ", 0, max(found.start() - 25, 0)) + 1 if (found := words.search(text)) else 0
    parts = enumerate(words.split("…" * bool(start) + clip(text[start:], 200)))
    marked = Markup().join(Markup("<mark>{}</mark>").format(part) if n % 2 else part for n, part in parts)
    return Hit(marked, turn.seq, in_answer)
