"""Real processes, killed with SIGKILL while an alert is posted to the Slack test server. The model is scripted."""

import asyncio
import itertools
import multiprocessing
import signal
from pathlib import Path

from support import crashing_alert
from support.drivers.slack import SocketDriver
from support.project import Clock, Project


async def test_a_kill_at_any_commit_loses_no_alert_and_doubles_no_thread(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))  # the fork server is not given sys.path
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([crashing_alert.__name__, "midwatch.channels.slack"])
    for commit in itertools.count():
        async with SocketDriver() as slack:
            project = Project(tmp_path / str(commit), Clock())
            routes = [{"channel": slack.address, "evidence": [{"tool": "ops__status", "input": {"service": "db"}}]}]
            project.configure(skills={"allowed": ["ops"]}, alerts={"routes": routes}, **slack.settings())
            process = processes.Process(target=crashing_alert.main, args=(project.config, commit))
            await asyncio.to_thread(process.start)
            await asyncio.to_thread(process.join)
            assert process.exitcode in (0, -signal.SIGKILL)
            await crashing_alert.deliver(project.config)
            posts = slack.slack.posts["C0OPS"]
            assert len({it.get("thread_ts", it["ts"]) for it in posts}) == 1, commit
            said = dict.fromkeys(it["text"].split()[0] for it in posts)  # a post within a thread may come twice
            assert list(said) == ["**Firing,", "**Evidence**:", "Found.", "**Resolved:**"], commit
        if not process.exitcode:
            break
    assert commit > 20
