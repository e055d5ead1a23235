"""An agent whose `mcp_servers` names its own server."""

import sys

from support.api import TOKEN, served
from support.mcp_client import done, over_http, over_stdio
from support.project import until
from support.servers import free_port

from midwatch.testing import ScriptedModel


async def test_over_http_its_tools_do_not_come_back_under_longer_names(project):
    port = free_port()
    own = {"transport": "http", "url": f"http://127.0.0.1:{port}/mcp", "trust_hints": True}
    servers = {"own": {**own, "headers": {"Authorization": f"Bearer {TOKEN}"}}}
    async with served(project, ScriptedModel([]), ui={"port": port}, mcp_servers=servers) as api:
        for _ in range(3):
            await api.agent.refresh_tools()
        assert {name.count("mcp__own__") for name in api.agent.toolbox.tools} == {0, 1}
        assert (await api.agent.invoke("mcp__own__ops__status", {"service": "web"})).status == "completed"
        async with over_http(api.host.url, TOKEN) as client:
            assert (await done(client, "mcp__own__ops__status", service="web"))["error"]["code"] == "TOOL_UNKNOWN"
        assert project.ran == ["status web"]


async def test_over_stdio_it_does_not_start_itself_for_ever(project):
    project.configure(mcp_servers={"own": {"command": sys.executable, "args": ["-m", "midwatch", "mcp"]}})
    async with over_stdio(project) as client:
        assert (await done(client, "ops__status", service="web"))["status"] == "completed"
        await until(lambda: "was started by itself" in (project.folder / "mcp.log").read_text())
