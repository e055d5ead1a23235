"""A real PostgreSQL server on loopback, with a new database for each test."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from support.servers import free_port, missing

SECRET_KEY = "the key that all replicas of a test share"


def on_postgres(url):
    """The config's `store:` block."""
    return {"url": url, "secret_key": SECRET_KEY}


class Postgres:
    def __init__(self, initdb, folder, user):
        self._initdb, self._folder, self._user, self._port = Path(initdb), folder, user, free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self._port}"
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.running = False

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder}"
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
def postgres():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        missing("PostgreSQL", "install it, so that initdb is on PATH")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        server = Postgres(initdb, folder, user)
        server.start()
        try:
            yield server
        finally:
            if server.running:
                server.stop()


@pytest.fixture(scope="session")
def postgres_server():
    with postgres() as server:
        yield server.url


@pytest.fixture
def postgres_url(postgres_server):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"
