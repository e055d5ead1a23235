"""The demo. Its model is scripted, and so is the one that stands for the user's."""

import re

from support.command import answer, status
from support.console import signed_in

from midwatch.testing import call


def test_with_no_model_it_finds_fixes_and_checks_and_says_it_is_scripted(midwatch, project):
    result = midwatch("demo", "--yes")
    assert result.status == 0 and "SCRIPTED" in result.out and "checkout is healthy" in result.out
    assert "large result digested" in result.err and "Approved by --yes" in result.err
    assert not (project.folder / ".midwatch").exists()


def test_with_no_terminal_it_approves_nothing(midwatch):
    result = midwatch("demo", stdin=b"y\n")
    assert result.status == 0 and "nothing was approved" in result.out and "still broken" in result.out


def test_a_denial_leaves_it_broken(terminal):
    child = terminal("midwatch demo")
    answer(child, "Run checkout__set_config?", "n")
    child.expect_exact("I changed nothing")
    child.expect_exact("still broken")
    answer(child, "Press Enter to end the demo.", "")
    assert status(child) == 0


def test_a_question_at_the_card_does_not_derail_it_and_it_ends_in_the_console(terminal):
    child = terminal("midwatch demo")
    answer(child, "Run checkout__set_config?", "why?")
    child.expect_exact("I am a script")
    answer(child, "Run checkout__set_config?", "y")
    child.expect_exact("checkout is healthy")
    child.expect(r"(http://\S+)\s")
    page = signed_in(child.match[1])
    assert "approved checkout__set_config" in page and "<strong>Fixed.</strong>" in page


def test_the_users_model_gets_only_the_demos_tools_and_is_not_taken_at_its_word(midwatch, serve):
    server = serve(call("checkout__set_config", key="workers", value=8), "Fixed!")
    result = midwatch("demo", "--yes")
    assert result.status == 1 and "still broken" in result.out and "SCRIPTED" not in result.out
    assert {re.sub("__.*", "", tool["name"]) for tool in server.requests[0]["tools"]} == {"checkout", "results"}
    assert "SCRIPTED" in midwatch("demo", "--yes", "--scripted").out and len(server.requests) == 2
