"""A real PostgreSQL server on loopback, with a new database for each test."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import make_url

from midwatch.store.database import connect
from midwatch.store.migrations import migrate
from support.servers import free_port, missing

SECRET_KEY = "the key that all replicas of a test share"


def on_postgres(url):
    """The config's `store:` block."""
    return {"url": url, "secret_key": SECRET_KEY}


class Postgres:
    def __init__(self, initdb, folder, user, options):
        self._initdb, self._folder, self._user, self._port = Path(initdb), folder, user, free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self._port}"
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.running, self._options = False, options

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder} {self._options}"
        self._run("pg_ctl", "start", "-w", "-l", f"{self._folder}/log", "-o", options)
        self.running = True

    def stop(self, mode="immediate"):
        """After `immediate` it starts as it does after a crash."""
        self._run("pg_ctl", "stop", "-m", mode)
        self.running = False

    def _run(self, program, *arguments):
        command = [self._initdb.with_name(program), "-D", f"{self._folder}/data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def postgres(options=""):
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        missing("PostgreSQL", "install it, so that initdb is on PATH")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        server = Postgres(initdb, folder, user, options)
        server.start()
        try:
            yield server
        finally:
            if server.running:
                server.stop()


class Databases:
    def __init__(self, server):
        self._server, self.made = server, []

    def empty(self, template="template1"):
        name = f"test_{uuid.uuid4().hex}"
        self._run(f"CREATE DATABASE {name} TEMPLATE {template}")
        self.made.append(name)
        return f"{self._server}/{name}"

    def migrated(self):
        return self.empty(self._template)

    @contextmanager
    def dropping(self):
        """Those that are made within the block."""
        before = len(self.made)
        yield
        while len(self.made) > before:
            self._run(f"DROP DATABASE {self.made.pop()} WITH (FORCE)")

    @cached_property
    def _template(self):
        self._run("CREATE DATABASE migrated")
        engine = connect(make_url(f"{self._server}/migrated"))
        migrate(engine)
        engine.dispose()
        return "migrated"

    def _run(self, statement):
        with psycopg.connect(f"{self._server}/postgres", autocommit=True) as connection:
            connection.execute(statement)


@pytest.fixture(scope="session")
def postgres_server():
    with postgres("-c fsync=off -c full_page_writes=off -c shared_buffers=32MB") as server:
        yield server.url


@pytest.fixture(scope="session")
def databases(postgres_server):
    return Databases(postgres_server)


@pytest.fixture
def postgres_url(databases):
    with databases.dropping():
        yield databases.empty()


@pytest.fixture
def migrated_url(databases):
    with databases.dropping():
        yield databases.migrated()
