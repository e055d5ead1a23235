"""Replicas of one project. Each has a data folder of its own, as it would on its own machine."""

import asyncio
import signal
import sys
from contextlib import asynccontextmanager, suppress
from itertools import count
from urllib.parse import urlsplit

import aiohttp
import yaml

from support.api import TOKEN, served

_numbers = count()


def own_folder():
    return {"filesystem": {"path": f"data-{next(_numbers)}"}}


@asynccontextmanager
async def two(project, model, **blocks):
    """In this process, on one clock that stands still."""
    async with (
        served(project, model, state=own_folder(), **blocks) as one,
        served(project, model, state=own_folder(), **blocks) as other,
    ):
        yield one, other


class Replica:
    """A real `midwatch run`."""

    def __init__(self, project, **blocks):
        settings = {**project.settings, "ui": {"port": 0, "auth_token": TOKEN}, "state": own_folder(), **blocks}
        self._config = project.write(f"config-{next(_numbers)}.yaml", yaml.safe_dump(settings))
        self._log = self._config.with_suffix(".log")

    async def __aenter__(self):
        with self._log.open("w") as log:
            command = [sys.executable, "-m", "midwatch", "run", "--config", self._config]
            self.process = await asyncio.create_subprocess_exec(*command, stderr=log)
        return self

    async def __aexit__(self, *_):
        with suppress(ProcessLookupError):
            self.process.send_signal(signal.SIGKILL)
        await self.process.wait()

    @property
    def log(self):
        return self._log.read_text()

    async def url(self):
        while "Listening on" not in self.log:
            assert self.process.returncode is None, self.log
            await asyncio.sleep(0.05)
        return self.log.partition("Listening on ")[2].split()[0]

    async def send(self, method, path, key=None, **body):
        headers = {"Authorization": f"Bearer {TOKEN}"} | ({"Idempotency-Key": key} if key else {})
        async with aiohttp.request(method, await self.url() + path, headers=headers, json=body or None) as answer:
            return await answer.json()

    async def chat(self, message, key=None, conversation="c"):
        return await self.send("POST", "/chat", key, message=message, conversation=conversation, stream=False)


class Cable:
    """Leads to a PostgreSQL on loopback. While it is `pulled`, nothing passes and neither end is told."""

    def __init__(self, url):
        self._to, self._plugged, self._tasks = urlsplit(url), asyncio.Event(), set()
        self._plugged.set()
        self.pull, self.plug = self._plugged.clear, self._plugged.set

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._join, "127.0.0.1", 0)
        self.url = self._to.geturl().replace(f":{self._to.port}/", f":{self._server.sockets[0].getsockname()[1]}/")
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.plug()
        await asyncio.gather(*self._tasks)

    async def _join(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._to.port)
        await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))

    async def _carry(self, reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                await self._plugged.wait()
                writer.write(data)
        await self._plugged.wait()
        writer.close()
