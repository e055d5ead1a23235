"""What the gate goes by: the pause, the grants, the rules and the overrides."""

from typing import Annotated

from fastapi import Form, Response

from midwatch.console.paging import Paged
from midwatch.console.section import Section
from midwatch.console.view import Viewing
from midwatch.showing import pairs

section = Section("/rules", "Rules", "rules", "approver", group="Set-up", key="r")


@section.router.get("")
async def show(view: Viewing, window: Paged) -> Response:
    human = view.desk.config.settings.human
    return await view.page("rules.html", human=human, rules=window.cut(list(enumerate(human.rules, 1))))


@section.router.get("/grants")
async def grants(view: Viewing, window: Paged) -> Response:
    return await view.page("grants.html", grants=window.cut((await view.desk.grants())[::-1]), pairs=pairs)


@section.router.post("/grants/revoke")
async def revoke(view: Viewing, id: Annotated[str, Form(pattern=r"^\w+$")]) -> Response:
    await view.desk.revoke(id, view.caller.principal)
    return view.redirect(view.url("/rules/grants"), "Revoked. That call asks again.")
