"""The `midwatch run` processes of a run. No other process is ever signalled."""

import asyncio
import os
import re
import signal
import sys
import time
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from contextlib import suppress
from itertools import count


class Replica:
    def __init__(self, name, process):
        self.name, self.process = name, process
        self.url = asyncio.get_running_loop().create_future()
        self.frozen = self.doomed = False

    def freeze(self, frozen=True):
        self.frozen = frozen
        self.process.send_signal(signal.SIGSTOP if frozen else signal.SIGCONT)

    def end(self, how=signal.SIGKILL):
        self.doomed = True
        with suppress(ProcessLookupError):
            self.process.send_signal(how)


class Fleet:
    """Their output goes through a pipe to `log`, since a replica's own disk may be full."""

    def __init__(self, plan, record, folder, log):
        self._record, self._folder, self._log, self._choice = record, folder, log, plan.random("balancer")
        self._numbers, self._readers = count(1), []
        self.replicas = {}
        self.complained = asyncio.Event()
        """Set when a replica logs that its store has failed."""

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for replica in self.replicas.values():
            replica.end()
        await asyncio.gather(*self._readers)

    async def start(self):
        name = f"replica-{next(self._numbers):04}"
        kept = {key: os.environ[key] for key in ("PATH", "PYTHONPATH") if key in os.environ}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "midwatch", "run"),
            cwd=self._folder,
            env={**kept, "HOME": str(self._folder), "REPLICA_TOKEN": name, "COLUMNS": "1000"},
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=STDOUT,
            limit=2**22,
        )
        replica = self.replicas[name] = Replica(name, process)
        self._readers.append(asyncio.create_task(self._read(replica)))
        await asyncio.shield(replica.url)

    def any_url(self):
        """As a load balancer would choose, once its probes have found the others out."""
        serving = [it for it in self.replicas.values() if it.url.done() and not (it.frozen or it.doomed)]
        return self._choice.choice(serving).url.result() if serving else None

    async def _read(self, replica):
        line = ""
        async for raw in replica.process.stdout:
            line = raw.decode(errors="replace")
            self._log.write(f"{time.time():.3f} {replica.name} {line}")
            if listening := re.search(r"Listening on (http://\S+)", line):
                replica.url.set_result(listening[1])
            if re.search(r"The store at .* failed", line):
                self.complained.set()
        status = await replica.process.wait()
        del self.replicas[replica.name]
        if not replica.doomed or status > 0:
            self._record.mishaps.append(f"{replica.name} ended with status {status}: {line.strip()}")
        if not replica.url.done():
            replica.url.set_result(None)
