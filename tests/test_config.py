import os

import pytest

from midwatch import MidwatchError
from midwatch.config import load_config

MITHAI = """
bot:
  name: opsbot
  system_prompt: |
    You are terse: no filler.
adapter:
  type: slack
  slack:
    bot_token: ${SLACK_BOT_TOKEN}
    approval_timeout: 300
  telegram:
    allowed_chat_ids:
      - ${TELEGRAM_CHAT_ID}
llm:
  provider: anthropic
  model: claude-sonnet-4-6
  max_tokens: ${MAX_TOKENS:-4096}
  anthropic:
    api_key: ${ANTHROPIC_API_KEY}
skills:
  paths: [./skills]
  config:
    shell:
      allowed_commands: ["df -h"]
    scheduling:
      scheduling_backend_token: ${SCHEDULING_BACKEND_TOKEN}
    ops:
      dry_run: no
      region: ${REGION:-eu-west-1}
human:
  timeout_seconds: 300
  overrides:
    kubernetes__get_pods: null
    ops__ping: confirm
learning:
  enabled: true
  reflection: true
  memory:
    backend: filesystem
    filesystem: {path: ./notes}
state:
  backend: filesystem
  filesystem: {path: ./.mithai/state}
sessions: {max_history: 10, max_stored: 50}
ui:
  port: ${UI_PORT}
"""


def problems(project, text):
    with pytest.raises(MidwatchError) as caught:
        load_config(project.write("config.yaml", text))
    return str(caught.value).replace(f"{project.folder}/", "").splitlines()


async def test_a_mithai_project_loads_as_it_is_and_says_what_has_no_effect(project, caplog):
    project.write("config.yaml", MITHAI)
    project.keep_memory_on_disk()
    async with project.open() as agent:
        config = agent.desk.config
        assert (await agent.check("ops__ping", {"service": "a"})).timeout == 300
    assert config.settings.skills.config["ops"] == {"dry_run": False, "region": "eu-west-1"}
    assert (config.data_folder, config.memory_folder) == (
        project.folder / ".mithai/state",
        project.folder / "notes",
    )
    assert {warning.code for warning in config.warnings} == {"CONFIG_NO_EFFECT"}
    assert "sessions.max_stored has no effect" in str(config.warnings)
    assert config.settings.learning.reflection and "learning.reflection" not in str(config.warnings)
    assert caplog.text.count("no effect") == 1 and "`midwatch doctor` names them" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_bom_or_crlf_changes_nothing(project, encoding, newline):
    clean = load_config(project.write("clean.yaml", MITHAI.replace("${REGION:-eu-west-1}", "us-east-2")))
    project.config.write_text(MITHAI.lstrip(), encoding=encoding, newline=newline)
    (project.folder / ".env").write_text("REGION=us-east-2\nOTHER=1\n", encoding=encoding, newline=newline)
    saved = load_config(project.config)
    assert (saved.settings, saved.document.lines) == (clean.settings, clean.document.lines)


def test_all_errors_come_at_once_with_file_line_key_and_suggestion(project):
    found = problems(
        project,
        """
        bot:
          name: ${BOT_NAME}
        human:
          timeout_second: 5
          overrides:
            ops__restart: aprove
        limits:
          steps: many
        sesions: {}
        """,
    )
    assert len(found) == 5
    assert found[0].startswith("config.yaml:2: bot.name needs ${BOT_NAME}, which is not set. Set it")
    assert found[1] == 'config.yaml:4: human.timeout_second is not a known key. Did you mean "timeout_seconds"?'
    assert found[2].startswith("config.yaml:6: human.overrides.ops__restart must be")
    assert found[2].endswith('Did you mean "approve"?')
    assert found[3].startswith("config.yaml:8: limits.steps should be a valid integer, not 'many'.")
    assert found[4] == 'config.yaml:9: sesions is not a known key. Did you mean "sessions"?'


def test_an_unknown_key_warns(project):
    [warning] = load_config(project.write("config.yaml", "limits:\n  step: 3\n")).warnings
    assert str(warning).endswith('config.yaml:2: limits.step is not a known key. Did you mean "steps"?')


@pytest.mark.parametrize(
    "text",
    [
        "humans:\n  overrides: {}",
        "Human:\n  overrides: {}",
        "human:\noverrides: {}",
        "bot:\n  human: {}",
        "human:\n  ruels: []",
    ],
)
def test_a_mistake_that_could_leave_a_tool_ungated_is_an_error(project, text):
    assert "is not a known key" in problems(project, text)[0]


async def test_an_override_that_matches_no_tool_is_an_error_unless_its_skill_is_down(project, caplog):
    project.write("config.yaml", "human:\n  overrides:\n    ops__restrat: confirm\n")
    message = r'config\.yaml:3: human\.overrides\.ops__restrat matches no tool\. Did you mean "ops__restart"\?'
    with pytest.raises(MidwatchError, match=message):
        async with project.open():
            pass
    project.skill("ops", "raise RuntimeError('down')")
    async with project.open():
        assert "ops is not available" in caplog.text


async def test_a_wrong_override_is_reported_along_with_the_other_errors(project):
    project.write("config.yaml", "limits: {steps: 0}\nhuman:\n  overrides: {ops__restrat: confirm}\n")
    with pytest.raises(MidwatchError) as caught:
        async with project.open():
            pass
    assert "limits.steps" in str(caught.value) and "ops__restrat" in str(caught.value)


async def test_config_for_a_misspelt_skill_warns(project, caplog):
    project.write("config.yaml", "skills:\n  config:\n    opps: {a: 1}\n")
    async with project.open():
        assert 'config.yaml:3: skills.config.opps matches no skill. Did you mean "ops"?' in caplog.text


async def test_an_unset_variable_fails_only_the_skill_that_uses_it(project):
    project.write("config.yaml", "skills:\n  config:\n    ops:\n      url: https://${OPS_HOST}/api\n")
    async with project.open() as agent:
        assert "${OPS_HOST}" in (await agent.invoke("ops__ping", {"service": "a"})).error.message
        assert (await agent.invoke("memory__memory_search", {"query": "a"})).status == "completed"


def test_the_environment_beats_dotenv_and_a_default_applies_only_when_unset(project, monkeypatch):
    project.write(".env", "A=file\nexport B='quoted # value'\nnot a setting\n")
    monkeypatch.setenv("A", "real")
    monkeypatch.setenv("C", "")
    config = load_config(project.write("config.yaml", "bot:\n  name: ${A}|${B}|${C:-x}|${D:-y}|$E"))
    assert config.settings.bot.name == "real|quoted # value||y|$E"
    assert ".env:3: this line is ignored" in str(config.warnings[0])


async def test_skills_see_dotenv_in_the_environment_only_while_the_agent_is_open(project):
    project.write(".env", "OPS_REGION=eu\n")
    async with project.open():
        assert os.environ["OPS_REGION"] == "eu"
    assert "OPS_REGION" not in os.environ


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("bot:\n\tname: x", "config.yaml:2: not valid YAML.*spaces"),
        ("bot:\n  name: a: b", "config.yaml:2: not valid YAML.*quote"),
        ("human: {}\nbot: {}\nhuman: {}", "config.yaml:3: human is set twice, first on line 1"),
        ("human:\n\xa0\xa0overrides: {}", "config.yaml:2: .*no-break spaces"),
        ("bot:\n  name:\xa0x\n  system_prompt: y", "no-break spaces"),
        ("- a list", "the file must be a block of keys"),
        ("human: yes", "config.yaml:1: human must be a block of keys"),
        ("bot: !!python/object/apply:os.getpid []", "config.yaml:1"),
        ("a: &a [*a]", "expands past"),
        ("a: &a0 [x, x]\n" + "".join(f"k{n}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "expands past"),
        ("a: " + "[" * 5000, "nests too deeply"),
        ("#" * 2_000_001, "is over"),
    ],
    ids=range(12),
)
def test_a_file_that_cannot_be_used_says_where_and_why(project, text, expected):
    with pytest.raises(MidwatchError, match=expected):
        load_config(project.write("config.yaml", text))


def test_empty_blocks_anchors_and_a_lone_string_for_a_list_are_fine(project):
    text = "bot:\nhuman:\n  overrides:\n  approvers: sam\n"
    text += "skills:\n  config:\n    a: &a {x: 1}\n    b: {<<: *a, x: 2}\n    c:\n"
    settings = load_config(project.write("config.yaml", text)).settings
    assert (settings.human.approvers, settings.skills.config) == (["sam"], {"a": {"x": 1}, "b": {"x": 2}, "c": {}})


def test_a_relative_path_starts_at_the_config_and_one_that_exists_only_here_is_an_error(project, tmp_path):
    text = "skills:\n  paths: [extra]\n"
    assert load_config(project.write("config.yaml", text)).skill_folders[0] == project.folder / "extra"
    (tmp_path / "home/extra").mkdir()
    [problem] = problems(project, text)
    assert (
        problem.startswith("config.yaml:2: skills.paths.0 means extra, ")
        and f"{tmp_path}/home/extra does" in problem
    )


def test_with_no_config_data_lives_in_the_home_folder_and_a_named_file_must_exist(tmp_path):
    assert load_config().data_folder == tmp_path / "home/.midwatch"
    with pytest.raises(MidwatchError, match=r"nowhere\.yaml is not a file"):
        load_config("nowhere.yaml")
