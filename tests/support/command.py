"""The `midwatch` command: in this process, or on a terminal of its own."""

import json
import os
import shlex
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass

import pexpect
import pytest

from midwatch.cli import main
from midwatch.testing.server import ModelServer


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def midwatch(project, capfd, monkeypatch):
    """Runs a command in the project's folder. `stdin` is bytes or a file descriptor."""
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr("midwatch.doctor.examination.SECONDS", 120)  # on a busy machine, imports take the usual 7

    def run(*arguments, stdin=b""):
        before = os.dup(0)
        with tempfile.TemporaryFile() as file, pytest.raises(SystemExit) as exit:
            if isinstance(stdin, bytes):
                os.pwrite(file.fileno(), stdin, 0)
            os.dup2(stdin if isinstance(stdin, int) else file.fileno(), 0)
            try:
                main([*map(str, arguments)])
            finally:
                os.dup2(before, 0)
                os.close(before)
        return Ended(exit.value.code, *capfd.readouterr())

    return run


@pytest.fixture
def serve(project):
    """Gives the project a scripted model on loopback."""
    with ExitStack() as stack:

        def start(*lines, **options):
            server = stack.enter_context(ModelServer(lines, **options))
            project.configure(llm={"provider": "anthropic", "anthropic": {"base_url": server.url, "api_key": "k"}})
            return server

        yield start


@pytest.fixture
def terminal(project):
    """Starts a command or a pipeline on a terminal, in the project's folder."""
    with ExitStack() as stack:

        def spawn(line):
            if " | " in line:
                words = ["/bin/sh", "-c", line.replace("midwatch", f"exec {sys.executable} -m midwatch", 1)]
            else:
                words = [sys.executable, "-m", *shlex.split(line)]
            env = {**os.environ, "TERM": "xterm", "NO_COLOR": "1"}
            child = pexpect.spawn(
                words[0],
                words[1:],
                cwd=project.folder,
                env=env,
                encoding="utf-8",
                timeout=60,
                dimensions=(40, 120),
            )
            stack.callback(child.close, force=True)
            return child

        yield spawn


def answer(child, prompt, line):
    child.expect_exact(prompt)
    child.send(f"{line}\r")


def status(child):
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus
