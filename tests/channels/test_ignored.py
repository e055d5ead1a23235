"""Why a chat message got no turn, as `explain` tells it. The platforms are loopback fakes."""

from support.bot_api import BOT as TELEGRAM_BOT
from support.bot_api import FORUM, GROUP
from support.drivers import serving
from support.drivers.slack import SocketDriver
from support.drivers.telegram import Telegram
from support.explaining import why
from support.project import until
from support.slack_api import BOT, CHANNEL, PEOPLE

from midwatch.store.jobs import RECEIVE, on
from midwatch.testing import ScriptedModel


async def test_slack_tells_each_message_that_it_left_alone(project):
    async with SocketDriver() as driver:
        driver.options["allowed_channels"] = [CHANNEL]
        async with serving(project, driver, ScriptedModel(then="Here.")) as agent:

            async def told(text, chat=CHANNEL, thread=None, **more):
                ts = await driver.slack.write(PEOPLE["bob"], text, chat, thread, **more)
                await driver.settled()
                link = f"https://acme.slack.com/archives/{chat}/p{ts.replace('.', '')}"
                return await why(agent, "ignored", f"{link}?thread_ts={thread}&cid={chat}" if thread else link)

            assert "did not mention the agent" in await told("private words")
            assert "MESSAGE_FROM_BOT" in await told(f"<@{BOT}> hello", bot_id="B0CI")
            assert "MESSAGE_EDITED" in await told(f"<@{BOT}> hello", edited={"user": PEOPLE["bob"]})
            driver.slack.chats["C0OTHER"] = {**driver.slack.chats[CHANNEL], "id": "C0OTHER"}
            assert "not in adapter.slack.allowed_channels" in await told(f"<@{BOT}> hello", "C0OTHER")
            whole = await why(agent, "ignored", driver.address)
            assert len(whole.splitlines()) == 3 and "private words" not in whole

            thread = await driver.say("hello")
            await driver.shown(thread, "Here.")
            assert not await why(agent, "ignored", thread)
            aside = await told(f"<@{PEOPLE['ann']}> look", thread=thread.split(":")[2])
            assert "someone else" in aside and await why(agent, "ignored") == aside


async def test_telegram_tells_each_message_that_it_left_alone(project):
    async with Telegram() as driver, serving(project, driver, ScriptedModel()) as agent:

        async def idle():
            return not await agent.desk.store.jobs.of_kind(on("telegram", RECEIVE))

        async def told(chat, text, **fields):
            driver.api.write(chat, text, **fields)
            await driver.api.acknowledged()
            await until(idle)
            return (await why(agent, "ignored", f"telegram:{chat}")).splitlines()[0]

        mention = f"@{TELEGRAM_BOT['username']} hello"
        assert f"add {GROUP} to adapter.telegram.allowed_chat_ids" in await told(GROUP, mention)
        assert "did not mention the agent" in await told(FORUM, "hello")
        assert "someone else" in await told(FORUM, "/ask@other_bot hello")
        assert "MESSAGE_FROM_BOT" in await told(FORUM, mention, **{"from": {**TELEGRAM_BOT, "id": 5}})
        assert "MESSAGE_UNREADABLE" in await told(FORUM, None, sticker={})


async def test_a_reply_that_the_platform_did_not_take_is_told(project):
    async with SocketDriver() as driver, serving(project, driver, ScriptedModel("Here.")) as agent:
        driver.fail("outage", 1000)
        thread = await driver.say("hello")
        await driver.settled()

        async def failed():
            return "HTTP 503" in (told := await why(agent, "response", thread)) and told

        assert "REPLY_UNDELIVERED" in await until(failed)


async def test_a_message_that_needed_no_mention_names_the_setting(project):
    async with SocketDriver() as driver:
        driver.options["respond"] = "all"
        async with serving(project, driver, ScriptedModel("Here.")) as agent:
            thread = f"{driver.address}:{await driver.slack.write(PEOPLE['bob'], 'hello')}"
            await driver.shown(thread, "Here.")
            assert "adapter.slack.respond is all" in await why(agent, "response", thread)


async def test_a_message_that_waits_for_a_scope_is_told(project):
    async with SocketDriver() as driver, serving(project, driver, ScriptedModel("Here.")) as agent:
        driver.slack.scopes.remove("users:read")
        thread = await driver.say("hello")
        await until(agent.desk.store.jobs.failing)
        told = await why(agent, "ignored", thread)
    assert "MESSAGE_HELD_UP" in told and "users:read" in told
