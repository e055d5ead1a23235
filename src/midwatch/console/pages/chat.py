"""Chat."""

from fastapi import Response

from midwatch.console.section import Section
from midwatch.console.view import Viewing

section = Section("/chat", "Chat", "chat", "chat", key="t")


@section.router.get("")
async def show(view: Viewing) -> Response:
    return await view.page("base.html")
