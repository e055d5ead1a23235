"""Conversations."""

from fastapi import Response

from midwatch.console.section import Section
from midwatch.console.view import Viewing

section = Section("/conversations", "Conversations", "conversations", "chat", key="c")


@section.router.get("")
async def show(view: Viewing) -> Response:
    return await view.page("base.html")
