"""The manifest, doctor, onboarding and the slack skill, against a loopback Slack. The model is scripted."""

import json
from contextlib import aclosing

import pytest
from support.drivers import serving
from support.drivers.slack import SocketDriver
from support.project import told, until
from support.slack_api import BOT, CHANNEL, PEOPLE

from midwatch import app, host
from midwatch.channels.contract import File
from midwatch.errors import MidwatchError
from midwatch.testing import ScriptedModel, call

ANN, BOB, CY = PEOPLE.values()
ONBOARDING = {"enabled": True}


@pytest.fixture
async def chat():
    async with SocketDriver() as driver:
        yield driver


@pytest.fixture
def slack(chat):
    return chat.slack


async def examine(project, chat, **blocks):
    project.configure(**{**chat.settings(), **blocks})
    [channel] = host.build_channels(app.load_project(project.config))
    async with aclosing(channel):
        found = [each async for each in channel.examine()]
    return [it for it in found if isinstance(it, str)], [it for it in found if isinstance(it, MidwatchError)]


async def test_the_manifest_has_exactly_the_scopes_that_are_used(project, chat, slack):
    """The fake refuses a call whose scope is not in the manifest, and records those that were needed."""
    manifest = json.loads(project.cli("slack", "manifest").stdout)
    slack.manifest, slack.scopes = manifest, set(manifest["oauth_config"]["scopes"]["bot"])
    slack.groups["S0ONCALL"] = [ANN]
    slack.add_chat("C0NEW", "new", [ANN])
    chats = [slack.add_chat("C0SECRET", "secret", is_private=True), slack.add_chat("G0TRIO", is_mpim=True)]
    chats += [CHANNEL, slack.add_dm(BOB)]
    chat.options["allowed_channels"] = [*chats, "C0NEW"]

    async def once_marked(request):
        await until(lambda: "reactions:write" in slack.used)
        return "Hello."

    model = ScriptedModel(then=once_marked)
    async with serving(project, chat, model, human={"approvers": ["S0ONCALL"]}, onboarding=ONBOARDING):
        for id in chats:
            await chat.shown(await chat.say("hi", thread=f"slack:{id}", image=b"png"), "Hello.")
        await chat.react(await chat.shown("slack:C0NEW", "Hello."), "👍", "ann")
        await chat.host.stations["default"].channel("slack:").send(chat.address, File("a.txt", b"a", "", "A"))
    assert slack.used == slack.scopes


def test_the_manifest_follows_the_config(midwatch, project):
    project.configure(bot={"name": "Ops Bot"}, adapter={"slack_http": {"bot_token": "${NOT_YET}"}})
    assert midwatch("slack", "manifest").status == midwatch("slack", "manifest", "--url", "bot.test").status == 2
    manifest = midwatch("slack", "manifest", "--url", "https://bot.test/").json
    settings = manifest["settings"]
    assert (manifest["features"]["bot_user"]["display_name"], settings["socket_mode_enabled"]) == ("ops-bot", False)
    urls = {settings[part]["request_url"] for part in ("event_subscriptions", "interactivity")}
    assert urls == {"https://bot.test/slack/events"}


async def test_a_sound_set_up_has_no_problem_and_nothing_is_posted(project, chat, slack):
    slack.groups["S0ONCALL"] = [CY]
    good, problems = await examine(
        project, chat, human={"approvers": ["ann", "S0ONCALL"]}, people={"ann": "slack:U0ANN"}
    )
    assert problems == [] and not slack.posts[CHANNEL] and not slack.connections
    assert all(words in "\n".join(good) for words in ("@midwatch in Acme", "#ops", "Ann (U0ANN)", "S0ONCALL"))


async def test_each_fault_of_a_set_up_is_named(project, chat, slack):
    slack.scopes.remove("files:write")
    slack.add_chat("C0AWAY", "away", [ANN]), slack.add_user("U0GUS", "Gus", is_restricted=True)
    chat.options.update(app_token="wrong-token", allowed_channels=["C0AWAY", "C0GONE", "#ops"])
    _, problems = await examine(project, chat, human={"approvers": ["U0GUS", "U0NOBODY", "S0GONE"]})
    named = ["files:write", "app_token", "not in #away", "C0GONE", "#ops", "is a guest", "U0NOBODY", "S0GONE"]
    assert all(words in problem.cause and problem.fix for words, problem in zip(named, problems, strict=True))
    chat.options.update(allowed_channels=[])
    _, problems = await examine(project, chat, human={"approvers": ["@ann"]})
    assert [problem.code for problem in problems[2:]] == ["CHANNEL_NOT_SERVED", "NO_APPROVERS"]


async def test_onboarding_reads_the_channel_proposes_its_facts_and_introduces_itself_once(project, chat, slack):
    slack.add_chat("C0PAY", "payments", [ANN, CY], purpose={"value": "Card payments"})
    slack.users[CY]["profile"]["title"] = "SRE"
    slack.add_message("C0PAY", user=ANN, text="Cy owns the ledger")
    write = call("memory__memory_write", path="MEMORY.md", content="Cy owns the ledger\n", mode="overwrite")
    model = ScriptedModel([call("slack__slack_get_members"), call("slack__slack_get_history")], write, "Hello all.")
    async with serving(project, chat, model, onboarding=ONBOARDING) as agent:
        await slack.invite("C0PAY")
        card = await chat.card("slack:C0PAY")
        assert (await chat.messages("slack:C0PAY"))[0].text == "Hello all."
        assert "+Cy owns the ledger" in card.text and not agent.desk.memory.exists("MEMORY.md")
        await chat.press(card, "Approve")
        await until(lambda: agent.desk.memory.read("MEMORY.md"))
        await slack.invite("C0PAY")
        await slack.invite(CHANNEL, slack.add_user("U0DEE", "Dee"))
        await chat.settled()
    assert "#payments (C0PAY)" in told(model.requests[0]) and len(model.requests) == 3
    assert all(words in told(model.requests[1]) for words in ("SRE", "Card payments", "Ann: Cy owns the ledger"))


async def test_allowed_channels_are_onboarded_at_the_start_with_the_projects_own_prompt(project, chat, slack):
    project.write("onboarding.md", 'Greet {channel_name} ({channel_id}) as {"a": {b}}.')
    chat.options["allowed_channels"] = [slack.add_chat("C0NEW", "new", [ANN]), CHANNEL]
    model = ScriptedModel(then="Hello all.")
    async with project.open(model) as agent:
        agent.desk.store.skill_state("onboarding").set(f"done:{CHANNEL}", True)  # as imported from mithai
    async with serving(project, chat, model):
        await chat.settled()
    assert model.requests == []
    for _ in range(2):
        async with serving(project, chat, model, onboarding=ONBOARDING):
            await chat.shown("slack:C0NEW", "Hello all.")
            await chat.settled()
    prompts = sorted(request.messages[0].parts[-1].text for request in model.requests)
    assert prompts == ['Greet new (C0NEW) as {"a": {b}}.']


@pytest.mark.parametrize(
    ("here", "there", "may"),
    [
        ("C0SECRET", "C0SECRET", True),
        ("C0OPS", "C0NEWS", True),
        ("C0SECRET", "C0NEWS", True),
        ("D0ANN", "C0SECRET", True),
        ("D0BOB", "C0SECRET", False),
        ("C0OPS", "C0SECRET", False),
        ("C0NEWS", "C0SECRET", False),  # it has the same members, but anyone may look in
        ("C0OPS", "D0ANN", False),
        ("D0BOB", "D0ANN", False),
        ("C0GUESTS", "C0NEWS", False),
        ("C0OPS", "C0UNLISTED", False),
    ],
)
async def test_the_skill_reads_only_what_the_whole_audience_could(project, chat, slack, here, there, may):
    slack.add_chat("C0SECRET", "secret", [BOT, ANN], is_private=True), slack.add_chat("C0NEWS", "news", [BOT, ANN])
    slack.add_chat("C0GUESTS", "guests", [BOT, ANN, slack.add_user("U0GUS", "Gus", is_restricted=True)])
    slack.add_dm(ANN), slack.add_dm(BOB)
    chat.options["allowed_channels"] = list(slack.chats)
    slack.add_chat("C0UNLISTED", "unlisted"), slack.add_message(there, user=ANN, text="the plan")
    reads = [call(f"slack__slack_get_{what}", channel_id=there) for what in ("history", "members")]
    model = ScriptedModel(reads, "Done.")
    async with serving(project, chat, model):
        await chat.shown(await chat.say("read it", "bob" if here == "D0BOB" else "ann", f"slack:{here}"), "Done.")
    assert ("the plan" in told(model.requests[1]), ANN in told(model.requests[1])) == (may, may)


async def test_the_skill_reads_threads_and_large_rosters_within_the_rate_limits(project, chat, slack):
    slack.chats[CHANNEL]["members"] += [slack.add_user(f"U{number}", f"Person {number}") for number in range(1500)]
    root = slack.add_message(CHANNEL, user=ANN, text="question")["ts"]
    slack.add_message(CHANNEL, root, user=CY, text="answer")
    project.configure(**chat.settings())
    async with project.open() as agent:
        members = await agent.invoke("slack__slack_get_members", {"channel_id": CHANNEL})
        history = await agent.invoke("slack__slack_get_history", {"channel_id": CHANNEL})
        thread = await agent.invoke("slack__slack_get_history", {"channel_id": CHANNEL, "thread_ts": root})
        stranger = await agent.invoke("slack__slack_get_history", {"channel_id": CHANNEL}, by="a-program")
    assert len(members.data["members"]) == 1504 and slack.limited == []
    assert f"thread_ts {root}" in history.text and "answer" not in history.text and "Cy: answer" in thread.text
    assert stranger.error.code == "SLACK_NOT_VISIBLE"


async def test_posting_asks_pings_no_crowd_and_stays_where_it_may(project, chat, slack):
    slack.add_chat("C0NEWS", "news"), slack.add_chat("C0SECRET", "secret", [BOT, ANN], is_private=True)
    slack.add_chat("C0VENDOR", "vendor", is_ext_shared=True)
    posts = [call("slack__slack_send_message", channel_id=id, text="<!here> fixed") for id in slack.chats]
    model = ScriptedModel(*posts[:0:-1], "Posted.")
    async with serving(project, chat, model):
        thread = await chat.say("tell everyone")
        card = await chat.card(thread)
        assert "#news (C0NEWS)" in card.text and not slack.posts["C0NEWS"]
        await chat.press(card, "Approve")
        await chat.shown(thread, "Posted.")
    [posted] = await chat.messages("slack:C0NEWS")
    assert "fixed" in posted.text and posted.pings == [] and not slack.posts["C0SECRET"] + slack.posts["C0VENDOR"]
