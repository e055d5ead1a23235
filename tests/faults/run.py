"""One run: set up the world, talk and strike, let everything settle, and read the store."""

import asyncio
import json
import shutil
import time
from contextlib import AsyncExitStack
from itertools import count
from pathlib import Path

import aiohttp
from support.postgres import on_postgres, postgres
from support.slack_api import APP_TOKEN, BOT_TOKEN, PEOPLE

from faults import checks, disk, model
from faults.fleet import Fleet
from faults.people import GaveUp, HttpPerson, SlackPerson
from faults.record import Record, read_store
from faults.service import Service
from faults.slack import Slack
from faults.strikes import Strikes

TOKEN = "the-operator-of-a-fault-run"
MESSAGES = 4
"""In each conversation."""


async def run(plan, folder):
    """Returns the record and what is stored. `folder` is given the project, and the replicas' log."""
    record, data = Record(), folder / "data"
    shutil.copytree(Path(__file__).with_name("project"), folder, dirs_exist_ok=True)
    data.mkdir()
    async with AsyncExitStack() as stack:
        server = stack.enter_context(postgres()) if plan.store == "postgres" else None
        store = on_postgres(f"{server.url}/postgres") if server else {}
        if plan.tmpfs:
            stack.enter_context(disk.tmpfs(data, 128 + plan.turns // 20))
        service, slack, llm = [
            await stack.enter_async_context(it(plan, record)) for it in (Service, Slack, model.Model)
        ]
        _configure(folder, store, service, slack, llm)
        log = stack.enter_context((folder / "replicas.log").open("w", buffering=1))
        fleet = await stack.enter_async_context(Fleet(plan, record, folder, log))
        await asyncio.gather(*(fleet.start() for _ in range(plan.replicas)))
        if record.mishaps:
            raise RuntimeError(record.mishaps[0])
        session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {TOKEN}"},
            timeout=aiohttp.ClientTimeout(20),
            connector=aiohttp.TCPConnector(limit=0),
        )
        crowd = Crowd(plan, record, await stack.enter_async_context(session), fleet, slack)
        stack.push_async_callback(crowd.disperse)
        await crowd.talk(Strikes(plan, record, fleet, service, data, server))
        deadline = time.monotonic() + plan.patience
        while True:  # the last posts and cards may still be on their way
            await crowd.finish()
            stored = await read_store(data, store)
            crowd.read_slack()
            unsettled = [*checks.stuck(record, stored), *checks.lost(record, stored)]
            if not unsettled or record.gave_up or time.monotonic() > deadline:
                return record, stored
            await asyncio.sleep(1 + plan.turns / 1000)


class Crowd:
    def __init__(self, plan, record, session, fleet, slack):
        self._plan, self._record, self._session, self._fleet, self._slack = plan, record, session, fleet, slack
        self._numbers, self._tasks, self._in_slack = count(1), set(), []

    async def talk(self, strikes):
        """The first who gives up ends the run, once the conversations under way are over."""
        striking = self._start(strikes.run())
        await asyncio.gather(*[self._start(self._converse(striking)) for _ in range(self._plan.people)])
        if not striking.done():
            self._tasks.remove(striking)
            striking.cancel()
            await asyncio.wait([striking])

    async def finish(self):
        while self._tasks:
            await self._tasks.pop()

    async def disperse(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def read_slack(self):
        for person in self._in_slack:
            self._record.shown[person.conversation] = self._slack.texts(person.conversation.split(":")[1])

    def _start(self, work):
        self._tasks.add(task := asyncio.create_task(self._noting(work)))
        return task

    async def _noting(self, work):
        try:
            await work
        except GaveUp as error:
            self._record.gave_up.append(str(error))

    async def _converse(self, striking):
        plan, record = self._plan, self._record
        while not record.gave_up and (len(record.acknowledged) < plan.turns or not striking.done()):
            if (number := next(self._numbers)) % 2:
                person = HttpPerson(plan, record, number, self._session, self._fleet)
            else:
                self._in_slack.append(person := SlackPerson(plan, record, number, self._slack, self._start))
            for turn in range(MESSAGES):
                await self._noting(person.ask(f"m{number}n{turn}"))
                if record.gave_up:
                    break
            await person.leave()


def _configure(folder, store, service, slack, llm):
    settings = {
        "llm": {
            "provider": "anthropic",
            "model": model.NAME,
            "base_url": llm.url,
            "api_key": "none-is-needed",
            "timeout": 4,  # like the tools', so that a hang is soon over
            "price": {"input": 0, "output": 0},
        },
        "adapter": {"slack": {"bot_token": BOT_TOKEN, "app_token": APP_TOKEN, "api_url": f"{slack.url}/api/"}},
        "ui": {"port": 0, "auth_token": TOKEN},
        "human": {"approvers": [PEOPLE["ann"]]},
        "state": {"filesystem": {"path": "data"}},
        "store": store,
        "skills": {"allowed": ["ledger"]},
        "http_tools": ["api.yaml"],
        "search": {"semantic": False},
    }
    (folder / "config.yaml").write_text(json.dumps(settings, indent=2))
    (folder / ".env").write_text(f"SERVICE_URL={service.url}\n")
