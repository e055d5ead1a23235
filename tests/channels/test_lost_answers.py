"""Slack, or a proxy before it, does what it was asked and then answers wrongly or not at all."""

import pytest
from aiohttp import web
from support.drivers import serving
from support.drivers.slack import SocketDriver
from support.project import until
from support.slack import FakeSlack

from midwatch.testing import ScriptedModel, call


class Garbling(FakeSlack):
    """Replaces the answer to the first call that holds `words`."""

    words = body = None

    async def _call(self, request):
        response = await super()._call(request)
        if self.words and self.words in f"{request.path} {dict(await request.post())}":
            self.words = None
            return web.Response(body=self.body, content_type="application/json")
        return response


@pytest.fixture
async def driver():
    driver = SocketDriver()
    driver.slack = Garbling()
    async with driver:
        yield driver


@pytest.mark.parametrize("body", [b"[null]", b"\xff\xfe", b'{"ok": true}'])
async def test_rubbish_in_answer_to_a_look_up_loses_no_message(project, driver, body):
    driver.slack.words, driver.slack.body = "users.info", body
    async with serving(project, driver, ScriptedModel("It is up.")):
        thread = await driver.say("is the db up?")
        await until(lambda: not driver.slack.words)
        await driver.shown(thread, "It is up.")


async def test_a_card_that_was_posted_and_not_recorded_shows_its_decision(project, driver):
    driver.slack.words, driver.slack.body = "Approval needed", b"<html>"
    async with serving(project, driver, ScriptedModel(call("ops__restart", service="checkout"), "Restarted.")):
        thread = await driver.say("restart checkout")
        card = await driver.card(thread)
        await driver.press(card, "Approve")
        await driver.shown(thread, "Restarted.")
        await driver.press(card, "Approve")  # on a slow machine the first press is answered before it is heard
        await driver.shown(thread, "Approved by Ann")
    assert project.ran == ["restart checkout"]
