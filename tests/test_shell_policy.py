"""What the gate says of a command. Nothing here is run."""

import os

import pytest

from midwatch.errors import ConfigError, MidwatchError
from midwatch.skills.shell.rulebook import bundled
from midwatch.skills.shell.team_rules import broken_rules

TOOL = "shell__run_command"

READS = """
df -h /var | tail -1
kubectl -n shop get pods | grep -v Running
uptime && free -m; df -h / 2>/dev/null || echo "no such mount"
ps aux --sort=-%mem | head -n 15
ps -ef | grep '[n]ginx' | awk '{print $2}'
du -sh /var/log /tmp 2>&1 | sort -rh | head -10
ss -tan | awk '{print $1}' | sort | uniq -c
journalctl -u checkout --since "10 min ago" -p warning --no-pager | grep -E "timeout$|refused"
systemctl is-active nginx >/dev/null && echo up
kubectl get pod web-0 -o=jsonpath={.status.phase}
kubectl get events -n shop --sort-by='.lastTimestamp' | tail -20
kubectl logs deploy/web -n shop --all-containers=true --tail=50
docker ps --format 'table {{.Names}}\\t{{.Status}}'
git log HEAD~3..HEAD --oneline
ps aux | awk '$8 ~ /Z/'
ip a s eth0; supervisorctl status; chronyc tracking
docker-compose ps && docker container logs --tail 20 web
""".strip().splitlines()

REASONS = {
    "uptime; rm -rf /srv/app": "`rm -rf /srv/app`: it changes files",
    "kubectl -n shop delete pod web": "it changes the cluster (delete)",
    "kubectl rollout restart deploy/web": "it changes the cluster (restart)",
    "kubectl get pods --context=prod": "another server or identity (--context)",
    "kubectl get po,secrets": "secrets (po,secrets)",
    "kubectl get se''cr\\et": "secrets (secret)",
    "kubectl get cm app -o yaml": "may hold secrets (cm)",
    "systemctl restart nginx": "it changes the system (restart)",
    "df | sort -ro out": "it changes files (-o)",
    "df | uniq - out": "operand, which may change something (out)",
    "grep root /etc/passwd": "outside read_paths (/etc/passwd)",
    "cat .env": "midwatch's own",
    "journalctl -fu nginx": "would not end by itself (-f)",
    "top -b": "only with -n",
    "ps auxe": "environment",
    "dig data.example.com": "carry data out",
    "df $(reboot)": "`$(reboot)`: the shell would substitute",
    'echo "`id`"': "substitute",
    'echo "$HOME"': "substitute",
    "ls *.log": "`*.log`: the shell would expand it to file names",
    "ls {a,b}": "braces",
    "ls ~root": "home folder",
    "df > out": "`> out`: it redirects",
    "df >/dev/null/../../tmp/x": "it redirects",
    "PATH=/tmp df": "`PATH=/tmp`: it sets a variable",
    "/tmp/df": "named by its path",
    "df # ; reboot": "comment",
    "df\nreboot": "more than one line",
    "d\\\nf": "more than one line",
    "df\rreboot": "U+000D",
    "\N{CYRILLIC SMALL LETTER DZE}s": "U+0455",
    "df \N{RIGHT-TO-LEFT OVERRIDE}": "U+202E",
    "df &": "background",
    "df 'open": "not understood",
    "(df)": "not understood",
    "df |": "not understood",
    "(" * 990 + "df" + ")" * 990: "not understood",
    "ls " + "{" * 9000: "too long to judge",
    "df" + " | cat" * 20: "more than 20 programs",
    "crontab -l": "shows or changes scheduled commands",
    "frobnicate": "no rule knows this program",
}

TEAM_RULES = """
kinds:
  queue: '[a-z]+'
rules:
  - command: queuectl depth
    flags: --json
    operands: queue
    match: [queuectl depth orders --json]
    no_match:
      - queuectl purge orders
"""


def configure(project, **settings):
    project.configure(skills={"config": {"shell": settings}})


async def verdicts(project, commands):
    async with project.open() as agent:
        return {command: await agent.check(TOOL, {"command": command}) for command in commands}


async def unasked(project, commands):
    return [command for command, verdict in (await verdicts(project, commands)).items() if verdict.level == "auto"]


def test_every_bundled_rule_agrees_with_its_examples():
    book = bundled()
    assert [fault for file in book.files for fault in broken_rules(book, file)] == []
    assert len(book.kinds) == sum(len(file.kinds) for file in book.files)


async def test_plain_reads_ask_nobody(project):
    assert await unasked(project, READS) == READS


async def test_anything_else_asks_and_says_which_part_and_why(project):
    found = await verdicts(project, REASONS)
    assert {verdict.level for verdict in found.values()} == {"approve"}
    assert {command: each.reason for command, each in found.items() if REASONS[command] not in each.reason} == {}


@pytest.mark.parametrize("allowed", ["deploy --status now", ["deploy --status now"]])
async def test_allowed_commands_match_exactly_even_as_one_string(project, allowed):
    configure(project, allowed_commands=allowed)
    commands = ["deploy --status now", "deploy", "d", "deploy --status now ", "deploy --status now; reboot"]
    assert await unasked(project, commands) == ["deploy --status now"]


async def test_read_paths_frees_its_folders_and_nothing_that_a_link_or_dots_lead_to(project, tmp_path):
    log = project.write("logs/app.log", "started")
    outside = tmp_path / "outside"
    (outside / "inner").mkdir(parents=True)
    (log.parent / "link").symlink_to(outside / "inner")
    (log.parent / "old.gz").symlink_to(outside / "private.gz")
    (log.parent / "current").symlink_to("app.log")
    (log.parent / "loop").symlink_to("loop")
    os.mkfifo(log.parent / "fifo")
    os.link(project.write(".env", "A=b"), log.parent / "hard")
    configure(project, read_paths="logs")
    free = [f"tail {log}", "cat logs/current", "grep -r started logs", "cat logs/missing"]
    names = ["link/file", "link/../file", "../config.yaml", "../logs2/file", "loop", "fifo", "hard", "x" * 300]
    assert await unasked(project, [*free, "zcat logs/old", *(f"cat logs/{name}" for name in names)]) == free


async def test_read_paths_never_frees_the_project_or_the_environment_of_a_process(project):
    project.write("notes.txt", "")
    configure(project, read_paths=["/"])
    free = ["cat notes.txt", "cat /proc/meminfo"]
    own = [
        "cat .env",
        "cat config.yaml",
        "cat skills/ops/tools.py",
        "grep -r a .midwatch",
        "grep -r a .",
        "grep -r a /",
    ]
    proc = ["cat /proc/self/environ", "cat /proc/1/task/1/environ", "grep -r a /proc/1", "cat /proc/self/cwd/.env"]
    assert await unasked(project, [*free, *own, *proc, "cat /dev/zero", "tail +f notes.txt"]) == free


async def test_read_paths_never_frees_a_name_that_gawk_takes_for_a_connection(project):
    configure(project, read_paths=["/"])
    names = [f"/{kind}/tcp/0/localhost/1" for kind in ("inet", "inet4", "inet6", "inetd")]
    commands = [f"awk '{{print $1}}' {name}" for name in names]
    assert await unasked(project, commands) == commands[-1:]


async def test_a_team_can_add_rules_of_its_own(project):
    project.write("rules.yaml", TEAM_RULES)
    configure(project, rules="rules.yaml")
    free = "queuectl depth orders | head -1"
    assert await unasked(project, [free, "queuectl purge orders", "queuectl depth orders --reset"]) == [free]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("queuectl depth\n", "queuectl depth|purge\n", r"rules.yaml:9: .* would run unasked: `queuectl purge"),
        ("flags: --json", "flags: --yaml", r"rules.yaml:7: .* does not match: .*--json"),
        ("operands: queue", "operands: qeue", r'rules.yaml:4: .* Did you mean "queue"'),
        ("flags:", "flag:", r"rules.yaml:5: rules.0.flag "),
        ("[a-z]+", "[a-z", r"rules.yaml:2: .* RE2 pattern"),
        ("  queue:", "  text: '.*'\n  queue:", r"rules.yaml:2: kinds.text is taken"),
    ],
)
async def test_a_faulty_rule_file_stops_the_load_with_its_line(project, old, new, message):
    configure(project, rules=[str(project.write("rules.yaml", TEAM_RULES.replace(old, new)))])
    with pytest.raises(ConfigError, match=message):
        await verdicts(project, [])


@pytest.mark.parametrize("settings", [{"timeout": 0}, {"read_paths": [""]}, {"rules": ["/no/such/rules.yaml"]}])
async def test_a_wrong_setting_is_reported_with_its_line(project, settings):
    configure(project, **settings)
    with pytest.raises(ConfigError, match=rf"config.yaml:4: skills.config.shell.{next(iter(settings))}"):
        await verdicts(project, [])


@pytest.mark.parametrize(
    ("command", "code"),
    [("echo " + "a" * 10_000, "SHELL_TOO_LONG"), (" ", "SHELL_BAD_COMMAND")],
    ids=["long", "empty"],
)
async def test_a_command_that_cannot_run_never_reaches_a_person(project, command, code):
    with pytest.raises(MidwatchError) as caught:
        await verdicts(project, [command])
    assert caught.value.code == code
