"""Issuing and revoking the keys of the API and the console."""

from typing import Annotated

from fastapi import Form, Response

from midwatch.console.paging import Paged, Window
from midwatch.console.section import Section
from midwatch.console.view import View, Viewing
from midwatch.errors import MidwatchError
from midwatch.store.issuing import MOST_RATE, PURPOSES, draft_key
from midwatch.store.keys import Key, Keys, Role

section = Section("/keys", "Keys", "keys", "operator", group="Set-up", key="k")

Field = Annotated[str, Form()]


@section.router.get("")
async def listing(view: Viewing, window: Paged) -> Response:
    return await _page(view, window)


@section.router.post("")
async def issue(
    view: Viewing,
    role: Annotated[Role, Form()],
    name: Field = "",
    only: Field = "",
    channels: Field = "",
    entitled: Field = "",
    rate: Annotated[int | None, Form(ge=1, le=MOST_RATE)] = None,
) -> Response:
    """Its answer is the page itself: a redirect would have to keep the secret somewhere."""
    if only and only not in view.agents:
        raise MidwatchError("AGENT_UNKNOWN", f'No agent "{only[:80]}" is served here.', "Choose one from the list.")
    chats = channels.replace(",", " ").split()
    key = draft_key(name.strip() or None, role, view.desk.clock(), only or None, chats, rate, entitled.split())
    return await _page(view, Window(), key, await Keys(view.desk.store.database).issue(key))


@section.router.post("/revoke")
async def revoke(view: Viewing, id: Annotated[str, Form(pattern=r"^\w+$")]) -> Response:
    await Keys(view.desk.store.database).revoke(id, view.desk.clock())
    return view.redirect(view.url("/keys"), "Revoked. Its next request is refused.")


async def _page(view: View, window: Window, new: Key | None = None, secret: str = "") -> Response:
    keys = window.cut((await Keys(view.desk.store.database).live())[::-1])
    return await view.page("keys.html", keys=keys, new=new, secret=secret, purposes=PURPOSES)
