"""Puts the pages behind the door."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, RedirectResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from midwatch.api.callers import Callers
from midwatch.api.limits import Rates
from midwatch.api.visit import Service
from midwatch.console import ROOT, roles, signing_in
from midwatch.console.door import Door, check_csrf
from midwatch.console.pages import SECTIONS
from midwatch.console.sessions import Sessions
from midwatch.console.templating import STATIC
from midwatch.console.view import trouble


class _Static(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers["Cache-Control"] = "max-age=3600"
        return response


def build(service: Service, callers: Callers, rates: Rates) -> list[BaseRoute]:
    app = FastAPI(openapi_url=None, redirect_slashes=False, telemetry={"logs": False})
    sessions = Sessions(service.desk, callers)
    app.state.service, app.state.sessions, app.state.sections = service, sessions, SECTIONS
    app.router.routes.append(static := Mount("/static", _Static(directory=STATIC, check_dir=False)))
    app.include_router(signing_in.open)
    app.include_router(signing_in.closed, dependencies=[Depends(check_csrf)])
    for section in SECTIONS:
        checks = [Depends(_takes(section.role)), Depends(check_csrf)]
        app.include_router(section.router, prefix=section.path.rstrip("/"), dependencies=checks)
    app.add_exception_handler(HTTPException, trouble)
    app.add_exception_handler(RequestValidationError, trouble)
    app.add_middleware(Door, sessions, rates, [static, *signing_in.open.routes])
    return [Route("/", _home), Route(ROOT, _home), Route("/widget.js", _widget), Mount(ROOT, app, name="console")]


def _takes(role: roles.Role) -> Callable[[Request], Awaitable[None]]:
    async def check(request: Request) -> None:
        roles.require(request.user, role)

    return check


async def _home(request: Request) -> Response:
    return RedirectResponse(f"{ROOT}/", 303)


async def _widget(request: Request) -> Response:
    return FileResponse(STATIC / "widget.js", headers={"Cache-Control": "max-age=300"})
