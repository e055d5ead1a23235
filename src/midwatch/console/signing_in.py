"""The pages that take no session, and signing out."""

from collections.abc import Awaitable
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from starlette.responses import HTMLResponse, RedirectResponse

from midwatch.api.visit import Service
from midwatch.console import ROOT
from midwatch.console.sessions import Sessions
from midwatch.console.templating import render

TRIES_PER_MINUTE = 20

open, closed = APIRouter(), APIRouter()


@open.get("/sign-in")
@open.get("/link/{secret}")
async def offer(request: Request) -> Response:
    """Opening a link uses nothing up, since a chat opens every link to preview it."""
    return HTMLResponse(await render("sign_in.html", {"by_link": "secret" in request.path_params}))


@open.post("/sign-in")
async def by_key(request: Request, key: Annotated[str, Form()] = "", to: str = "/") -> Response:
    return await _enter(request, (await _sessions(request)).by_key(key), to)


@open.post("/link/{secret}")
async def by_link(request: Request, secret: str, to: str = "/") -> Response:
    return await _enter(request, (await _sessions(request)).by_link(secret), to)


@closed.post("/sign-out")
async def sign_out(request: Request) -> Response:
    sessions: Sessions = request.app.state.sessions
    await sessions.end(request.cookies[sessions.cookie])
    response = RedirectResponse(f"{ROOT}/sign-in", 303)
    response.delete_cookie(sessions.cookie, ROOT)
    return response


async def _sessions(request: Request) -> Sessions:
    """For one more try."""
    service: Service = request.app.state.service
    await service.tries.spend(f"console {request.client and request.client.host}", TRIES_PER_MINUTE)
    sessions: Sessions = request.app.state.sessions
    return sessions


async def _enter(request: Request, session: Awaitable[str], to: str) -> Response:
    sessions: Sessions = request.app.state.sessions
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response = RedirectResponse(f"{ROOT}/{to.lstrip('/')}", 303)
    response.set_cookie(
        sessions.cookie, await session, sessions.seconds, path=ROOT, secure=secure, httponly=True, samesite="lax"
    )
    return response
