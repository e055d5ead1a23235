"""People who chat from a browser: their cookie, and the check that a request comes from a page of ours."""

from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import Response

from midwatch.accounts.linking import TERMS
from midwatch.accounts.seals import SESSION
from midwatch.api.callers import Caller
from midwatch.channels.station import Station
from midwatch.desk import Desk
from midwatch.errors import MidwatchError
from midwatch.gate import people
from midwatch.plumbing.times import DAY
from midwatch.records import UNLINKED, Principal
from midwatch.store.accounts import Account

PLATFORM = "web"


class LinkNeeded(MidwatchError):
    """The URL is kept out of its text, which may be logged."""

    def __init__(self, url: str) -> None:
        fix = f"Sign in at linkUrl, then ask again. {TERMS} A program sends a bearer token instead."
        super().__init__(UNLINKED, "This browser is not signed in.", fix)
        self.url = url


def principal(desk: Desk, user: str, label: str | None) -> Principal:
    """The prefix keeps a backend's id from matching a name or an id in `human.approvers`."""
    return people.identify(desk.config.settings.people, PLATFORM, f"user:{user}", label or "")


def cookie_name(desk: Desk, kind: str) -> str:
    """A browser takes a `__Host-` cookie from no other host of the domain."""
    return f"{'__Host-' * desk.config.settings.auth.cookie.secure}midwatch-{kind}-{desk.store.agent}"


def set_cookie(response: Response, desk: Desk, kind: str, value: str = "", seconds: float = 0) -> None:
    """With no value, clears it."""
    secure = desk.config.settings.auth.cookie.secure
    response.set_cookie(cookie_name(desk, kind), value, int(seconds), secure=secure, httponly=True, samesite="lax")


def session(desk: Desk, account: Account) -> tuple[str, float]:
    """Its token, and how many seconds that lasts."""
    seconds = desk.config.settings.auth.cookie.days * DAY
    return desk.linking.seals.seal(SESSION, [account.user, account.id], seconds), seconds


def check_origin(request: HTTPConnection, desk: Desk, others: Collection[str] = ()) -> None:
    """A page cannot set these two headers, and every browser sends one of them with a POST."""
    origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site")
    if site:
        ours = site in ("same-origin", "none")
    else:
        hosts = (request.headers.get("host"), urlsplit(desk.linking.base_url).netloc)
        ours = not origin or origin.partition("://")[2] in hosts
    if not (ours or origin in others):
        fix = "A page that may chat is listed in ui.cors_origins. A link is opened, and never posted to."
        raise MidwatchError("ORIGIN_FORBIDDEN", "This request was made by a page of another site.", fix)


class Browsers:
    def __init__(self, stations: Mapping[str, Station]) -> None:
        desks = {name: station.agent.desk for name, station in stations.items()}
        self.desks = {name: desk for name, desk in desks.items() if desk.config.settings.auth.has_browsers}
        self._default = next(iter(stations))

    async def identify(self, request: HTTPConnection) -> Caller | None:
        """None if the request is for a bearer token to vouch for. A stranger's costs no read of the store."""
        wanted, header = request.query_params.get("agent"), request.headers.get("authorization", "")
        handed = header.removeprefix("Bearer ")
        if header and not handed.startswith(SESSION):
            return None
        for name, desk in self.desks.items():
            settings = desk.config.settings
            token = (
                handed * settings.auth.cookie.widget
                if header
                else request.cookies.get(cookie_name(desk, "session"))
            )
            if wanted in (None, name) and token and (by := await _holder(desk, token)):
                if not header and request.scope["method"] != "GET":
                    check_origin(request, desk, settings.ui.cors_origins)
                return Caller(by, settings.ui.requests_per_minute, signed_in_to=name)
        if chosen := self.desks.get(wanted or self._default):
            raise LinkNeeded(chosen.linking.visitors_link())
        return None


async def _holder(desk: Desk, token: str) -> Principal | None:
    """A session ends with the account that it was made for."""
    if not (opened := desk.linking.seals.open(SESSION, token)):
        return None
    user, id = opened
    account = await desk.linking.accounts.account(principal(desk, user, None).identity)
    return principal(desk, user, account.label) if account and account.id == id else None
