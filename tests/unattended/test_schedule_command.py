"""`midwatch schedule`. The model is a scripted one on loopback."""

import pytest

from midwatch.testing import call

ADD = ("schedule", "add", "backup", "Check the backup.", "--cron", "0 9 * * MON-FRI", "--tz", "Asia/Tokyo")


def test_a_schedule_is_added_listed_paused_resumed_and_removed(midwatch):
    assert midwatch("schedule", "list", "--json").json == []
    assert "At 09:00 on Monday through Friday, in Asia/Tokyo. The next run is on" in midwatch(*ADD).out
    assert "T09:00:00+09:00" in midwatch("schedule", "list").out
    assert midwatch("schedule", "pause", "backup").status == 0
    [entry] = midwatch("schedule", "list", "--json").json
    assert entry["paused"] and (entry["next_run"], entry["task_text"]) == (None, "Check the backup.")
    assert "The next run is on" in midwatch("schedule", "resume", "backup").out
    assert midwatch("schedule", "rm", "backup").status == 0
    assert "There are no schedules." in midwatch("schedule", "list").err


def test_the_zone_is_this_machines_when_it_is_added(project):
    added = project.cli("schedule", "add", "a", "x", "--cron", "@daily", "--json", env={"TZ": "America/Denver"})
    assert added.returncode == 0
    assert project.json("schedule", "list")[0]["timezone"] == "America/Denver"


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (ADD[1:], 1, "SCHEDULE_EXISTS"),
        (("add", "b", "x"), 2, "exactly one of --cron and --at"),
        (("add", "b", "x", "--cron", "99 x y z w"), 1, "SCHEDULE_BAD_CRON"),
        (("add", "b", "x", "--at", "yesterday"), 1, "SCHEDULE_BAD_TIME"),
        (("add", "b", "x\udcff", "--at", "+1h"), 1, "SCHEDULE_BAD_TASK"),
        (("add", "b", "x", "--at", "+1h", "--channel", "slack:C1"), 1, "CHANNEL_NOT_SERVED"),
        (("rm", "back"), 1, 'Did you mean "backup"?'),
        (("run", "\udcff"), 1, "SCHEDULE_UNKNOWN"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(midwatch, arguments, status, words):
    midwatch(*ADD)
    before, ended = midwatch("schedule", "list", "--json").json, midwatch("schedule", *arguments)
    assert ended.status == status and words in ended.err
    assert midwatch("schedule", "list", "--json").json == before


def test_run_prints_the_result_keeps_it_and_leaves_the_next_run_as_it_was(midwatch, serve):
    serve("The backup is fine.")
    before = midwatch(*ADD, "--json").json
    ended = midwatch("schedule", "run", "backup")
    assert ended.status == 0 and "The backup is fine." in ended.out
    [entry] = midwatch("schedule", "list", "--json").json
    assert (entry["next_run"], entry["last_status"]) == (before["next_run"], "completed")
    assert "The backup is fine." in midwatch("logs", "show", entry["last_conversation"]).out


def test_run_waits_for_an_approval_and_does_not_start_another_meanwhile(project, midwatch, serve):
    serve(call("ops__restart", service="db"), "Restarted.")
    midwatch(*ADD)
    ended = midwatch("schedule", "run", "backup", "--json")
    assert ended.status == 3 and "SCHEDULE_BUSY" in midwatch("schedule", "run", "backup").err
    assert "Restarted." in midwatch("approvals", "approve", ended.json["pending"][0]["id"]).out
    assert project.ran == ["restart db"]


def test_a_secret_in_a_task_is_not_stored(project, midwatch):
    project.write(".env", "DB_PASSWORD=hunter2-x81Kq\n")
    added = midwatch("schedule", "add", "a", "Log in with hunter2-x81Kq", "--at", "+1h", "--json")
    assert "REDACTED" in added.json["task_text"]


def test_a_wrong_setting_is_named_even_with_the_skill_disabled(project, midwatch):
    project.configure(skills={"disabled": ["scheduling"], "config": {"scheduling": {"backend": "cron"}}})
    assert 'Did you mean "crontab"?' in midwatch(*ADD).err
