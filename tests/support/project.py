"""A project folder on disk, as a user would have it."""

import asyncio
import json
import os
import re
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from itertools import chain

import yaml
from sqlalchemy import inspect, make_url

import midwatch
from midwatch.store.database import connect
from support.postgres import SECRET_KEY, on_postgres

SKILL_HEAD = "from midwatch.tools import Plan, Result, tool\n"

OPS = '''
import json, os, pathlib, time

LOG = pathlib.Path(__file__).parent.parent.parent / "ran.log"
SCHEMA = {"type": "object", "properties": {"service": {"type": "string"}}, "required": ["service"]}
TOOLS = [
    {"name": "status", "description": "Status of a service", "input_schema": SCHEMA, "read_only": True},
    {"name": "ping", "description": "Ping a service", "input_schema": SCHEMA},
    {"name": "restart", "description": "Restart a service", "input_schema": SCHEMA, "human": "approve"},
    {"name": "delete", "description": "Delete a service", "input_schema": SCHEMA, "human": "confirm"},
]

def handle(name, input, ctx):
    """The service "broken" fails, and "slow" returns once the file `release` exists."""
    service = input["service"]
    with LOG.open("a") as log:
        log.write(f"{name} {service}\\n")
    while service == "slow" and LOG.exists() and not LOG.with_name("release").exists():
        time.sleep(0.01)
    if service == "broken":
        return json.dumps({"error": "connection refused"})
    return json.dumps({"service": service, name: "done"})
'''


class Clock:
    def __init__(self):
        self.now, self.began = 1_800_000_000.0, time.monotonic()

    def __call__(self):
        return self.now

    def running(self):
        """For a server, whose retries need time to pass."""
        return self.now + time.monotonic() - self.began

    def advance(self, seconds):
        self.now += seconds


class Project:
    """Has the skill `ops`, whose calls are listed in `ran`."""

    databases = None
    """With `--postgres`, where each project gets its store."""

    def __init__(self, folder, clock):
        self.store = self.databases and on_postgres(self.databases.migrated())
        self._memory_on_disk = False
        self.folder, self.clock, self.config = folder, clock, folder / "config.yaml"
        self.settings = {}
        self.skill("ops", OPS)
        self.configure()

    def write(self, name, text):
        file = self.folder / name
        if re.match(r"(agents/[^/]+/)?memory/", str(name)) and "store" not in self.settings:
            self.keep_memory_on_disk()
        file.parent.mkdir(parents=True, exist_ok=True)
        text = textwrap.dedent(text).lstrip("\n")
        file.write_text(self._with_store(text) if self.store and file == self.config else text)
        return file

    def _with_store(self, text):
        """At the end, so that every line keeps its number. A file that is no block of keys stays as it is."""
        if not (re.search(r"(?m)^\w+:", text) or text.strip() in ("", "{}")):
            return text
        if self._memory_on_disk:
            data = yaml.safe_load(text) or {}
            agents = {name: block or {} for name, block in data.get("agents", {}).items()}
            data |= {"agents": agents} if agents else {}
            for block in [data if name == "default" else agents[name] for name in agents] or [data]:
                memory = block.setdefault("learning", {}).setdefault("memory", {})
                memory.setdefault("filesystem", {})["shared"] = True
            text = yaml.safe_dump(data, sort_keys=False)
        if re.search(r"(?m)^store:", text):
            return text
        own = "" if text.strip() == "{}" else f"{text.rstrip()}\n"
        return f"{own}store: {json.dumps(self.store)}\n"

    def keep_memory_on_disk(self):
        """For a test that reads or writes memory's folder. On PostgreSQL memory is otherwise in the database."""
        if self.store and not self._memory_on_disk:
            self._memory_on_disk = True
            self.write("config.yaml", self.config.read_text())

    @contextmanager
    def database(self):
        """A connection to its store, which commits at the end of the block."""
        engine = connect(make_url(self._postgres_url or f"sqlite:///{self.folder}/.midwatch/midwatch.db"))
        try:
            with engine.begin() as connection:
                yield connection
        finally:
            engine.dispose()

    def stored(self):
        """Every byte of its data folder and, on PostgreSQL, of every row."""
        found = [file.read_bytes() for file in (self.folder / ".midwatch").rglob("*") if file.is_file()]
        if self._postgres_url:
            with self.database() as connection:
                for table in inspect(connection).get_table_names():
                    values = chain.from_iterable(connection.exec_driver_sql(f"SELECT * FROM {table}"))
                    found += [it if isinstance(it, bytes) else str(it).encode() for it in values]
        return b"\n".join(found)

    @property
    def _postgres_url(self):
        url = (self.settings.get("store") or self.store or {}).get("url") or ""
        return url if url.startswith("postgres") else None

    def skill(self, name, code, prompt="Use these tools."):
        self.write(f"skills/{name}/SKILL.md", prompt)
        return self.write(f"skills/{name}/tools.py", code)

    def configure(self, **blocks):
        if self.store and "store" in blocks:
            blocks["store"] = self.store | blocks["store"]
        if str(blocks.get("store", {}).get("url")).startswith("postgres"):
            blocks["store"] = {"secret_key": SECRET_KEY, **blocks["store"]}
        self.settings.update(blocks)
        self.write("config.yaml", yaml.safe_dump(self.settings))

    def open(self, model=None, **options):
        return midwatch.open(self.config, model=model, **{"clock": self.clock, "background": False, **options})

    @property
    def ran(self):
        log = self.folder / "ran.log"
        return log.read_text().splitlines() if log.exists() else []

    def release(self):
        self.write("release", "")

    def cli(self, *arguments, input=None, env=None):
        """Run `midwatch ARGUMENTS` in a process of its own, in the project's folder."""
        return subprocess.run(
            [sys.executable, "-m", "midwatch", *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            input=input or "",
            capture_output=True,
            text=True,
            timeout=120,
        )

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").stdout)


async def until(condition):
    """Wait for something that another task, thread or process will make true."""
    async with asyncio.timeout(30):
        while True:
            result = condition()
            if result := (await result if asyncio.iscoroutine(result) else result):
                return result
            await asyncio.sleep(0.01)


def told(request):
    """All the text and results of the newest message in a request."""
    return "\n".join(part.text for part in request.messages[-1].parts if hasattr(part, "text"))
