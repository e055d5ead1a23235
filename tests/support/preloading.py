"""With `--preload`, a Python process that a test starts is forked from one that has done its imports.

That saves seconds of each. It is still a child of the test, with its own pid, files, folder and environment, so
signals and exit statuses are real. This holds for `python -m midwatch` and for the programs in this folder.
Anything else starts from nothing: `python -c`, an option of Python's, or a PYTHON variable that the test has set.
"""

import ctypes
import os
import pickle
import pty
import socket
import subprocess
import sys
import termios
import threading
from pathlib import Path

import pexpect
from ptyprocess import PtyProcess

HERE = Path(__file__).parent
SET_CHILD_SUBREAPER = 36


class Preloader:
    """Only on Linux, where a process can adopt another."""

    def __init__(self):
        self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._env = {name: value for name, value in os.environb.items() if name.startswith((b"PYTHON", b"SSL_"))}
        with theirs:
            command = [sys.executable, "-P", HERE / "fork_server.py", str(theirs.fileno())]
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
            self._server = subprocess.Popen(command, env=self._env, pass_fds=[theirs.fileno()], **streams)
        self._lock, self._prctl, self._fork_exec = threading.Lock(), ctypes.CDLL(None).prctl, subprocess._fork_exec

    def take_over(self):
        assert self._line.recv(20) == b"ready", "the fork server did not start"
        subprocess._fork_exec = self._start
        pexpect.spawn._spawnpty = self._on_a_terminal(pexpect.spawn._spawnpty)

    def close(self):
        self._line.close()
        self._server.wait()

    def _start(self, *given):
        command, _, _, kept, folder, env, stdin, _, _, stdout, _, stderr, _, _, _, session, *_ = given
        env = dict(os.environb if env is None else (it.split(b"=", 1) for it in env))
        if len(kept) > 1 or not self._suits(command := [*map(os.fsdecode, command)], env):
            return self._fork_exec(*given)
        files = [number if file == -1 else file for number, file in enumerate((stdin, stdout, stderr))]
        return self._fork(command, folder, env, session, files)

    def _on_a_terminal(self, usual):
        def start(spawn, command, **options):
            env = {os.fsencode(name): os.fsencode(value) for name, value in spawn.env.items()}
            if not self._suits(words := [*map(os.fsdecode, command)], env):
                return usual(spawn, command, **options)
            master, slave = pty.openpty()
            termios.tcsetwinsize(slave, options["dimensions"])
            pid = self._fork(words, spawn.cwd, env, True, [slave] * 3)
            os.close(slave)
            return PtyProcess(pid, master)

        return start

    def _suits(self, command, env):
        if any(self._env.get(name) != env[name] for name in env if name.startswith((b"PYTHON", b"SSL_"))):
            return False
        match command:
            case [sys.executable, "-m", "midwatch", *_]:
                return True
            case [sys.executable, "-P", program, *_] | [sys.executable, program, *_]:
                return Path(program).parent == HERE
        return False

    def _fork(self, command, folder, env, session, files):
        request = pickle.dumps((command[1:], Path(os.fsdecode(folder or ".")).absolute(), env, session))
        with self._lock:
            self._prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            try:
                socket.send_fds(self._line, [request], files)
                return int(self._line.recv(20))
            finally:
                self._prctl(SET_CHILD_SUBREAPER, 0, 0, 0, 0)
