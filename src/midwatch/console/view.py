"""What a page works with: a visit, and the ways to answer it."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote, unquote, urlencode

from fastapi import Depends, Request, Response
from starlette.responses import HTMLResponse, RedirectResponse

from midwatch.api.failures import explain, refusal
from midwatch.api.feeds import Feed
from midwatch.api.visit import Service, Visit
from midwatch.console import ROOT, roles
from midwatch.console.section import Section
from midwatch.console.templating import render
from midwatch.records import OPERATOR, Conversation, Ticket
from midwatch.showing import clip
from midwatch.store.overview import Overview

NOTICE = "midwatch-notice"


@dataclass(frozen=True)
class View(Visit):
    request: Request

    @property
    def role(self) -> roles.Role:
        return roles.role_of(self.caller.key)

    def has(self, role: roles.Role) -> bool:
        return roles.has(self.caller, role)

    def require(self, role: roles.Role) -> None:
        roles.require(self.caller, role)

    @property
    def agents(self) -> list[str]:
        """Those that this caller may choose from."""
        return [name for name in self.service.stations if self.caller.agent(None) in (None, name)]

    @property
    def sections(self) -> list[Section]:
        return [section for section in self.request.app.state.sections if self.has(section.role)]

    @property
    def audience(self) -> str | None:
        """The only one whose conversations this caller may list. None for all."""
        return None if self.caller.is_approver else self.caller.principal.identity

    def owns(self, place: Conversation) -> bool:
        me = self.caller.principal
        return place.audience == me.identity or place.audience == me.platform == OPERATOR

    def follow(self, ticket: Ticket) -> Feed:
        """Collects the reply, which the conversation's page shows."""
        return self.service.feeds.follow(partial(self.agent.reply, ticket))

    def url(self, path: str, *names: object, **query: object) -> str:
        """Of a page, for the same agent. Each of `names` is one more segment, whatever it holds."""
        agent = self.desk.store.agent
        query = {"agent": agent if len(self.agents) > 1 else None, **query}
        given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
        return "/".join([ROOT + path, *(quote(str(name), safe="") for name in names)]) + (given and f"?{given}")

    async def page(self, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
        now, notice = self.desk.clock(), self.request.cookies.get(NOTICE)
        if "x-refresh" in self.request.headers:
            notice = None  # it is for the page that is being opened, perhaps in another tab
        waiting, paused = await asyncio.gather(
            Overview(self.desk.store).waiting(now, self.audience), self.desk.store.pauses.in_force()
        )
        frame = {"view": self, "now": now, "waiting": waiting, "paused": paused, "notice": unquote(notice or "")}
        response = HTMLResponse(await render(template, frame | context), status)
        if notice:
            response.delete_cookie(NOTICE, ROOT)
        return response

    def redirect(self, url: str, notice: str = "") -> Response:
        """The answer to a form. The next page shows `notice`, once."""
        response = RedirectResponse(url, 303)
        if notice:
            said = quote(clip(self.desk.config.redactor.text(notice), 300), safe="")
            response.set_cookie(NOTICE, said, 30, path=ROOT, httponly=True, samesite="strict")
        return response


async def _view(request: Request, agent: str | None = None) -> View:
    visit = Visit.of(request, agent)
    return View(visit.service, visit.caller, visit.station, request)


Viewing = Annotated[View, Depends(_view)]


async def trouble(request: Request, error: Exception) -> Response:
    """A failure as a page, with the status that the API would give it."""
    service: Service = request.app.state.service
    redactor, known = service.desk.config.redactor, explain(error)
    if "openapi.json" in known.fix:
        known.fix = "Check the address and the form."
        known.cause = "There is no such page." if known.code == "NOT_FOUND" else known.cause
    refused = refusal(known, redactor)
    # What the API does not list is a page's own refusal of what was typed, such as a bad file name.
    status = 400 if refused.status_code == 500 and known.code != "INTERNAL_ERROR" else refused.status_code
    status = 404 if status == 400 and known.code.endswith("_UNKNOWN") else status
    said = {"code": known.code, "cause": redactor.text(known.cause), "fix": redactor.text(known.fix)}
    headers = {name: value for name, value in refused.headers.items() if name == "retry-after"}
    return HTMLResponse(await render("trouble.html", {"problem": said, "status": status}), status, headers)
