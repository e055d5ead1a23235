"""Approvals."""

from fastapi import Response

from midwatch.console.section import Section
from midwatch.console.view import Viewing

section = Section("/approvals", "Approvals", "approvals", "chat", key="a")


@section.router.get("")
async def show(view: Viewing) -> Response:
    return await view.page("base.html")
