"""The one way to start a child process."""

import asyncio
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE, Process, SubprocessStreamProtocol
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from midwatch.errors import MidwatchError
from midwatch.plumbing.waiting import within

CHUNK_BYTES = 256 * 1024

_TETHER = ("/bin/sh", "-c", 'read group || exit; read line; kill -9 "-$group"')
"""Its input ends when this process does, however that happens. Otherwise it is killed first."""

# Whole names, never a prefix such as LC_: `.env` is in the environment too, and may use any name.
INHERITED = (
    *("PATH", "HOME", "KUBECONFIG", "AWS_PROFILE"),
    "MIDWATCH_MCP_WITHIN",  # by which `midwatch mcp` sees that it has started itself
    *("LANG", "LANGUAGE", "TZ", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_NUMERIC", "LC_TIME"),
)


def environment(passed: Mapping[str, str] | None = None) -> dict[str, str]:
    """All that a child sees: the inherited variables, and those `passed`."""
    env = {name: os.environ[name] for name in INHERITED if name in os.environ} | dict(passed or {})
    # With a relative entry, a file in the working directory could stand in for a trusted program.
    folders = [folder for folder in env.get("PATH", "").split(os.pathsep) if folder.startswith("/")]
    return env | {"PATH": os.pathsep.join(folders) or os.defpath}


@asynccontextmanager
async def child(
    argv: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: int = DEVNULL,
    stdout: int = PIPE,
    stderr: int = PIPE,
) -> AsyncIterator[Process]:
    """Run `argv` with `environment(env)`, in a process group of its own and with no terminal.

    However the block is left, and even if this process is killed, the whole group is killed and the pipes are
    closed. Each stream is a file descriptor, or `PIPE`, `DEVNULL` or `STDOUT` of `asyncio.subprocess`.
    """
    async with (
        _group(_TETHER, None, None, PIPE, DEVNULL, DEVNULL) as tether,
        _group(argv, env, cwd, stdin, stdout, stderr) as process,
    ):
        assert tether.stdin
        tether.stdin.write(b"%d\n" % process.pid)
        yield process


@asynccontextmanager
async def _group(
    argv: Sequence[str], env: Mapping[str, str] | None, cwd: Path | None, stdin: int, stdout: int, stderr: int
) -> AsyncIterator[Process]:
    loop = asyncio.get_running_loop()
    starting = loop.create_task(
        loop.subprocess_exec(
            lambda: SubprocessStreamProtocol(CHUNK_BYTES, loop),
            *argv,
            env=environment(env),
            cwd=cwd,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    )
    try:
        try:
            # Cancelled while it starts, asyncio would kill the child and leave the rest of its group.
            transport, protocol = await asyncio.shield(starting)
        except OSError as error:
            raise _not_started(argv[0], error) from None
        yield Process(transport, protocol, loop)
    finally:
        if not starting.done():
            await asyncio.wait([starting])
        if not starting.exception():
            await _end(*starting.result())


async def chunks(stream: asyncio.StreamReader | None) -> AsyncIterator[bytes]:
    """What a child writes to one of its pipes, as it comes."""
    while stream and (chunk := await stream.read(CHUNK_BYTES)):
        yield chunk


async def _end(transport: asyncio.SubprocessTransport, protocol: SubprocessStreamProtocol) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(transport.get_pid(), signal.SIGKILL)
    for number in range(3):
        if pipe := transport.get_pipe_transport(number):
            pipe.close()  # unread output, or a daemon that left the group, would hold up the wait
    try:
        # A process that is stuck in the kernel outlives any signal.
        await within(2, Process(transport, protocol, asyncio.get_running_loop()).wait())
    finally:
        transport.close()


def _not_started(program: str, error: OSError) -> MidwatchError:
    if isinstance(error, FileNotFoundError) and error.filename == program:
        fix = "Install it, or add its folder to the PATH that midwatch starts with."
        return MidwatchError("PROGRAM_MISSING", f"There is no program {program} on this machine's PATH.", fix)
    cause = f"{program} could not start: {error.strerror} ({error.filename or program})."
    return MidwatchError("PROGRAM_NOT_STARTED", cause, "Check that it exists and that this user may run it.")
