"""What runs by the clock."""

from datetime import datetime
from typing import Annotated

from fastapi import Form, Response

from midwatch.console.paging import Paged
from midwatch.console.section import Section
from midwatch.console.view import View, Viewing
from midwatch.timetable import Timetable, times
from midwatch.timetable.entries import outlook

section = Section("/schedules", "Schedules", "schedules", "approver", group="Set-up", key="s")

Label = Annotated[str, Form()]


@section.router.get("")
async def listing(view: Viewing, window: Paged) -> Response:
    return await view.page(
        "schedules.html",
        schedules=window.page(await _timetable(view).entries(window.span)),
        heartbeat=view.desk.config.settings.heartbeat,
        in_words=times.in_words,
        moment=lambda text: datetime.fromisoformat(text).timestamp(),
    )


@section.router.post("/pause")
async def pause(view: Viewing, name: Label) -> Response:
    await _timetable(view).pause(name, f"by {view.caller.principal}")
    return view.redirect(view.url("/schedules"), f"Paused {name}.")


@section.router.post("/resume")
async def resume(view: Viewing, name: Label) -> Response:
    schedule = await _timetable(view).resume(name)
    return view.redirect(view.url("/schedules"), f"Resumed {name}. {outlook(schedule)}")


@section.router.post("/remove")
async def remove(view: Viewing, name: Label) -> Response:
    view.require("operator")
    await _timetable(view).remove(name)
    return view.redirect(view.url("/schedules"), f"Removed {name}.")


def _timetable(view: View) -> Timetable:
    return Timetable(view.desk.config, view.desk.store, view.desk.clock)
