"""Where a link leads. Its nonce is the proof, and only a sign-in that succeeds uses it up."""

import asyncio
import hmac
import logging
import secrets
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from fastapi import APIRouter, Request, Response
from starlette.responses import RedirectResponse

from midwatch.accounts.backend import Refused, SignIn, error_code
from midwatch.accounts.linking import LINK_SECONDS
from midwatch.accounts.oauth import OauthLogin
from midwatch.accounts.password import PasswordLogin
from midwatch.accounts.seals import FLOW
from midwatch.api import browsers, pages
from midwatch.api.visit import Service
from midwatch.desk import Desk
from midwatch.errors import MidwatchError, Unavailable
from midwatch.store.accounts import Link

logger = logging.getLogger(__name__)

router = APIRouter()

MOST_FORM_BYTES = 32 * 1024
TRIES_A_MINUTE = {"email": 5, "address": 20, "holder": 10, "visitors": 120}


@dataclass(frozen=True)
class _Opened:
    request: Request
    desk: Desk
    nonce: str
    link: Link

    @classmethod
    async def find(cls, request: Request, nonce: str) -> "_Opened | None":
        for desk in _desks(request):
            if link := await desk.linking.find(nonce):
                return cls(request, desk, nonce, link)
        return None

    @property
    def redirect(self) -> str:
        return f"{self.desk.linking.base_url}/oauth/callback"

    def form(self, problem: str = "", status: int = 200, email: str = "") -> Response:
        settings = self.desk.config.settings
        login, oauth = settings.auth.login, settings.auth.oauth
        host = urlsplit(oauth.authorize_url if oauth else login.url if login else "").netloc
        return pages.form(settings.bot.name, host, self.link.asker, not oauth, problem, email, status)

    async def spend(self, email: str | None = None) -> None:
        """Anyone can have a visitor's link, so those are counted apart, and cannot lock a chat's people out."""
        service: Service = self.request.app.state.service
        asker, client = self.link.asker, self.request.client
        keys = {"holder": asker.identity} if asker else {"address": client.host if client else "", "visitors": ""}
        for kind, key in (keys | ({"email": email.casefold()} if email else {})).items():
            await service.tries.spend(f"{bool(asker)} {kind} {key}", TRIES_A_MINUTE[kind])

    async def finish(self, signed: SignIn) -> Response:
        desk, settings, asker = self.desk, self.desk.config.settings, self.link.asker
        if not (by := asker or (signed.user and browsers.principal(desk, signed.user, signed.label))):
            fix = "Check auth.login.url or auth.oauth.userinfo_url."
            raise Unavailable("AUTH_UNAVAILABLE", "The backend did not say who signed in.", fix)
        if not (account := await desk.linking.complete(self.nonce, by.identity, signed)):
            return _gone()
        logger.info("%s has linked the account %s.", by.identity, account.label or account.user or "")
        if asker:
            return pages.linked(account.label)
        session, seconds = browsers.session(desk, account)
        response = pages.linked(account.label, session, settings.ui.cors_origins * settings.auth.cookie.widget)
        browsers.set_cookie(response, desk, "session", session, seconds)
        return response


@router.api_route("/link/{nonce}", methods=["GET", "HEAD"])
async def show(request: Request, nonce: str) -> Response:
    opened = await _Opened.find(request, nonce)
    return opened.form() if opened else _gone()


@router.post("/link/{nonce}")
async def submit(request: Request, nonce: str) -> Response:
    if not (opened := await _Opened.find(request, nonce)):
        return _gone()
    browsers.check_origin(request, opened.desk)
    backend = opened.desk.linking.accounts.backend
    if isinstance(backend, OauthLogin):
        return await _send_away(opened, backend)
    assert isinstance(backend, PasswordLogin)
    fields = await _fields(request)
    email, password = fields.get("email", "").strip(), fields.get("password")
    if not (0 < len(email) <= 320 and password):
        return opened.form("Give an email address and a password.", 400)
    try:
        await opened.spend(email)
        return await opened.finish(await backend.sign_in(email, password))
    except Refused:
        return opened.form("That email address and password were not accepted.", 401, email)
    except MidwatchError as error:
        return opened.form(*_trouble(error), email)


@router.get("/oauth/callback")
async def callback(request: Request, state: str = "", code: str = "", error: str = "") -> Response:
    """Only in the browser that began it, which alone has the state and the verifier."""
    cookies = ((desk, request.cookies.get(browsers.cookie_name(desk, "flow"), "")) for desk in _desks(request))
    flows = (flow for desk, cookie in cookies if (flow := desk.linking.seals.open(FLOW, cookie)))
    flow = next((it for it in flows if hmac.compare_digest(it["state"].encode(), state.encode())), None)
    if not flow:
        text = "This sign-in was not begun in this browser, or took too long. Open your link again."
        return pages.message("Not linked", text, 400)
    opened = await _Opened.find(request, flow["nonce"])
    if not (opened and isinstance(backend := opened.desk.linking.accounts.backend, OauthLogin)):
        return _gone()
    again = "Open your link again."
    try:
        if error or not code:
            raise Refused("AUTH_REJECTED", f"The sign-in was refused ({error_code(error) or 'no reason given'}).")
        await opened.spend()
        response = await opened.finish(await backend.sign_in(code, opened.redirect, flow["verifier"]))
    except Refused as refusal:
        response = pages.message("Not linked", f"{refusal.cause} {again}", 401)
    except MidwatchError as failure:
        text, status = _trouble(failure)
        response = pages.message("Not linked", f"{text} {again}", status)
    browsers.set_cookie(response, opened.desk, "flow")
    return response


@router.post("/oauth/callback")
async def refuse_tokens() -> Response:
    fix = "Send a message to get a link, and sign in at /link/NONCE."
    raise MidwatchError("FORBIDDEN", "No token is ever taken from a caller here.", fix)


async def _send_away(opened: _Opened, backend: OauthLogin) -> Response:
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(48)
    url = await asyncio.to_thread(backend.authorize_url, opened.redirect, state, verifier)
    flow = {"nonce": opened.nonce, "state": state, "verifier": verifier}
    response = RedirectResponse(url, 303, pages.PRIVATE)
    sealed = opened.desk.linking.seals.seal(FLOW, flow, LINK_SECONDS)
    browsers.set_cookie(response, opened.desk, "flow", sealed, LINK_SECONDS)
    return response


async def _fields(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MOST_FORM_BYTES:
            cause = f"The form is over {MOST_FORM_BYTES:,} bytes."
            raise MidwatchError("BODY_TOO_LARGE", cause, "Send an email address and a password.")
    return dict(parse_qsl(body.decode(errors="replace")))


def _desks(request: Request) -> list[Desk]:
    service: Service = request.app.state.service
    return [it.agent.desk for it in service.stations.values() if it.agent.desk.linking.accounts.backend]


def _trouble(error: MidwatchError) -> tuple[str, int]:
    """The cause names servers of the inside, so it goes to the log."""
    if isinstance(error, Unavailable) and error.code == "RATE_LIMITED":
        return f"There have been too many tries. {error.fix}", 429
    logger.warning("A sign-in failed. %s", error)
    return "Signing in does not work just now. Try again shortly; the agent's log has the cause.", 503


def _gone() -> Response:
    text = "It has been used, or is over 15 minutes old. Write to the agent again to get a new one."
    return pages.message("This link no longer works", text, 404)
