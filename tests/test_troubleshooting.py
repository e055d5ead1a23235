# ruff: noqa: E501
"""The page of codes is current, and each trouble that users of such agents meet has a test of its answer."""

import re
import runpy
from functools import cache
from pathlib import Path

import pytest
from support.explaining import why

from midwatch import app, host
from midwatch.errors import MidwatchError
from midwatch.messages import Completion, Text, Usage
from midwatch.testing import ScriptedModel

ROOT = Path(__file__).parent.parent

# Each symptom, whether it cannot happen or who names its cause and fix, and the test that shows so.
SYMPTOMS = """
# Starting
The model's key is not set | error | models/test_choice a_model_that_cannot_be_had_says_how_to_get_it
Ollama is chosen with no model | error | accounts/test_davepi_example a_start_that_fails_names_its_cause_and_fix
A provider or an auth mode is misspelt | error | accounts/test_davepi_example a_start_that_fails_names_its_cause_and_fix
Slack is on and lacks a token or its secret | error | accounts/test_davepi_example a_start_that_fails_names_its_cause_and_fix
Every restart signs browsers out | impossible | accounts/test_davepi_example no_session_secret_is_needed_and_only_a_new_one_signs_browsers_out
A variable's name is sent in place of its value | impossible | test_config an_unset_variable_fails_only_the_skill_that_uses_it
A token's variable is not set | error | test_troubleshooting an_unset_token_stops_the_start_with_its_line_and_variable
The config is not valid YAML | error | test_config a_file_that_cannot_be_used_says_where_and_why
The config has wrong values | doctor | test_doctor all_config_errors_are_listed_with_their_lines
A relative path depends on the working directory | impossible | test_config a_relative_path_starts_at_the_config_and_one_that_exists_only_here_is_an_error
The data folder cannot be written | error | accounts/test_davepi_example a_data_folder_that_cannot_be_written_stops_the_start

# Skills
A skill does not load | error | test_skills a_broken_skill_is_reported_with_file_and_line_and_the_others_load
A skill is skipped for its name or by the config | doctor | test_doctor_subsystems what_is_switched_off_used_up_or_overdue_is_told
A skill's folder lacks its files, or is looked for in the wrong place | doctor | test_doctor_subsystems a_skill_that_is_incomplete_or_elsewhere_is_told
Two skills have one name | impossible | test_skills the_later_path_wins_and_a_skill_can_import_its_own_modules
A tool is never called | explain | test_explain with_many_tools_it_tells_which_matched
A handler returns something that is not text | impossible | test_skills whatever_a_handler_returns_or_raises_becomes_a_result
A resolver that would ask is not consulted | impossible | test_skills resolve_human_decides_when_dynamic_only_raises_otherwise_and_fails_closed
A tool always asks, since its resolver is not found | error | test_skills a_dynamic_tool_whose_resolver_is_missing_or_nested_is_told_of
A skill's settings arrive empty | error | test_config config_for_a_misspelt_skill_warns

# Chats
Nothing answers, since nothing runs | doctor | test_doctor_subsystems it_tells_whether_the_agent_runs_and_what_keeps_it_from_being_ready
The bot is not in the channel, or lacks a scope or its app token | doctor | channels/test_slack_setup each_fault_of_a_set_up_is_named
The bot's token was rotated | error | channels/test_slack_transports a_bad_token_stops_the_start_and_is_named
The signing secret is wrong | error | channels/test_slack_transports only_a_fresh_and_true_signature_is_let_in
Slack sends no events, or to another address | explain | test_troubleshooting a_message_that_never_arrived_is_laid_to_the_process_the_events_or_the_secret
A Slack message gets no answer | explain | channels/test_ignored slack_tells_each_message_that_it_left_alone
A Telegram message gets no answer | explain | channels/test_ignored telegram_tells_each_message_that_it_left_alone
Every message gets an answer | explain | channels/test_ignored a_message_that_needed_no_mention_names_the_setting
Slack refuses a table's blocks | impossible | channels/test_renders a_wide_table_fits_the_platforms_limits
A chart is too much for the chat | error | channels/test_renders a_chart_that_cannot_be_drawn_costs_only_itself

# Turns
It forgets what was just said | explain | test_explain it_tells_what_history_the_model_had
History is gone after a restart | impossible | test_prompt within_an_epoch_each_request_extends_the_last_even_across_restarts
It calls tools without end | error | test_turns a_looping_model_is_stopped_and_can_be_told_to_go_on
It repeats a call that fails | error | test_turns a_model_that_repeats_a_failing_call_is_stopped_with_the_error
The model names a tool that does not exist | error | test_approvals an_unknown_tool_gets_a_suggestion
The model invents or breaks an argument | error | http_tools/test_requests a_model_that_breaks_the_schema_is_told_how_and_tries_again
A small model mangles its arguments | error | test_turns malformed_arguments_and_odd_ids_leave_a_history_that_providers_accept
A small model writes its calls as text | impossible | test_turns other_leaked_markup_is_sent_back_and_never_becomes_the_answer
A model answers without its tools | explain | test_explain a_turn_is_told_whole_across_its_approval_and_a_turn_in_between
A provider refuses one tool's schema | impossible | models/test_quirks claude_is_not_offered_a_tool_whose_field_it_would_refuse
Ollama does not have the model | doctor | test_doctor a_model_that_ollama_lacks_gets_the_command_that_fetches_it
A greeting matches no tool | error | test_tool_search casual_chat_is_answered_unless_small_talk_is_off
A model's failure passes for no match | impossible | test_tool_search a_model_that_fails_is_not_reported_as_no_match
A request in another language finds no tool | impossible | test_tool_search an_arabic_request_reaches_an_english_tool_and_the_next_needs_no_search
A direct call works and chat does not | error | http_tools/test_files where_invoke_works_and_chat_does_not_the_missing_model_is_named
The cache misses: it is off, or the tools or the persona changed | explain | test_explain each_miss_of_the_cache_has_its_cause
The cache misses: each turn starts afresh, or memory was rewritten | explain | test_troubleshooting a_prompt_that_was_built_anew_has_its_cause
The cache misses: a pause, or a provider that has none | explain | test_explain a_miss_with_an_unchanged_prompt_is_laid_to_time_size_or_provider

# Approvals and choices
A call ran without asking | explain | test_explain it_names_the_rule_override_grant_or_pause_that_decided
It stopped asking by itself | impossible | test_grants after_three_approvals_the_card_offers_to_stop_asking_and_nothing_more
A call that was approved before asks again | explain | test_explain it_tells_why_a_call_that_was_approved_before_asks_again
Nobody answered, and it counts as denied | impossible | test_approvals an_approval_expires_on_time_and_is_not_called_denied
An approval runs out too soon | explain | test_explain an_approval_that_came_to_nothing_stays_with_its_turn
A long wait ties up a thread | impossible | test_approvals waiting_holds_no_task_thread_or_lock
A choice runs out too soon | error | http_tools/test_flows a_choice_that_expires_too_soon_names_the_setting
A deploy ends every open flow | impossible | http_tools/test_flows a_deploy_voids_only_the_waits_of_the_tools_that_it_changed
Two instances corrupt one flow | impossible | http_tools/test_flows two_instances_that_answer_at_once_send_one_write

# MCP servers and HTTP APIs
A server's tools are missing | error | mcp_client/test_connections dead_servers_take_nothing_else_down_and_operator_and_model_are_told
A server cannot be reached from here | doctor | test_doctor_subsystems all_that_hangs_is_named_and_the_command_ends
A new tool needs a restart | impossible | mcp_client/test_connections a_server_that_cannot_notify_is_listed_again_on_request_and_when_its_list_is_old
A call hangs | error | mcp_client/test_connections a_call_that_hangs_ends_at_its_timeout_is_not_repeated_and_holds_up_no_other
A dependency's map fills the wrong field | error | http_tools/test_files a_fault_is_found_at_the_start
An API's key is not set | error | http_tools/test_files a_fault_is_found_at_the_start
An API answers 401 or 403 | error | http_tools/test_network rejected_credentials_are_named_and_not_tried_again
An API redirects | error | http_tools/test_network no_redirect_cookie_proxy_or_netrc_comes_into_play
An answer no longer fits its schema | error | http_tools/test_requests an_unfit_answer_is_an_error_that_does_not_hide_that_a_write_ran
A circuit is open | error | http_tools/test_network a_circuit_opens_for_one_tool_and_lets_one_probe_through
A write may or may not have run | error | http_tools/test_network a_write_that_loses_its_answer_is_sent_once_and_stays_uncertain

# Accounts
The service's token has expired | error | accounts/test_davepi_example a_bearer_that_has_expired_is_named_with_its_fix
Production has a token that lasts minutes | doctor | test_doctor_subsystems a_service_token_that_runs_out_is_told_beforehand
A person is not linked yet | error | accounts/test_pages an_unlinked_caller_gets_401_with_a_link_and_is_served_once_it_has_signed_in
A person must link again after each restart | impossible | accounts/test_tokens an_account_survives_a_restart_and_is_renewed_just_before_it_expires
A link is used up or too old | error | accounts/test_pages a_link_that_is_gone_says_why_and_how_to_get_another
A post to the OAuth callback is refused | error | accounts/test_pages posting_to_the_oauth_callback_is_refused_with_the_way_that_works
Remembering needs a role at the backend | impossible | accounts/test_davepi_example remembering_needs_no_role_at_the_backend
A page on another origin cannot chat | error | api/test_limits only_a_listed_origin_is_let_in
A secure cookie never comes back over HTTP | error | accounts/test_davepi_example a_start_that_fails_names_its_cause_and_fix

# Memory and lessons
A write to memory names a path outside it | error | test_memory memory_reaches_nothing_outside_its_folder_nor_the_projects_own_files
MEMORY.md is not in the prompt | explain | test_explain it_tells_what_memory_was_shown
A write to memory waits for the next conversation | impossible | test_prompt an_addition_to_memory_goes_in_the_newest_message_and_a_removal_starts_an_epoch
A turn gets no lesson | explain | test_explain it_tells_why_no_lesson_was_shown
The loop's key is malformed, revoked or missing, or its server is down or another | error | loop/test_client a_failure_warns_once_and_goes_on_or_raises
A key's role may not change the policy or the kill switch | error | loop/test_routes the_header_lowers_a_grade_and_never_raises_it
The second run is in another env | error | loop/test_client run_two_gets_the_lesson_and_a_context_without_it_says_why
The first run taught nothing, never ended or is not reflected on yet | error | loop/test_client a_run_with_nothing_to_learn_an_unended_one_and_an_unfinished_reflection
The kill switch is on | error | loop/test_client the_kill_switch_warns_once_and_ends
A lesson waits for review | error | loop/test_client a_pending_lesson_is_given_once_it_is_accepted
A lesson is kept to who taught it | error | loop/test_client another_key_is_told_that_a_lesson_is_not_shared
Events are lost when the process exits | error | loop/test_client exit_ends_open_runs_and_says_what_it_could_not_send
An outcome is not sent | error | loop/test_client nothing_to_record_and_no_init
Recall finds nothing, for its run, kind or lane | error | loop/test_client an_empty_recall_says_what_kept_the_note_out
A note is not found right after it was stored | impossible | test_recall a_note_of_another_process_is_found_at_once_and_is_gone_when_that_deletes_it
A context is empty | error | learning/test_context every_empty_answer_has_its_reason_and_stores_nothing
A context is smaller than its matches | error | learning/test_context the_block_fits_its_budget_and_drops_the_weakest_first
One run's data shows in another | impossible | test_recall no_note_crosses_a_wall
A deleted run leaves data behind | impossible | loop/test_routes links_share_notes_and_a_deleted_run_leaves_nothing
A framework's adapter does not connect | doctor | loop/test_mubit_sdk doctor_accepts_the_key_that_the_command_prints_and_no_other
"""


@cache
def named_in(file):
    return re.findall(r"def test_(\w+)", (ROOT / "tests" / f"{file}.py").read_text())


def test_each_symptom_has_its_test():
    rows = [line.split(" | ") for line in SYMPTOMS.splitlines() if line and not line.startswith("#")]
    assert {answer for _, answer, _ in rows} == {"impossible", "error", "doctor", "explain"}
    assert [symptom for symptom, _, test in rows if test.split()[1] not in named_in(test.split()[0])] == []


def test_a_message_that_never_arrived_is_laid_to_the_process_the_events_or_the_secret(midwatch):
    said = midwatch("explain", "https://acme.slack.com/archives/C0123ABCD/p1712345678000100").err
    assert all(it in said for it in ("never arrived", "midwatch doctor", "slack manifest", "signing secret"))


async def test_an_unset_token_stops_the_start_with_its_line_and_variable(project):
    project.write(
        "config.yaml", "adapter:\n  slack:\n    bot_token: ${NO_TOKEN}\n    api_url: http://127.0.0.1:1\n"
    )
    with pytest.raises(MidwatchError, match=r"config.yaml:3: adapter.slack.bot_token needs \$\{NO_TOKEN\}.* \.env"):
        async with host.serve(app.load_project(project.config)):
            pass


async def test_a_prompt_that_was_built_anew_has_its_cause(project, clock):
    async def asked():
        await agent.chat("hello", "inc")
        return await why(agent, "cache")

    project.configure(sessions={"idle_seconds": 5})
    project.write("memory/MEMORY.md", "Old.")
    missing = Completion((Text("ok"),), usage=Usage(cache_write_tokens=5000))
    async with project.open(ScriptedModel(then=missing)) as agent:
        assert "the conversation's first" in await asked()
        project.write("memory/MEMORY.md", "New.")
        assert "text was changed in MEMORY.md" in await asked()
        clock.advance(6)
        assert "idle for sessions.idle_seconds" in await asked()


@pytest.fixture
def write_page(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts/codes")
    return runpy.run_path(ROOT / "scripts/codes/page.py")["main"]


def test_the_page_has_every_code_as_the_source_has_it_now(write_page):
    assert write_page(ROOT, check=True) == []
    assert not re.findall(r"⟨…⟩|\*\* \w+ ⟨[^⟩]*⟩\.\n", (ROOT / "docs/troubleshooting.md").read_text())


SOURCE = """
MOST = 2 * 8
LATE = "TOO_LATE"

class MidwatchError(Exception):
    def __init__(self, code, cause, fix=""): ...

class Down(MidwatchError): ...

def _bad(why):
    return Down(LATE, f"The order {why}.", "Ask again.")

def check(order):
    if order.big:
        cause = f"{order.id} has over {MOST} <items>."
        raise MidwatchError("TOO_BIG", cause, "Split it.")
    raise _bad("has expired")
"""


def test_a_new_code_reaches_the_page_by_itself_unless_it_has_no_fix(write_page, project):
    page, root = project.write("docs/troubleshooting.md", "# Ours\n"), project.folder
    project.write("src/midwatch/orders.py", SOURCE)
    project.write("scripts/codes/notes.yaml", "{}")
    assert "out of date" in write_page(root, check=True)[0]
    assert write_page(root, check=False) == write_page(root, check=True) == []
    text = page.read_text()
    assert text.startswith("# Ours") and "### TOO_LATE\n\n- The order has expired.\n  **Fix:** Ask again." in text
    assert "- ⟨order⟩ has over 16 \\<items>.\n  **Fix:** Split it." in text

    project.write("src/midwatch/more.py", 'raise Down("NO_FIX", "It broke.")')
    project.write("scripts/codes/notes.yaml", "GONE: {fix: None is needed.}")
    gone, unfixed = write_page(root, check=False)
    assert "GONE" in gone and "more.py:1: NO_FIX" in unfixed
