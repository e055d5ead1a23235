"""The console on loopback: a client that is signed in and sends forms as a page would, and a real Chromium."""

import re
import shutil
import urllib.request
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
import pytest
import pytest_asyncio

from midwatch.console import ROOT, sessions
from support.api import served
from support.drivers.http import issue
from support.servers import missing

DESKTOP, PHONE = {"width": 1280, "height": 860}, {"width": 390, "height": 844}

in_browser = pytest.mark.asyncio(loop_scope="session")
"""For a test that uses `browser`, which lives on the session's event loop."""


@dataclass
class Shown:
    status: int
    headers: dict
    html: str
    path: str
    """Where the redirects ended."""

    @property
    def text(self):
        from markupsafe import Markup

        return Markup(self.html).striptags()

    @property
    def refusal(self):
        return self.status, re.search(r'class="notice bad problem".*<small>(\w+)</small>', self.html, re.S)[1]


@dataclass
class Visitor:
    """Its paths leave out /console."""

    host: object
    session: aiohttp.ClientSession
    others: list
    api: object = None

    @property
    def agent(self):
        return next(iter(self.host.stations.values())).agent

    @property
    def csrf(self):
        return sessions.csrf_token(next((it.value for it in self.session.cookie_jar if "console" in it.key), ""))

    def stranger(self):
        self.others.append(session := aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)))
        return Visitor(self.host, session, self.others, self.api)

    async def key(self, name="ann", role="approver", **options):
        """Another visitor, signed in with a new key."""
        other = self.stranger()
        assert (await other.post("/sign-in", key=await issue(self.host, name, role, **options))).status == 200
        return other

    async def link(self, to="", key=None):
        link = await sessions.link(self.agent.desk, self.host.url, to=to, key=key)
        return self.host.url + link[link.index(ROOT) :]  # whatever ui.url says

    async def send(self, method, path, **options):
        url = path if path.startswith("http://") else self.host.url + ROOT + path
        async with self.session.request(method, url, **options) as it:
            return Shown(
                it.status, it.headers, await it.text(errors="replace"), it.url.raw_path_qs.removeprefix(ROOT)
            )

    async def get(self, path, /, **query):
        return await self.send("GET", path, params=query)

    async def post(self, path, /, **fields):
        return await self.send("POST", path, data={"csrf": self.csrf, **fields})


@asynccontextmanager
async def visiting(host, api=None):
    """The operator, signed in by a link."""
    operator = Visitor(host, None, [], api).stranger()
    try:
        assert (await operator.post(await operator.link())).status == 200
        yield operator
    finally:
        for session in operator.others:
            await session.close()


@asynccontextmanager
async def console(project, model=None, **options):
    """As `midwatch run` serves it. Takes what `served` takes, whose client is `.api`."""
    async with served(project, model, **options) as api, visiting(api.host, api) as operator:
        yield operator


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def browser():
    from playwright.async_api import async_playwright

    if not (program := shutil.which("chromium")):
        missing("Chromium", "apt-get install chromium")
    async with async_playwright() as playwright:
        yield (chromium := await playwright.chromium.launch(executable_path=program))
        await chromium.close()


@asynccontextmanager
async def tab(browser, url, viewport=DESKTOP, **options):
    """Fails on an error in a script, on what the content policy refuses, and on a request to another host."""
    context, faults = await browser.new_context(viewport=viewport, **options), []
    try:
        page = await context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda it: "Content Security Policy" in it.text and faults.append(it.text))
        page.on(
            "request",
            lambda it: re.match(r"(blob:)?http://(127\.0\.0\.1|localhost):", it.url) or faults.append(it.url),
        )
        await page.goto(url)
        if "/link/" in url:
            await page.wait_for_selector("#main")
        yield page
        assert not faults
    finally:
        await context.close()


def signed_in(link):
    """The page that a link leads to."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    with opener.open(link, b"", timeout=30) as page:
        return page.read().decode()
