"""The manual's ways to reach `midwatch run`. The model is scripted, and the platforms are stand-ins."""

import json
import re
import shutil
import subprocess

import yaml
from support.backends import Davepi
from support.bot_api import ANN, TOKEN, BotApi
from support.manual import ROOT, quoted
from support.mcp_client import over_http, use
from support.project import until
from support.reader import parse
from support.servers import missing
from support.slack import FakeSlack
from support.slack_api import APP_TOKEN, BOT, BOT_TOKEN

from midwatch.api import pages
from midwatch.testing import call

RESTART = call("ops__restart", service="checkout")


def with_slack(reader, **blocks):
    """A workspace that has the ids which the manual uses."""
    slack = reader.beside(FakeSlack())
    slack.groups["S0456EFGH"] = [slack.add_user("U0123ABCD", "Dee")]
    slack.add_chat("C0123ABCD", "on-call", [BOT, "U0123ABCD"])
    own = {"bot_token": BOT_TOKEN, "app_token": APP_TOKEN, "api_url": f"{slack.url}/api/"}
    reader.project.configure(adapter={"slack": own}, human={"approvers": ["U0123ABCD"]}, **blocks)
    return slack


def posted(reader, slack, words):
    reader.portal.call(until, lambda: words in str(slack.posts["C0123ABCD"]))


def test_schedules(reader):
    slack = with_slack(reader)
    reader.follow(quoted("schedules.md", "schedule add"))
    assert "Done." in str(slack.posts["C0123ABCD"])
    assert [it["label"] for it in reader.midwatch("schedule", "list", "--json").json] == ["cert"]


def test_the_api(reader, project):
    slack = with_slack(reader)
    reader.model.lines += [RESTART, "Restarted.", "Deploy 7 is healthy."]
    reader.fills["ID"] = reader.follow(quoted("http.md", "keys create deploy-bot"))[-1].json["pending"][0]["id"]
    assert reader.follow(quoted("http.md", "--role approver"))[-1].json["text"] == "Restarted."
    assert reader.follow(quoted("http.md", "/api/trigger"))[0].json["posts_to"] == "slack:C0123ABCD"
    posted(reader, slack, "Deploy 7 is healthy.")


def test_slack(reader, project):
    project.config.unlink()
    assert "api.slack.com/apps" in reader.follow(quoted("slack.md", "init --slack"))[0].out
    slack = with_slack(reader)
    reader.follow(quoted("slack.md", "midwatch doctor"))
    reader.portal.call(until, lambda: slack.sockets)
    reader.portal.call(slack.write, "U0123ABCD", f"<@{BOT}> how full are the disks?", "C0123ABCD")
    posted(reader, slack, "Done.")


def test_telegram(reader, project, caplog):
    api = reader.beside(BotApi())
    project.write(".env", quoted("telegram.md", "TELEGRAM_BOT_TOKEN=").replace("123456789:AA...", TOKEN))
    own = yaml.safe_load(quoted("telegram.md", "allowed_chat_ids: []"))["adapter"]["telegram"] | {
        "api_url": api.url
    }
    project.configure(adapter={"telegram": own | {"allowed_chat_ids": [ANN], "api_url": api.url}})
    reader.portal.call(api.write, ANN, "which filesystem is fullest?", "ann")
    reader.follow(quoted("telegram.md", "midwatch doctor"))
    reader.portal.call(until, lambda: "Done." in str(api.called("sendMessage")))


def test_coming_from_davepi_agent(reader, project, clock):
    davepi = reader.beside(Davepi(clock).serving())
    reader.beside(davepi.with_mcp())
    project.write("examples/davepi/config.yaml", (ROOT / "examples/davepi/config.yaml").read_text())
    reader.fills["http://localhost:5050"] = davepi.url
    reader.follow(f"export PORT={reader.port}")
    refused = reader.follow(quoted("identity.md", "DAVEPI_URL"), {"curl": 22})[-1]
    assert "401" in refused.err and "/link/" in refused.json["error"]["linkUrl"]


def test_an_alert(reader):
    slack = with_slack(reader, alerts={"channel": "slack:C0123ABCD"})
    reader.follow(quoted("alerts.md", "--role alerts"))
    assert reader.follow(quoted("alerts.md", "curl"))[0].json["new"] == 1
    posted(reader, slack, "Done.")


def test_a_key_for_prometheus(reader, project):
    project.configure(telemetry={"enabled": True, "exporter": "none"})
    reader.fills["/etc/prometheus/midwatch.key"] = "midwatch.key"
    reader.follow(quoted("telemetry.md", "--role metrics") + "midwatch run")
    [scraped] = reader.follow('curl localhost:8420/metrics -H "Authorization: Bearer $(cat midwatch.key)"')
    assert "midwatch_store_up" in scraped.out


def test_mcp_clients(reader, project):
    local = json.loads(quoted("mcp-server.md", '"command"'))["mcpServers"]["midwatch"]
    assert local["command"] == "midwatch" and parse(local["args"])["config"]
    remote = json.loads(quoted("mcp-server.md", '"url"'))["mcpServers"]["midwatch"]
    assert (remote["url"], remote["headers"]) == ("http://127.0.0.1:8420/mcp", {"Authorization": "Bearer THE_KEY"})
    _, key = reader.follow("midwatch run; midwatch keys create editor")

    async def status():
        async with over_http(reader.host.url, key.out.strip()) as client:
            return await use(client, "ops__status", service="web")

    assert reader.portal.call(status)["status"] == "completed"


def test_the_widgets_tag(reader):
    tag = quoted("console.md", "<script")
    [path] = re.findall(r'src="https://[^/]+(.*?)"', tag)
    script = reader.follow(f"midwatch run; curl localhost:8420{path}")[1].out
    read = re.search(r"\{(.*)\} = script.dataset", script)[1]
    assert re.findall(r"data-(\w+)", tag) == ["key"] and "key" in read


def test_a_page_takes_over_a_session():
    """The sign-in page's own script sends it."""
    page = pages.linked("ann", "mws_1", ["https://shop.example.com"]).body.decode()
    browser = """
        let heard, authorization, error = {linkUrl: "https://agent.example.com/link/1"};
        const addEventListener = (_, listener) => heard = listener, open = () => {};
        const opener = {postMessage: data => heard({origin: "https://agent.example.com", data})};
    """
    sent = re.search(r"<script.*?>(.*)</script>", page)[1]
    code = browser + quoted("identity.md", "addEventListener") + sent + "console.log(authorization)"
    node = shutil.which("node") or missing("Node.js", "install it")
    assert subprocess.check_output([node, "-e", code], text=True) == "Bearer mws_1\n"
