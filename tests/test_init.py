"""Setting up a project. No model is contacted."""

import json

import pytest
from support.command import answer, status

from midwatch.app import load_project
from midwatch.tools.toolbox import load_toolbox


def test_a_new_project_loads_with_no_warning(midwatch, tmp_path):
    folder = tmp_path / "new/bot"
    assert midwatch("init", "--yes", "--dir", folder).status == 0
    config = load_project(folder / "config.yaml")
    assert (config.warnings, load_toolbox(config).warnings) == ((), [])
    assert (folder / ".env").stat().st_mode & 0o777 == 0o600 and (folder / "skills").is_dir()
    assert {".env", ".midwatch/"} <= set((folder / ".gitignore").read_text().split())


def test_existing_files_lose_nothing(midwatch, project):
    files = {"config.yaml": "bot: {name: mine}\n", ".env": "A=1", ".gitignore": "dist"}
    for name, text in files.items():
        project.write(name, text)
    for _ in range(2):
        assert midwatch("init", "--yes").status == 0
    files["config.yaml"] += f"store: {json.dumps(project.store)}\n" if project.store else ""
    files[".gitignore"] = "dist\n.env\n.midwatch/\n__pycache__/\n"
    assert {name: (project.folder / name).read_text() for name in files} == files


def test_with_no_terminal_it_asks_for_yes_and_writes_nothing(midwatch, tmp_path):
    result = midwatch("init", "--dir", tmp_path / "new")
    assert result.status == 2 and "--yes" in result.err and not (tmp_path / "new").exists()


def test_the_interview_backs_up_the_old_config_and_hides_the_key(project, terminal):
    project.write("config.yaml", "# mine\n")
    project.write("config.yaml.bak", "# older\n")
    project.write(".env", "OTHER=1")
    child = terminal("midwatch init")
    answer(child, "[y/N]", "y")
    answer(child, "Provider", "opnai")
    answer(child, "not one of them", "openai")
    answer(child, "Model [", "my-model")
    answer(child, "OPENAI_API_KEY", "planted-key-123")
    answer(child, "Chat (", "")
    assert status(child) == 0 and "planted" not in child.before
    config = load_project(project.config)
    assert (config.settings.llm.provider, config.settings.llm.model, config.warnings) == ("openai", "my-model", ())
    assert (config.env["OPENAI_API_KEY"], config.env["OTHER"]) == ("planted-key-123", "1")
    assert [file.read_text() for file in sorted(project.folder.glob("*.bak*"))] == ["# older\n", "# mine\n"]
    assert (project.folder / ".env").stat().st_mode & 0o777 == 0o600


def test_the_interview_sets_up_slack_and_telegram_with_their_approvers(project, terminal):
    child = terminal("midwatch init --dir bot")
    for prompt, line in [
        ("Provider", "ollama"),
        ("Model", "small"),
        ("Chat (", "slak"),
        ("not one of them", "both"),
        ("SLACK_BOT_TOKEN", "xapp-1-swapped"),
        ("starts with xoxb-", "xoxb-1-planted"),
        ("SLACK_APP_TOKEN", "xapp-1-planted"),
        ("Slack approvers", "@ann"),
        ("is not such an ID", "U0ANN, S0ONCALL"),
        ("TELEGRAM_BOT_TOKEN", "123:planted"),
        ("Telegram chats", "-1001 42"),
        ("Telegram approvers", "42"),
    ]:
        answer(child, prompt, line)
        assert "planted" not in child.before
    assert status(child) == 0 and "midwatch run" in child.before
    config = load_project(project.folder / "bot/config.yaml")
    adapter = config.settings.adapter
    assert (adapter.kinds, adapter.telegram.allowed_chat_ids) == (["slack", "telegram"], ["-1001", "42"])
    tokens = adapter.slack.bot_token, adapter.slack.app_token, adapter.telegram.bot_token
    assert [it.get_secret_value() for it in tokens] == ["xoxb-1-planted", "xapp-1-planted", "123:planted"]
    assert config.settings.human.approvers == ["slack:U0ANN", "slack:S0ONCALL", "telegram:42"]
    assert config.warnings == () and "planted" not in config.path.read_text()


def test_slack_can_be_set_up_with_no_questions(midwatch, tmp_path):
    result = midwatch("init", "--yes", "--dir", tmp_path / "new", "--slack", "--approver", "U0ANN")
    assert "midwatch slack manifest" in result.out and "SLACK_BOT_TOKEN and SLACK_APP_TOKEN" in result.out
    settings = load_project(tmp_path / "new/config.yaml").settings
    assert (settings.adapter.kinds, settings.human.approvers) == (["slack"], ["slack:U0ANN"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--slack"], "no chat was added"),
        (["--slack", "--approver", "ann"], "ann"),
        (["--approver", "U1"], "--slack"),
    ],
)
def test_options_that_cannot_take_effect_are_refused(midwatch, project, options, words):
    before = project.config.read_text()
    result = midwatch("init", "--yes", *options)
    assert result.status == 2 and words in result.err and project.config.read_text() == before
