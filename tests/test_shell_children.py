import asyncio
import os
import subprocess
import sys
from asyncio.subprocess import PIPE

import pytest
from support.project import until

from midwatch.errors import MidwatchError
from midwatch.tools import children
from midwatch.tools.children import child, chunks


def gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


async def test_a_child_sees_only_the_minimal_environment_and_what_is_passed(monkeypatch):
    for name in ("DB_PASSWORD", "LC_SECRET", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "planted")
    monkeypatch.setenv("KUBECONFIG", "/kube")
    monkeypatch.setenv("PATH", f".::{os.defpath}")
    async with child(["env"], env={"GIVEN": "yes"}) as process:
        seen = b"".join([chunk async for chunk in chunks(process.stdout)]).decode()
    assert "planted" not in seen
    assert {"KUBECONFIG=/kube", "GIVEN=yes", f"PATH={os.defpath}"} <= set(seen.splitlines())


async def test_a_child_reads_nothing_unless_it_is_given_input():
    async with child(["cat"]) as process:
        assert await process.communicate() == (b"", b"")
    async with child(["cat"], stdin=PIPE) as process:
        assert await process.communicate(b"given") == (b"given", b"")


async def test_leaving_the_block_kills_the_whole_group_even_with_output_unread():
    async with child(["sh", "-c", "sleep 600 & echo $!; yes"]) as process:
        grandchild = int(await process.stdout.readline())
    assert process.returncode is not None
    await until(lambda: gone(grandchild))


async def test_cancelling_kills_the_whole_group():
    pids = []

    async def run():
        async with child(["sh", "-c", "sleep 600 & echo $!; wait"]) as process:
            pids.append(int(await process.stdout.readline()))
            await process.wait()

    task = asyncio.create_task(run())
    await until(lambda: pids)
    task.cancel()
    await asyncio.wait([task])
    await until(lambda: gone(pids[0]))


PARENT = """
import asyncio, os, runpy, sys
child = runpy.run_path(sys.argv[1])["child"]  # which spares importing every tool
async def main():
    async with child(["sh", "-c", "sleep 60 & echo $$ $!; wait"]) as process:
        os.write(1, await process.stdout.readline())
        os.kill(os.getpid(), 9)
asyncio.run(main())
"""


async def test_the_whole_group_ends_when_midwatch_is_killed_outright():
    parent = subprocess.run([sys.executable, "-c", PARENT, children.__file__], capture_output=True, text=True)
    assert parent.returncode == -9, parent.stderr
    shell, grandchild = parent.stdout.split()
    await until(lambda: gone(shell) and gone(grandchild))


async def test_a_missing_program_is_named():
    with pytest.raises(MidwatchError, match="no program no-such-program") as caught:
        async with child(["no-such-program"]):
            pass
    assert caught.value.code == "PROGRAM_MISSING"
