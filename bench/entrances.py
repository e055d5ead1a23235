"""Times each main feature through each entrance that has it, on small inputs and on ten times the usual.

It needs Linux, and takes about four minutes. The model is scripted and answers at once. It has its own process, as
has `midwatch run`. Slack and Telegram are the tests' fakes, which are looked at every 10 ms.
"""

import argparse
import asyncio
import itertools
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import aiohttp
import estate
from estate import ANSWER, TOKEN, Size
from support.drivers.slack import SocketDriver
from support.drivers.telegram import Telegram
from support.mcp_client import over_http
from support.project import until

import midwatch
from midwatch import app
from midwatch.console import ROOT, sessions

ENTRANCES = ("library", "CLI", "HTTP", "Slack", "Telegram", "console", "MCP", "Mubit routes")
PLAIN, CALL, APPROVAL, DIRECT = "A turn", "A turn with a call", "A turn with an approval", "A direct call"
CONVERSATIONS, APPROVALS, READ = "List conversations", "List approvals", "Read a conversation"
HISTORY, TOOLS, FIND_TOOL = "Search the history", "List tools", "Search tools"
REMEMBER, RECALL, LESSONS = "Remember", "Recall", "List lessons"
CONTEXT, OUTCOME = "Lessons for a task", "Report an outcome"
FEATURES = (PLAIN, CALL, APPROVAL, DIRECT, CONVERSATIONS, APPROVALS, READ, HISTORY, TOOLS, FIND_TOOL)
FEATURES += (REMEMBER, RECALL, LESSONS, CONTEXT, OUTCOME)
TRIES, CLI_TRIES, CHATS = 9, 3, 40
QUERY, WANTED = "service1 leaks connections", "status of a service"

Features = dict[str, Callable[[], Awaitable[Any]]]


@dataclass
class Words:
    """Each message differs, and has the size's length."""

    size: Size
    numbers: Any = field(default_factory=itertools.count)

    def __call__(self, what: str = "") -> str:
        filler = " ".join(map(estate.sentence, range(200)))[: self.size.message_characters]
        return f"{filler} {what} svcnew{next(self.numbers)}"


def has(found: Any, expected: str) -> Any:
    assert expected in str(found), f"Expected {expected!r} in: {str(found)[:500]}"
    return found


def library(agent: midwatch.Agent, words: Words) -> Features:
    async def check(work: Awaitable[Any], expected: str) -> Any:
        return has(await work, expected)

    async def approve() -> None:
        has(await agent.approve((await agent.chat(words("restart"))).pending[0].id), ANSWER)

    return {
        PLAIN: lambda: check(agent.chat(words()), ANSWER),
        CALL: lambda: check(agent.chat(words("status of")), ANSWER),
        APPROVAL: approve,
        DIRECT: lambda: check(agent.invoke("ops__status", {"service": "a"}), "Running"),
        APPROVALS: lambda: check(agent.desk.approvals(), "ops__restart"),
        FIND_TOOL: lambda: check(agent.search_tools(WANTED), "ops__status"),
        REMEMBER: lambda: agent.remember(words()),
        RECALL: lambda: check(agent.recall(QUERY), "leaks"),
    }


def command_line(folder: Path, words: Words) -> Features:
    async def run(expected: str, *arguments: str) -> str:
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = await asyncio.create_subprocess_exec(*estate.MIDWATCH, *arguments, cwd=folder, **streams)
        said = (await process.communicate())[0].decode()
        assert process.returncode in (0, 3), said
        return has(said, expected)

    async def approve() -> None:
        card = await run("needs_approval", "ask", words("restart"), "--json")
        await run(ANSWER, "approvals", "approve", re.findall(r'"id": "(\w+)"', card)[0])

    return {
        PLAIN: lambda: run(ANSWER, "ask", words()),
        CALL: lambda: run(ANSWER, "ask", words("status of")),
        APPROVAL: approve,
        DIRECT: lambda: run("Running", "tools", "call", "ops__status", '{"service": "a"}'),
        CONVERSATIONS: lambda: run("pool", "logs", "list"),
        APPROVALS: lambda: run("ops__restart", "approvals", "list"),
        READ: lambda: run(ANSWER, "logs", "show", "c0"),
        HISTORY: lambda: run("service1", "logs", "search", "service1"),
        TOOLS: lambda: run("ops__status", "tools", "list"),
        FIND_TOOL: lambda: run("ops__status", "tools", "search", WANTED),
        REMEMBER: lambda: run("", "memory", "remember", words()),
        RECALL: lambda: run("leaks", "memory", "recall", QUERY),
        LESSONS: lambda: run("Drain", "lessons", "list"),
    }


@dataclass
class Web:
    session: aiohttp.ClientSession
    url: str

    async def __call__(self, path: str, expected: str = "", **body: Any) -> Any:
        async with self.session.request("POST" if body else "GET", self.url + path, **body) as response:
            text = await response.text()
        assert response.ok, (path, text[:500])
        return has(text, expected)


def http(web: Web, words: Words) -> Features:
    async def approve() -> None:
        card = await web("/chat", "needs_approval", json={"message": words("restart")})
        await web("/api/approvals/{}/approve".format(*re.findall(r'"id": ?"(\w+)"', card)), ANSWER, json={})

    return {
        PLAIN: lambda: web("/chat", ANSWER, json={"message": words()}),
        CALL: lambda: web("/chat", ANSWER, json={"message": words("status of")}),
        APPROVAL: approve,
        CONVERSATIONS: lambda: web("/api/conversations", "updated_at"),
        APPROVALS: lambda: web("/api/approvals", "ops__restart"),
        READ: lambda: web("/api/conversations/c0", ANSWER),
        HISTORY: lambda: web("/api/sessions?q=service1", "service1"),
        TOOLS: lambda: web("/api/skills", "status"),
    }


def chat(driver: Any, chats: list[str], words: Words) -> Features:
    """Each try has a chat of its own, or midwatch would wait for the platform's limit on posts to one."""

    async def turn(what: str = "") -> None:
        await driver.shown(await driver.say(words(what), thread=chats.pop()), ANSWER)

    async def approve() -> None:
        thread = await driver.say(words("restart"), thread=chats.pop())
        await driver.press(await driver.card(thread), "Approve")
        await driver.shown(thread, ANSWER)

    return {PLAIN: turn, CALL: lambda: turn("status of"), APPROVAL: approve}


def console(web: Web, csrf: str, words: Words) -> Features:
    async def turn(what: str, expected: str) -> str:
        form = {"csrf": csrf, "message": words(what), "key": (name := f"page{next(words.numbers)}")}
        await web(f"/chat/{name}", data=form, headers={"Accept": "text/event-stream"})
        return await web(f"/chat/{name}", expected)

    async def approve() -> None:
        path = re.findall(r"/approvals/\w+/approve", await turn("restart", "Approve"))[0]
        await web(path, data={"csrf": csrf, "chat": "true"})

    return {
        PLAIN: lambda: turn("", ANSWER),
        CALL: lambda: turn("status of", ANSWER),
        APPROVAL: approve,
        CONVERSATIONS: lambda: web("/conversations", "pool"),
        APPROVALS: lambda: web("/approvals", "ops__restart"),
        READ: lambda: web("/conversations/c0", ANSWER),
        HISTORY: lambda: web("/conversations?q=service1", "service1"),
        TOOLS: lambda: web("/tools", "ops"),
        FIND_TOOL: lambda: web("/tools?q=status", "status"),
        RECALL: lambda: web("/memory/notes?q=service1", "leaks"),
        LESSONS: lambda: web("/lessons", "Drain"),
    }


def mcp(client: Any, words: Words) -> Features:
    async def use(tool: str, expected: str, **input: Any) -> None:
        has((await client.call_tool(tool, input)).structured_content, expected)

    return {
        DIRECT: lambda: use("ops__status", "completed", service=f"svc{next(words.numbers)}"),
        TOOLS: lambda: client.list_tools(cache_mode="bypass"),
        REMEMBER: lambda: use("memory__memory_write", "completed", path="notes.md", content=words()),
        RECALL: lambda: use("memory__memory_search", "completed", query=QUERY),
    }


def mubit(web: Web, words: Words) -> Features:
    scope = {"project": "midwatch", "env": "prod", "agent_id": "default", "run_id": "a-run"}

    def post(path: str, expected: str, **body: Any) -> Any:
        return web(f"/v2/{path}", expected, json=scope | body)

    def outcome() -> Any:
        event = {**scope, "kind": "outcome", "event_id": f"evt_{next(words.numbers)}", "body": {"signal": 1}}
        return web("/v2/loop/events", "accepted", json={"events": [event]})

    return {
        CONTEXT: lambda: post("loop/context", "units", task=words("drain queue0 on host0")),
        REMEMBER: lambda: post("control/ingest", "entries", items=[{"text": words(), "intent": "fact"}]),
        RECALL: lambda: post("control/query", "leaks", query=QUERY, limit=10),
        LESSONS: lambda: web("/v2/loop/lessons?project=midwatch&env=prod", "Drain"),
        OUTCOME: outcome,
    }


async def _milliseconds(feature: Callable[[], Awaitable[Any]]) -> float:
    began = time.perf_counter()
    await feature()
    return (time.perf_counter() - began) * 1000


class Timer:
    def __init__(self, only: list[str]) -> None:
        self.only, self.failed = only, False
        self.cells: dict[str, dict[str, str]] = defaultdict(dict)

    async def time(self, entrance: str, features: Features, cpu: Callable[[], float], tries: int = TRIES) -> None:
        """The first try is not counted. The CPU is a mean, so that it holds what follows an answer too."""
        for name, feature in features.items() if entrance in self.only else ():
            try:
                first, used = await _milliseconds(feature), cpu()
                walls = [await _milliseconds(feature) for _ in range(tries)]
                await asyncio.sleep(0.05)
                cell = f"{statistics.median(walls):,.0f} ({(cpu() - used) * 1000 / tries:,.0f})"
                print(f"{entrance}: {name}: {cell}, the first {first:,.0f}", file=sys.stderr)
            except Exception as error:
                print(f"{entrance}: {name}: {error!r}", file=sys.stderr)
                cell, self.failed = "**failed**", True
            self.cells[name][entrance] = cell

    def table(self) -> str:
        rows = [[name, *(self.cells[name].get(it, "") for it in self.only)] for name in FEATURES]
        return estate.markdown(["", *self.only], [row for row in rows if any(row[1:])])


async def measure(folder: Path, size: Size, model: str, timer: Timer) -> None:
    await estate.fill(folder, size)
    words, config = Words(size), estate.make_project(folder, size, model)
    async with midwatch.open(config) as agent:
        await timer.time("library", library(agent, words), time.process_time)
    await timer.time("CLI", command_line(folder, words), lambda: sum(os.times()[2:4]), CLI_TRIES)
    async with AsyncExitStack() as stack:
        slack, telegram = [await stack.enter_async_context(it) for it in (SocketDriver(), Telegram())]
        channels = [slack.slack.add_chat(f"C0TRY{n}", f"try-{n}") for n in range(CHATS)]
        groups = range(-5000 - CHATS, -5000)
        telegram.api.chats |= {id: {"id": id, "type": "group", "title": "A team"} for id in groups}
        first, second = slack.settings(), telegram.settings()
        second["adapter"]["telegram"]["allowed_chat_ids"] = list(groups)
        human = {"approvers": first["human"]["approvers"] + second["human"]["approvers"]}
        estate.make_project(folder, size, model, adapter=first["adapter"] | second["adapter"], human=human)
        pid, url = await stack.enter_async_context(estate.midwatch_run(folder))
        await until(lambda: slack.slack.sockets)

        api = await stack.enter_async_context(aiohttp.ClientSession(headers={"Authorization": f"Bearer {TOKEN}"}))
        browser = await stack.enter_async_context(aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)))
        async with app.open_desk(config) as desk:
            (await browser.post(await sessions.link(desk, url))).close()
        csrf = sessions.csrf_token(next(it.value for it in browser.cookie_jar if "console" in it.key))
        served = {
            "HTTP": http(Web(api, url), words),
            "Slack": chat(slack, [f"slack:{id}" for id in channels], words),
            "Telegram": chat(telegram, [f"telegram:{id}" for id in groups], words),
            "console": console(Web(browser, url + ROOT), csrf, words),
            "MCP": mcp(await stack.enter_async_context(over_http(url, TOKEN)), words),
            "Mubit routes": mubit(Web(api, url), words),
        }
        for entrance, features in served.items():
            await timer.time(entrance, features, lambda: estate.cpu_of(pid))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ENTRANCES, default=list(ENTRANCES))
    parser.add_argument("--times", nargs="+", type=float, default=[0, 10], help="Times the usual; 0 is small.")
    options, failed = parser.parse_args(), False
    print("Median milliseconds, and in brackets the milliseconds of CPU that midwatch used.")
    for times in options.times:
        size, timer = estate.usual(times) if times else estate.SMALL, Timer(options.only)
        with tempfile.TemporaryDirectory() as folder, estate.model_server(Path(folder)) as (_, model):
            asyncio.run(measure(Path(folder), size, model, timer))
        print(f"\n**{f'{times:g} times the usual' if times else 'Small'}:** {size}.\n\n{timer.table()}", flush=True)
        failed |= timer.failed
    return failed


if __name__ == "__main__":
    sys.exit(main())
