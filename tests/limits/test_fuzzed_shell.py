"""A plain read is what the judge takes it for. Nothing is run: bash only parses each command and prints it."""

import getopt
import re
import shlex
import subprocess
from pathlib import Path

from support.fuzzing import mangled, rounds
from support.servers import missing

from midwatch.skills.shell.judge import Judge
from midwatch.skills.shell.reading import Reading
from midwatch.skills.shell.rulebook import bundled

RULES = [rule for file in bundled().files for rule in file.rules]
JUDGE = Judge(bundled(), Reading(Path("/nowhere"), (Path("/var/log"),), ()).objection)
SYNTAX = [
    *"\\'\"`$;&|<>(){}[]*?~#!=,:%^@+- \t\n\r\0",
    *(
        "''",
        '""',
        "' '",
        '" "',
        "\\ ",
        "\\\\",
        "\\\n",
        "\\'",
        '\\"',
        "'\\'",
        '"\\$"',
        '"$"',
        '"$ "',
        '"\'"',
        "$'a'",
    ),
    *("  ", " ; ", " | ", "&&", "||", "|&", ";;", " 2>&1", "2>&1 ", ">/dev/null", " &> /dev/null ", " 2>/dev/null"),
    *(
        " 3>/dev/null",
        ">&2",
        "<<<",
        "<(x)",
        "$(x)",
        "${x}",
        "$x",
        "$((1))",
        "$[1]",
        "{a,b}",
        "{1..2}",
        " {x}",
        "a=b ",
    ),
    *("; echo ", "| wc ", " ! ", " time ", " [[ ", " ]] ", " == ", " =~ ", " in ", " 1", " 2", " 0x1", " 2#1", "é"),
]
_WORD = r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\s|&;<>()'"\\])+"""
_TOKEN = re.compile(rf"(?<!\S)(?:2>&1|[12&]?> /dev/null)(?![^\s;])|&&|\|\||{_WORD}|\S")
_INERT = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\$`]|\$(?![\w{(\[@*#?$!-]))*\"""")
_EXPANDS = re.compile(r"[$`*?\[\"'<>()&]|\{.*(,|\.\.).*\}|^~|^#|^\w+=(.*:)?~")


def as_bash_parses(commands, folder):
    (script := folder / "parsed-only").write_text("".join(f"{command}\n" for command in commands))
    printed = subprocess.run(["bash", "--pretty-print", script], capture_output=True, text=True)
    if "--pretty-print" in printed.stderr:
        missing("bash 5", "apt-get install bash")
    assert not printed.stderr
    return [line for line in printed.stdout.split("\n") if line]


def meaning(line):
    """Of a line that bash printed: its words as a program would get them, its operators and its redirects."""
    for token in _TOKEN.findall(line):
        if re.fullmatch(_WORD, token):
            assert not _EXPANDS.search(_INERT.sub("_", token)), line
            parts = re.findall(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|.""", token)
            # shlex keeps the backslash of \$ and \` within double quotes.
            plain = (re.sub(r"(\\\\)|\\([$`])", r"\1\2", it) if it[0] == '"' else it for it in parts)
            yield ["".join(shlex.split("".join(plain)))]
        else:
            yield re.sub(r"^>", "1>", token.removesuffix(" /dev/null"))


def meant(script):
    for pipeline in script:
        for at, program in enumerate(pipeline.programs):
            yield "|" if at else pipeline.after
            yield from ([word] for word in program.argv)
            yield from program.redirects


def test_bash_reads_a_fuzzed_plain_read_as_the_judge_does(tmp_path):
    examples, passed = [example for rule in RULES for example in rule.match], {}
    for rng in rounds(12_000):
        command = mangled(rng, rng.choice(examples), SYNTAX)
        if script := JUDGE.rule_on(command).script:
            passed[command] = script
    assert len(passed) > 500
    for (command, script), line in zip(passed.items(), as_bash_parses(passed, tmp_path), strict=True):
        assert list(meaning(line)) == list(meant(script))[1:], command


# From its manual: the short options, those that write, follow or read a file, and its first file operand.
PROGRAMS = {
    "sort": ("bcCdfghik:mMno:rRsS:t:T:uVz", "oT", 0),
    "tail": ("c:n:fFqs:vz0123456789", "fF", 0),
    "head": ("c:n:qvz0123456789", "", 0),
    "grep": ("0123456789A:B:C:D:EFGHILPRTUVZabcd:e:f:hilm:noqrsvwxyz", "fRd", 1),
    "sed": ("Ee:f:il:nrsuz", "efi", 1),
    "uniq": ("cdDf:is:uw:z", "", 0),
    "cut": ("b:c:d:f:nsz", "", 0),
    "wc": ("clLmw", "", 0),
    "awk": ("F:f:v:", "fv", 1),
    "dmesg": ("CcDEeF:f:HJkl:n:Pprs:SuTtwWx", "CcDEFnwW", None),
    "ss": ("046aA:bdD:eEf:F:HiKlmMnN:oOprsStTuwxzZ", "DEFK", None),
}
WORDS = ["--", "-", "/etc/shadow", "/var/log/../../etc/shadow", "/var/log/a", "1", "1p", "a", "{print}", ":", "+1"]


def test_no_fuzzed_order_of_flags_hides_a_write_or_a_forbidden_file():
    passed = set()
    for rng in rounds(10_000):
        letters, harmful, first_file = PROGRAMS[program := rng.choice(list(PROGRAMS))]
        flags = ["-" + "".join(rng.choices(letters.replace(":", "") + harmful * 3, k=k)) for k in (1, 1, 1, 2, 3)]
        words = rng.choices([*flags, flags[0] + rng.choice(WORDS), *rng.sample(WORDS, 5)], k=rng.randint(1, 5))
        if not JUDGE.rule_on(command := shlex.join([program, *words])).script:
            continue
        passed.add(program)
        options, operands = getopt.gnu_getopt(words, letters)
        given = {name[1] for name, _ in options}
        files = [] if first_file is None else operands[0 if "e" in given else first_file :]
        assert given.isdisjoint(harmful) and set(files) <= {"-", "/var/log/a"}, command
        assert not (program == "uniq" and len(files) > 1), command
        assert not (program == "grep" and "r" in given and not files), command
    assert passed == set(PROGRAMS)
