"""The commands, options, keys, codes, files and links that the manual names exist, and it leaves none out."""

import pkgutil
import re
import shlex
from dataclasses import fields
from functools import cache
from typing import get_args, get_origin

import pytest
from faults.plan import Plan
from support.manual import PAGES, ROOT, blocks, spans
from support.reader import NOT_RUN, commands, parse, statements, why_not_run

from midwatch.config.schema import Settings
from midwatch.config.section import Section

OTHER_PROGRAMS = {"shell.md", "telegram.md", "memory.md", "tool-search.md", "console.md", "performance.md"}
"""Pages on which an option that stands alone may be kubectl's, the Bot API server's or a benchmark's."""
NO_KEYS = {"adapter.slack_client"}
VARIABLES = r"^(AGENT|MIDWATCH|OTEL)_|_(ENDPOINT|IPS|KEY|PASSWORD|PROXY|TOKEN|URL|USER)$"
AGENTOS_CODES = {"TOOL_EXECUTION_UNCERTAIN", "CONFIRMATION_STALE"}
FAULT_OPTIONS = {f"--{it.name.replace('_', '-')}" for it in fields(Plan)}

each_page = pytest.mark.parametrize("page", PAGES)


def walk(command, words=()):
    yield words, command
    for name, each in getattr(command, "commands", {}).items():
        yield from walk(each, (*words, name))


COMMANDS = dict(walk(commands()))


def options(*among):
    named = (name for each in among for it in each.params for name in (*it.opts, *it.secondary_opts))
    return {"--help", *named}


def wrong_in(mention):
    """The words of `lessons show ID [--json]` that the command line does not know."""
    words, path = re.findall(r"[^\s\[\]]+", re.sub(r"'.*?'|\".*?\"", "TEXT", mention)), ()
    while words and (*path, words[0]) in COMMANDS:
        path = (*path, words.pop(0))
    if hasattr(COMMANDS[path], "commands") and words and re.fullmatch("[a-z][a-z-]*", words[0]):
        return words[:1]
    known = options(COMMANDS[path], COMMANDS.get((*path, "run"), COMMANDS[path]))
    return [it for it in words if it.startswith("-") and it not in known]


def mentions(page):
    """With `midwatch` before it, or a group with more words."""
    for span in spans(page):
        first, *rest = span.split() or [""]
        if named := re.findall(r"(?:^|&& |-- )midwatch ([^&|>]*)", span):
            yield from named
        elif rest and hasattr(COMMANDS.get((first,)), "commands") and span != "kill -9":
            yield span


@each_page
def test_its_commands_and_options_exist(page):
    assert {it: wrong for it in mentions(page) if (wrong := wrong_in(it))} == {}
    alone = {it.split()[0] for it in spans(page) if re.match(r"--\w", it) and page not in OTHER_PROGRAMS}
    assert alone - options(*COMMANDS.values()) - (FAULT_OPTIONS if page == "faults.md" else set()) == set()


def test_every_command_is_on_the_page_of_commands():
    """In a cell such as `grants list`, `revoke ID`, the later ones belong to the group before them."""
    listed = set()
    for cell in re.findall(r"(?m)^\| (`.*?) \|", PAGES["cli.md"].read_text().split("\n## Output")[0]):
        group = ()
        for span in re.findall(r"`(.*?)`", cell):
            words = span.split()
            words = [*group, *words] if (*group, words[0]) in COMMANDS else words
            assert wrong_in(" ".join(words)) == [], span
            listed.add(path := max((it for it in COMMANDS if it == tuple(words[: len(it)])), key=len))
            group = path[:1] if hasattr(COMMANDS[path[:1]], "commands") else ()
    assert [it for it, command in COMMANDS.items() if it not in listed and not hasattr(command, "commands")] == []


def test_the_commands_that_cannot_run_here_are_sound():
    typed = (each for page in PAGES for it in blocks(page) if it.language == "sh" for each in statements(it.text))
    left = [it for it in typed if why_not_run(it)]
    assert {why_not_run(it) for it in left} == set(NOT_RUN.values()), "a reason is no longer needed"
    for statement in left:
        words = shlex.split(statement)
        if "exec" in words:  # in the container named midwatch
            parse(words[words.index("midwatch") + 2 :])
        if words[0] == "scripts/faults":
            assert {it for it in words if it.startswith("-")} <= FAULT_OPTIONS


def keys(section=Settings, above=(), seen=()):
    """Each key of the config with its field. `*` stands for a name of the user's."""
    for name, field in section.model_fields.items():
        yield (path := (*above, name)), field
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section) and kind not in seen:
                within = (*path, "*") if get_origin(field.annotation) is dict else path
                yield from keys(kind, within, (*seen, kind))


KEYS = dict(keys())


def is_key(dotted):
    known = [()]
    for part in dotted.split("."):
        fits = [it for it in {key[: len(known[0]) + 1] for key in KEYS} if it[:-1] in known]
        if not fits:  # below a key that takes any names
            return all(get_origin(KEYS[it].annotation) is dict for it in known)
        if not (known := [it for it in fits if it[-1] in (part, "*") or part[0] == "<"]):
            return False
    return True


@each_page
def test_its_keys_exist(page):
    named = (re.match(r"(\w+)(\.<?\w+>?)+(?=$|:)", it) for it in spans(page))
    dotted = {it[0] for it in named if it and it[1] in Settings.model_fields and not it[0].endswith((".md", ".py"))}
    assert [it for it in dotted - NO_KEYS if not is_key(it)] == []


def test_every_key_is_in_the_manual():
    """On a page that also names its block. Those at the top are all in configuration.md."""
    code = {page: " ".join([*spans(page), *(it.text for it in blocks(page))]) for page in PAGES}
    words = {page: set(re.findall(r"\w+", text)) for page, text in code.items() if page != "troubleshooting.md"}
    own = [it for it in KEYS if it[0] != "agents" or it[2:3] not in KEYS]
    assert [it for it in own if not any({it[0], it[-1]} <= each for each in words.values())] == []
    assert set(Settings.model_fields) <= words["configuration.md"]


def test_the_defaults_that_are_numbers():
    rows = re.findall(r"(?m)^\| (`.*`) \| ([\d, ]+) \|", PAGES["configuration.md"].read_text())
    stated = [pair for names, said in rows for pair in zip(names.split(", "), said.split(", "), strict=True)]
    assert stated
    for name, said in stated:
        assert KEYS[tuple(name.strip("`").split("."))].default == int(said), name


@cache
def capitals():
    folders = ("src", "scripts", "examples")
    files = (it for name in folders for it in (ROOT / name).rglob("*") if it.suffix in (".py", ".yaml"))
    return {word for it in files for word in re.findall(r"[A-Z][A-Z\d]*(?:_[A-Z\d]+)+", it.read_text())}


@each_page
def test_its_error_codes_exist(page):
    named = {it for it in spans(page) if re.fullmatch(r"[A-Z]+(_[A-Z\d]+)+", it) and not re.search(VARIABLES, it)}
    assert named - capitals() - AGENTOS_CODES == set()


@each_page
def test_its_files_and_links_exist(page):
    text = PAGES[page].read_text()
    paths = re.findall(r"(?<![\w/.-])(?:bench|deploy(?!/web)|examples|scripts|src|tests)/[\w./-]*\w", text)
    assert [it for it in paths if not (ROOT / it).exists()] == []
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_leads_to_every_page():
    readme = PAGES["README.md"].read_text()
    assert [it.name for it in (ROOT / "docs").glob("*.md") if f"(docs/{it.name})" not in readme] == []


def test_the_python_names_exist():
    """Those on telemetry.md are attributes of spans, and a logger."""
    code = (it for page in PAGES if page != "telemetry.md" for it in spans(page))
    for name in {found[1] for it in code if (found := re.match(r"(?:await )?(midwatch(\.\w+)+)", it))}:
        assert pkgutil.resolve_name(name), name
