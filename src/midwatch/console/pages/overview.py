"""Overview."""

from fastapi import Response

from midwatch.console.section import Section
from midwatch.console.view import Viewing

section = Section("/", "Overview", "overview", "chat", key="o")


@section.router.get("/")
async def show(view: Viewing) -> Response:
    return await view.page("base.html")
