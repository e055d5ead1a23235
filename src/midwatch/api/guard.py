"""What every request passes before its route. A route takes a bearer token unless it is listed as open."""

from collections.abc import Sequence
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from midwatch.api.browsers import Browsers
from midwatch.api.callers import Caller, Callers
from midwatch.api.failures import refusal
from midwatch.api.limits import Rates, capped
from midwatch.errors import MidwatchError
from midwatch.secrets import Redactor

PROBE = "/v2/loop/capabilities"
"""After one 429 here, Mubit's SDK takes the server for one without the loop until its process ends."""


@dataclass(frozen=True)
class Guard:
    """Leaves the `Caller` in `request.user`. Nothing of a stranger's body is read."""

    app: ASGIApp
    callers: Callers
    rates: Rates
    open: Sequence[BaseRoute]
    browsers: Browsers
    personal: Sequence[BaseRoute]
    """Those at which a person's session, or a widget's key, will do."""
    max_body_bytes: int
    redactor: Redactor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        begun = False

        async def sending(message: Message) -> None:
            nonlocal begun
            begun = True
            await send(message)

        try:
            headers = dict(scope["headers"])
            if not among(self.open, scope):
                caller = scope["user"] = await self._identify(scope, headers.get(b"authorization", b""))
                caller.check_path(scope["path"])
                if caller.key and not among(self.personal, scope):
                    caller.check_impersonal()
                if scope["path"] != PROBE:
                    await self.rates.spend(caller.allowance, caller.requests_per_minute)
            if "\0" in scope["path"]:
                raise MidwatchError("BAD_REQUEST", "The path holds a NUL.", "No id has one.")
            declared = int(headers.get(b"content-length", 0))
            await self.app(scope, capped(receive, declared, self.max_body_bytes), sending)
        except Exception as error:
            if begun:
                raise
            await refusal(error, self.redactor, scope["path"])(scope, receive, send)

    async def _identify(self, scope: Scope, authorization: bytes) -> Caller:
        may_be_person = self.browsers.desks and among(self.personal, scope)
        person = await self.browsers.identify(HTTPConnection(scope)) if may_be_person else None
        return person or await self.callers.identify(authorization)


def among(routes: Sequence[BaseRoute], scope: Scope) -> bool:
    return any(route.matches(scope)[0] is not Match.NONE for route in routes)


class Cors(CORSMiddleware):
    def __init__(self, app: ASGIApp, origins: Sequence[str], cookies: bool) -> None:
        super().__init__(
            app,
            allow_origins=origins,
            allow_methods=("GET", "POST"),
            allow_headers=("Authorization", "Idempotency-Key", "Last-Event-ID"),
            allow_credentials=cookies,
            allow_private_network=True,
            expose_headers=("Location", "Retry-After"),
        )

    def preflight_response(self, request_headers: Headers) -> Response:
        response = super().preflight_response(request_headers)
        if response.status_code == 200:
            return response
        fix = "List the page's origin in ui.cors_origins, and send only the headers that the API takes."
        return refusal(MidwatchError("ORIGIN_FORBIDDEN", f"{bytes(response.body).decode()}.", fix), Redactor())
