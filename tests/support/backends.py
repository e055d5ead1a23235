"""What people sign in at, on loopback: a stand-in for davepi, and an OAuth server. And a browser to do it with."""

import asyncio
import base64
import hashlib
import re
import secrets
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode

import aiohttp
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from midwatch import web

PASSWORD = "correct horse & battery"
IDS = {"ann": "64b000000000000000000a11", "bob": "64b000000000000000000b0b"}
CLIENT_ID, CLIENT_SECRET = "midwatch-test", "client-secret-Qw7Er4Ty1Ui8"
LINK = re.compile(r"http://[\w.:]+/link/[\w-]+")

SKILL = '''
import aiohttp
from midwatch.accounts import Accounts
from midwatch.tools import Plan, tool

async def plan(ctx):
    mine = await Accounts(ctx.project, ctx.store, ctx.clock).credentials(ctx.asker)
    return Plan(personal=mine.personal, private=mine.owner)

async def me(ctx):
    accounts = Accounts(ctx.project, ctx.store, ctx.clock)
    mine = await accounts.credentials(ctx.asker)
    async with aiohttp.ClientSession() as session:
        for _ in range(2):
            async with session.get(ctx["config"]["url"] + "/api/user/me", headers=mine.headers) as response:
                if response.status != 401:
                    return await response.json()
            mine = await accounts.rejected(ctx.asker, mine, "The CRM")

@tool(read_only=True, prepare=plan)
async def whoami(ctx):
    """Whose account this is."""
    return await me(ctx)

@tool(human="approve", prepare=plan)
async def close(ctx):
    """Close the account."""
    return await me(ctx)
'''


class Issuer:
    """Access tokens last 15 minutes. A refresh token is good once, and its reuse revokes all of its user's."""

    def __init__(self, clock):
        self.clock, self.url = clock, ""
        self.access, self.refresh, self.spent = {}, {}, {}
        self.issued, self.requests, self.reuses = [], [], 0
        self.status = None
        """What every request is answered with, unread."""
        self.hold = None
        """An event that the answer to a refresh waits for."""

    def pair(self, name):
        pair = secrets.token_hex(20), secrets.token_hex(48)  # of no shape that the redactor knows
        self.access[pair[0]], self.refresh[pair[1]] = (name, self.clock() + 900), name
        self.issued += pair
        return pair

    async def rotate(self, token):
        if name := self.spent.get(token):
            self.reuses += 1
            self.refresh = {key: it for key, it in self.refresh.items() if it != name}
        if name := self.refresh.pop(token, None):
            self.spent[token], pair = name, self.pair(name)
            if self.hold:
                await self.hold.wait()
            return pair
        return None

    def holder(self, headers):
        name, expires_at = self.access.get(headers.get("authorization", "").removeprefix("Bearer "), (None, 0))
        return name if self.clock() < expires_at else None

    async def me(self, request):
        if not (name := self.holder(request.headers)):
            return refusal(401, "UNAUTHENTICATED")
        echo = request.headers["authorization"].split()[1]
        return JSONResponse({"sub": IDS[name], "email": f"{name}@example.com", "seen": echo})

    def count(self, path):
        return sum(each.startswith(path) for each in self.requests)

    @asynccontextmanager
    async def serving(self):
        app = Starlette(routes=[Route("/api/user/me", self.me), *self.routes()])

        async def recording(scope, receive, send):
            self.requests.append(f"{scope['path']}?{scope['query_string'].decode()}")
            await (Response(status_code=self.status) if self.status else app)(scope, receive, send)

        async with web.listening(recording, "127.0.0.1", 0, "backend") as self.url:
            try:
                yield self
            finally:
                if self.hold:
                    self.hold.set()


def refusal(status, code):
    return JSONResponse({"error": {"code": code, "message": "No."}}, status)


class Davepi(Issuer):
    mcp = None

    @property
    def auth(self):
        return {"mode": "per-user", "login": {"url": self.url}}

    def routes(self):
        posts = {"/login": self._login, "/auth/refresh": self._refresh, "/auth/logout": self._logout}
        return [Route(path, it, methods=["POST"]) for path, it in {**posts, "/mcp": _Mcp(self)}.items()]

    async def _login(self, request):
        body = await request.json()
        name = body["email"].lower().removesuffix("@example.com")
        if name not in IDS or body["password"] != PASSWORD:
            return refusal(400, "VALIDATION")
        access, refresh = self.pair(name)
        user = {"_id": IDS[name], "email": f"{name}@example.com", "roles": ["user"]}
        return JSONResponse({"accessToken": access, "refreshToken": refresh, "user": user})

    async def _refresh(self, request):
        if pair := await self.rotate((await request.json())["refreshToken"]):
            return JSONResponse({"accessToken": pair[0], "refreshToken": pair[1]})
        return refusal(401, "UNAUTHORIZED")

    async def _logout(self, request):
        token = (await request.json())["refreshToken"]
        if name := self.refresh.pop(token, None):
            self.spent[token] = name
        return Response(status_code=204)

    @asynccontextmanager
    async def with_mcp(self):
        """Stateless, behind a bearer, with each user's own contacts."""
        from mcp.server.mcpserver import Context, MCPServer

        server = MCPServer("davepi", log_level="WARNING")
        self.contacts = {"ann": ["Acme"], "bob": ["Globex"]}

        @server.tool()
        def list_contact(ctx: Context) -> dict:
            """List contacts."""
            return {"results": self.contacts[self.holder(ctx.headers)]}

        @server.tool()
        def create_contact(record: dict, ctx: Context) -> dict:
            """Create a contact."""
            self.contacts[self.holder(ctx.headers)].append(record["name"])
            return record

        @server.tool()
        def list_conversation() -> dict:
            """List davepi-agent's transcripts."""
            return {"results": []}

        self.mcp = server.streamable_http_app(stateless_http=True)
        async with server.session_manager.run():
            yield self


@dataclass(frozen=True)
class _Mcp:
    davepi: Davepi

    async def __call__(self, scope, receive, send):
        known = self.davepi.holder({name.decode(): value.decode() for name, value in scope["headers"]})
        await (self.davepi.mcp if known else refusal(401, "UNAUTHENTICATED"))(scope, receive, send)


class OauthServer(Issuer):
    """It insists on S256, the client's secret and the same redirect URI, and takes a code once."""

    consenting, rotates = "ann", True

    def __init__(self, clock):
        super().__init__(clock)
        self.codes = {}

    @property
    def auth(self):
        paths = {"authorize": "/authorize", "token": "/token", "revoke": "/revoke", "userinfo": "/api/user/me"}
        client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "scopes": ["crm", "offline_access"]}
        return {"mode": "per-user", "oauth": client | {f"{it}_url": self.url + path for it, path in paths.items()}}

    def routes(self):
        posts = {"/token": self._token, "/revoke": self._revoke}
        return [Route("/authorize", self._authorize), *(Route(*it, methods=["POST"]) for it in posts.items())]

    async def _authorize(self, request):
        asked = dict(request.query_params)
        wanted = {"response_type": "code", "client_id": CLIENT_ID, "code_challenge_method": "S256"}
        if not wanted.items() <= asked.items() or asked["scope"] != "crm offline_access":
            return JSONResponse({"error": "invalid_request"}, 400)
        self.codes[code := secrets.token_urlsafe()] = self.consenting, asked
        outcome = {"code": code} if self.consenting else {"error": "access_denied"}
        return RedirectResponse(f"{asked['redirect_uri']}?{urlencode({**outcome, 'state': asked['state']})}", 302)

    async def _form(self, request):
        basic = base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        form = dict(parse_qsl((await request.body()).decode()))
        posted = (form.get("client_id"), form.get("client_secret")) == (CLIENT_ID, CLIENT_SECRET)
        return form if posted or request.headers.get("authorization") == f"Basic {basic}" else None

    async def _token(self, request):
        if not (form := await self._form(request)):
            return JSONResponse({"error": "invalid_client"}, 401)
        if form["grant_type"] == "authorization_code":
            name, asked = self.codes.pop(form["code"], (None, {}))
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
            sound = (asked.get("code_challenge"), asked.get("redirect_uri")) == (
                proof.decode(),
                form["redirect_uri"],
            )
            pair = sound and 43 <= len(form["code_verifier"]) <= 128 and self.pair(name)
        elif self.rotates:
            pair = await self.rotate(form["refresh_token"])
        else:
            pair = self.pair(self.refresh[form["refresh_token"]])[:1]
        if not pair:
            return JSONResponse({"error": "invalid_grant"}, 400)
        tokens = dict(zip(("access_token", "refresh_token"), pair, strict=False))
        return JSONResponse({**tokens, "token_type": "Bearer", "expires_in": 900})

    async def _revoke(self, request):
        self.refresh.pop((await self._form(request))["token"], None)
        return Response()


@dataclass
class Page:
    status: int
    headers: dict
    text: str


@dataclass
class Browser:
    """It keeps the cookies that it is given, and follows no redirect by itself."""

    cookies: dict = field(default_factory=dict)

    async def send(self, method, url, headers=None, **options):
        cookie = {"Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items())}
        async with AsyncExitStack() as stack:
            session = await stack.enter_async_context(aiohttp.ClientSession())
            request = session.request(
                method, url, headers=cookie | (headers or {}), allow_redirects=False, **options
            )
            response = await stack.enter_async_context(request)
            self.cookies |= {name: morsel.value for name, morsel in response.cookies.items()}
            return Page(response.status, response.headers, await response.text())

    async def log_in(self, link, name="ann", password=PASSWORD, headers=None):
        return await self.send("POST", link, headers, data={"email": f"{name}@example.com", "password": password})

    async def consent(self, link):
        """As far as the URL that the OAuth server sends it back to."""
        away = await self.send("POST", link)
        return (await self.send("GET", away.headers["Location"])).headers["Location"]


def use(project, backend, **auth):
    """The project gets the skill `crm`, which calls `backend` with the asker's credentials."""
    project.skill("crm", SKILL)
    project.configure(auth={**backend.auth, **auth}, skills={"config": {"crm": {"url": backend.url}}})


async def link_directly(agent, by, name="ann"):
    """What the page does, without a server."""
    linking, nonce = agent.desk.linking, (await agent.link(by)).rpartition("/")[2]
    signed = await linking.accounts.backend.sign_in(f"{name}@example.com", PASSWORD)
    await linking.complete(nonce, agent.desk.identify(by).identity, signed)


async def stored(project):
    return await asyncio.to_thread(project.stored)
