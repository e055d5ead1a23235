"""What every request to the console passes before its page. A page takes a session unless it is listed as open."""

import hmac
import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from midwatch.api.browsers import check_origin
from midwatch.api.guard import among
from midwatch.api.limits import Rates
from midwatch.api.pages import PRIVATE
from midwatch.config.schema import Settings
from midwatch.console import ROOT
from midwatch.console.sessions import Sessions, csrf_token
from midwatch.console.view import trouble
from midwatch.errors import MidwatchError

HEADERS = {
    **PRIVATE,
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Robots-Tag": "noindex",
}


@dataclass(frozen=True)
class Door:
    """Leaves the `Caller` in `request.user`, and the token that its forms carry in `request.state.csrf`."""

    app: ASGIApp
    sessions: Sessions
    rates: Rates
    open: Sequence[BaseRoute]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, desk, begun = Request(scope), self.sessions.desk, False

        async def sending(message: Message) -> None:
            nonlocal begun
            if message["type"] == "http.response.start":
                begun, headers = True, MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            check_host(request.headers.get("host", ""), desk.config.settings)
            if request.method not in ("GET", "HEAD"):
                check_origin(request, desk, [desk.config.settings.ui.url or ""])
            admitted = among(self.open, scope) or await self._admit(request)
            await (self.app if admitted else _to_sign_in(request))(scope, receive, sending)
        except Exception as error:
            if begun:
                raise
            await (await trouble(request, error))(scope, receive, sending)

    async def _admit(self, request: Request) -> bool:
        session = request.cookies.get(self.sessions.cookie, "")
        if caller := await self.sessions.holder(session):
            await self.rates.spend(caller.allowance, caller.requests_per_minute)
            request.scope["user"], request.state.csrf = caller, csrf_token(session)
        elif request.method not in ("GET", "HEAD"):
            raise MidwatchError("UNAUTHORIZED", "You are signed out, so nothing was done.", "Reload to sign in.")
        return bool(caller)


async def check_csrf(request: Request) -> None:
    if request.method in ("GET", "HEAD"):
        return
    given = (await request.form(max_files=0)).get("csrf")
    if not hmac.compare_digest(str(given).encode(errors="replace"), request.state.csrf.encode()):
        cause = "This form is from an earlier session or another site, so nothing was done."
        raise MidwatchError("ORIGIN_FORBIDDEN", cause, "Reload the page, and try again.")


def check_host(header: str, settings: Settings) -> None:
    """Another site can point a name of its own at this machine, but it cannot be served from an address."""
    ui, host = settings.ui, re.sub(r":\d*$", "", header.lower()).strip("[]")
    named = (urlsplit(url).hostname for url in (ui.url, settings.auth.link_base_url) if url)
    if host in ("localhost", ui.host.lower(), *named, *map(str.lower, ui.allowed_hosts)):
        return
    try:
        ipaddress.ip_address(host)
    except ValueError:
        fix = "Set ui.url to the address at which people reach it, or list the name in ui.allowed_hosts."
        raise MidwatchError("FORBIDDEN", f'The console does not answer to the name "{host[:80]}".', fix) from None


def _to_sign_in(request: Request) -> RedirectResponse:
    path, query = request.scope["raw_path"].decode("latin-1"), request.scope["query_string"].decode("latin-1")
    to = path.removeprefix(ROOT) + (f"?{query}" if query else "")
    return RedirectResponse(f"{ROOT}/sign-in{'' if to == '/' else '?' + urlencode({'to': to})}", 303)
