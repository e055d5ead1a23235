"""Links, keys, sessions, and what keeps other sites out. The model is scripted."""

from support.api import TOKEN
from support.console import console, in_browser, tab

from midwatch.testing import ScriptedModel


@in_browser
async def test_a_link_signs_a_browser_in_and_signing_out_ends_it(project, browser):
    async with console(project, ScriptedModel()) as operator, tab(browser, await operator.link("/chat")) as page:
        assert page.url.endswith("/console/chat")
        await page.get_by_role("button", name="Sign out").click()
        await page.get_by_label("Key").fill("wrong")
        await page.keyboard.press("Enter")
        await page.get_by_text("That key is unknown").wait_for()
        await page.get_by_label("Key").fill(TOKEN)
        await page.keyboard.press("Enter")
        await page.get_by_text("the API token").wait_for()
