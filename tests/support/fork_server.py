"""Imports what a `midwatch` process needs, once, and then forks one for each request. See preloading.py."""

import gc
import importlib
import os
import pickle
import runpy
import signal
import socket
import sys
import tempfile
import time
from pathlib import Path

MODULES = (
    *(f"midwatch.{name}" for name in ("host", "testing", "models.anthropic", "channels.slack")),
    *(f"midwatch.cli.{name}" for name in ("commands", "invocation", "dialogue", "keyboard")),
    *(f"midwatch.skills.{name}.tools" for name in ("memory", "render", "results", "shell")),
    *("genai_prices.data", "httpcore2", "mcp.server", "uvicorn"),
)


def serve(line):
    """Returns only in a new process, with its request."""
    line.send(b"ready")
    while True:
        request, files, _, _ = socket.recv_fds(line, 2**20, 3)
        if not request:
            os._exit(0)
        arguments, folder, env, session = pickle.loads(request)
        hear, tell = os.pipe()
        if not (middle := os.fork()):
            if os.fork():
                os._exit(0)  # so the one who asked adopts it
            line.close()
            if session:
                os.setsid()
            os.write(tell, b"%d" % os.getpid())
            for number, file in enumerate(files):
                os.dup2(file, number)
            for file in (hear, tell, *files):
                os.close(file)
            return arguments, folder, env
        for file in (tell, *files):
            os.close(file)
        os.waitpid(middle, 0)
        line.send(os.read(hear, 20))
        os.close(hear)


def settle(folder, env):
    """As a new interpreter would."""
    os.chdir(folder)
    os.environb.clear()
    os.environb.update(env)
    time.tzset()
    tempfile.tempdir = None
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if os.isatty(0) and os.getsid(0) == os.getpid():
        os.close(os.open(os.ttyname(0), os.O_RDWR))  # which makes it the session's terminal
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        stream = open(number, "w" if number else "r", errors=getattr(sys, name).errors, closefd=False)  # noqa: SIM115
        stream.reconfigure(line_buffering=stream.isatty() or name == "stderr")
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    gc.enable()


def run(arguments):
    """Those of `python`."""
    sys.orig_argv = [sys.executable, *arguments]
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        sys.path.insert(0, str(Path.cwd()))
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments[arguments[0] == "-P" :]
        sys.path[:0] = [] if arguments[0] == "-P" else [str(Path(arguments[0]).parent)]
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    gc.disable()
    for name in MODULES:
        importlib.import_module(name)
    gc.freeze()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    arguments, folder, env = serve(socket.socket(fileno=int(sys.argv[1])))
    settle(folder, env)
    run(arguments)
