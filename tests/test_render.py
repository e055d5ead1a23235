"""`render_table` and `render_chart`, invoked directly or by a scripted model."""

import csv
import io
import json
import re
import shlex

import pytest
from support.manual import quoted
from support.project import told
from support.renders import BARS, FILES, pods

from midwatch.records import Column, Table
from midwatch.render import tables
from midwatch.testing import ScriptedModel, call


@pytest.fixture
async def agent(project):
    project.skill("files", FILES)
    async with project.open() as agent:
        yield agent


async def ask(project, *lines):
    project.skill("files", FILES)
    model = ScriptedModel(*lines, "Here.")
    async with project.open(model) as agent:
        return await agent.chat("show me"), told(model.requests[-1])


async def test_a_table_goes_to_the_person_and_the_model_gets_a_confirmation(project):
    columns = ["name", {"key": "restarts", "label": "Restarts"}]
    reply, result = await ask(project, call("render_table", title="Pods", columns=columns, rows=pods(2)))
    rows = ({"name": "web-0", "restarts": 0}, {"name": "web-1", "restarts": 1})
    assert reply.renders == [Table((Column("name", "name"), Column("restarts", "Restarts")), rows, "Pods")]
    assert (reply.status, reply.text) == ("completed", "Here.")
    assert "2 rows" in result and "web-1" not in result


@pytest.mark.parametrize("count", [2, 5, 2000], ids=["small", "shown as a table", "stored"])
@pytest.mark.parametrize(
    "source", [call("files__cat", name="pods"), call("shell__run_command", command="cat pods")]
)
async def test_a_tools_name_points_at_its_latest_result(project, count, source):
    project.configure(human={"overrides": {"shell__run_command": None}})
    project.write("pods", json.dumps({"kind": "List", "items": pods(count)}))
    project.write("old", json.dumps({"items": [{"name": "stale"}]}))
    earlier = call(source.name, **{key: value.replace("pods", "old") for key, value in source.input.items()})
    reply, _ = await ask(project, earlier, source, call("render_table", handle=source.name, jq=".items"))
    assert list(reply.renders[0].rows) == pods(count)


async def test_a_chart_takes_its_rows_from_the_handle_in_a_digest(project):
    project.write("pods", "\n".join(map(json.dumps, pods(2000))))

    def chart(request):
        handle = re.search(r"handle (\w+)", told(request))[1]
        return call("render_chart", vegaLiteSpec=BARS, handle=handle, jq=".[] | select(.restarts > 1996)")

    reply, result = await ask(project, call("files__cat", name="pods"), chart)
    assert reply.renders[0].spec == {**BARS, "data": {"values": pods(2000)[-3:]}} and "3 rows" in result


async def test_between_calls_made_together_the_model_must_choose(project):
    project.write("a", json.dumps(pods(1)))
    project.write("b", json.dumps(pods(4)))

    def choose(request):
        return call("render_table", handle=re.search(r'(\w+) for files__cat \{"name": "a"', told(request))[1])

    both = [call("files__cat", name="a"), call("files__cat", name="b")]
    reply, _ = await ask(project, both, call("render_table", handle="files__cat"), choose)
    assert [list(table.rows) for table in reply.renders] == [pods(1)]


async def test_an_older_result_never_stands_in_for_one_that_is_still_to_come(project):
    async with project.open() as agent:
        await agent.approve((await agent.invoke("ops__restart", {"service": "a"}, "inc")).pending[0].id)
        await agent.invoke("ops__restart", {"service": "b"}, "inc")
        reply = await agent.invoke("render_table", {"handle": "ops__restart"}, "inc")
    assert "has not ended" in reply.error.message and not reply.renders


async def test_another_conversations_result_cannot_be_shown(project, agent):
    project.write("pods", json.dumps(pods(2000)))
    stored = await agent.invoke("files__cat", {"name": "pods"}, "one")
    for handle in (stored.handle, "files__cat"):
        assert (await agent.invoke("render_table", {"handle": handle}, "two")).error.code == "RESULT_UNKNOWN"


@pytest.mark.parametrize(
    ("input", "code", "words"),
    [
        ({}, "RENDER_BAD_DATA", "no rows"),
        ({"rows": [{}]}, "RENDER_BAD_DATA", "no fields"),
        ({"rows": [[1]]}, "TOOL_BAD_INPUT", "rows.0"),
        ({"rows": pods(1), "columns": ["nmae"]}, "RENDER_BAD_DATA", 'Did you mean "name"'),
        ({"rows": pods(1), "jq": ".a"}, "RENDER_BAD_DATA", "handle"),
        ({"rows": pods(1), "handle": "files__cat"}, "RENDER_BAD_DATA", "both"),
        ({"handle": "files__cta"}, "RESULT_UNKNOWN", 'Did you mean "files__cat"'),
        ({"handle": "files__cat"}, "RENDER_BAD_DATA", "such as .items"),
        ({"handle": "files__cat", "jq": ".items[].name"}, "RENDER_BAD_DATA", 'not "web-0"'),
        ({"handle": "files__cat", "jq": ".itmes"}, "RENDER_BAD_DATA", "not null"),
        ({"handle": "files__cat", "jq": "empty"}, "RENDER_BAD_DATA", "no rows"),
        ({"handle": "files__cat", "jq": ".["}, "JQ_FAILED", "syntax"),
        ({"handle": "files__cat", "jq": "range(5001) | {a: .}"}, "RENDER_TOO_LARGE", "5,000 rows"),
        ({"handle": "files__cat", "jq": "range(1e5) | {a: ., b: .}"}, "RENDER_TOO_LARGE", "1 MB"),
        ({"rows": [dict.fromkeys(map(str, range(51)), 1)]}, "RENDER_TOO_LARGE", "50 columns"),
        ({"rows": [dict.fromkeys("abcdefghijk", 1)] * 4546}, "RENDER_TOO_LARGE", "50,000 cells"),
        ({"rows": [{"a": "x " * 2**19}]}, "RENDER_TOO_LARGE", "1 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_bad_data_is_refused_with_the_way_to_correct_it(project, agent, input, code, words):
    project.write("pods", json.dumps({"items": pods(3)}))
    await agent.invoke("files__cat", {"name": "pods"}, "inc")
    reply = await agent.invoke("render_table", input, "inc")
    assert reply.error.code == code and words in reply.error.message and not reply.renders


async def test_a_result_that_is_plain_text_is_not_guessed_at(project, agent):
    project.write("pods", "NAME READY\nweb-0 1/1\n")
    await agent.invoke("files__cat", {"name": "pods"}, "inc")
    reply = await agent.invoke("render_table", {"handle": "files__cat"}, "inc")
    assert reply.error.code == "RESULT_NOT_JSON" and "give the rows yourself" in reply.error.message


async def test_a_table_at_the_limits_is_shown(agent):
    rows = [dict.fromkeys("abcdefghij", 1)] * 5000
    assert len((await agent.invoke("render_table", {"rows": rows})).renders[0].rows) == 5000


async def test_a_secret_in_a_cell_is_redacted(project):
    project.write(".env", "DB_PASSWORD=hunter2-x81Kq\n")
    async with project.open() as agent:
        reply = await agent.invoke("render_table", {"rows": [{"note": "it is hunter2-x81Kq"}]})
    assert reply.renders[0].rows == ({"note": "it is [REDACTED]"},)


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("  @SUM(A1)", "'  @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("\t=1", "'\t'=1"),
        ("a;=1+1", "a;'=1+1"),
        (["a;=1"], """["a;'=1"]"""),
        ('a-b, "c"\nd é', 'a-b, "c"\nd é'),
        (-2.5, "-2.5"),
        (None, ""),
    ],
)
def test_no_cell_of_a_csv_is_a_formula(value, cell):
    data = tables.as_csv(Table((Column("a", "+a"), Column("b", "b")), ({"a": value, "b": 1},)))
    assert list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))) == [["'+a", "b"], [cell, "1"]]


@pytest.mark.parametrize(
    ("rows", "columns", "cell", "title"),
    [
        (21, 2, "x", "Table (20 of 21 rows)"),
        (2, 11, "x", "Table (10 of 11 columns)"),
        (2, 2, "x" * 121, "Table (long cells are cut)"),
        (20, 5, "x" * 100, "Table (5 of 20 rows)"),
        (2, 10, "\0" * 120, "Table (1 of 2 rows, 3 of 10 columns)"),
    ],
    ids=lambda value: str(value)[:8],
)
def test_the_start_of_a_table_fits_and_says_what_it_lacks(rows, columns, cell, title):
    keys = "abcdefghijk"[:columns]
    part = tables.start(Table(tuple(Column(it, it) for it in keys), (dict.fromkeys(keys, cell),) * rows), 20, 3000)
    assert part.title == title and len(tables.as_text(part)) <= 3000


def test_ask_keeps_stdout_for_the_answer_and_lets_no_cell_act_on_the_terminal(midwatch, serve):
    table = call("render_table", title="Pods", rows=[{"name": "\x1b[2Jweb\u202e", "n": 1}])
    serve(table, "Here.", table, "Here.")
    ended = midwatch("ask", "pods?")
    assert (ended.status, ended.out) == (0, "Here.\n")
    assert "Pods\nname              n\n\\x1b[2Jweb\\u202e  1\n" in ended.err and "\x1b" not in ended.err
    ended = midwatch("ask", "pods?", "--json")
    assert [(each["type"], each["rows"]) for each in ended.json["renders"]] == [("table", table.input["rows"])]


def test_a_screen_shows_markup_as_text_and_folds_a_long_cell(terminal):
    rows = [{"[b]name": "[red]web[/] :smile: \x1b]0;title\x07", "id": "Q" * 119}]
    child = terminal(f"midwatch tools call render_table '{json.dumps({'rows': rows})}'")
    shown = child.read().partition("Do not repeat")[2]
    assert all(text in shown for text in ("[b]name", "[red]web[/] :smile: \\x1b]0;title\\x07", "─"))
    assert shown.count("Q") == 119


def test_a_chart_and_a_long_table_are_saved_privately_and_named(project, midwatch, serve):
    chart = call("render_chart", title="../../Restarts", vegaLiteSpec={**BARS, "data": {"values": pods(3)}})
    serve(call("ops__restart", service="a"), [chart, call("render_table", rows=pods(51))], "Here.")
    id = midwatch("ask", "restart", "--json").json["pending"][0]["id"]
    ended = midwatch("approvals", "approve", id)
    image, sheet = sorted((project.folder / ".midwatch/renders").iterdir())
    assert ended.out == "Here.\n" and f"Restarts: {image}" in ended.err and f"in full: {sheet}" in ended.err
    assert "Table (50 of 51 rows)" in ended.err and "web-50" in sheet.read_text()
    assert image.read_bytes().startswith(b"\x89PNG")
    assert [path.stat().st_mode & 0o777 for path in (image, sheet, image.parent)] == [0o600, 0o600, 0o700]


def test_a_file_that_cannot_be_saved_costs_only_the_file(project, midwatch, serve):
    project.write(".midwatch/renders", "in the way")
    serve(call("render_table", rows=pods(51)), "Here.")
    ended = midwatch("ask", "pods?")
    assert (ended.status, ended.out) == (0, "Here.\n") and "web-49" in ended.err and "[IO_FAILED]" in ended.err


def test_the_examples_in_the_manual(project, midwatch):
    project.skill("own", quoted("tables-and-charts.md", "def queues"))
    project.configure(human={"overrides": {"shell__run_command": None}})
    project.write("pods", json.dumps({"items": [{"metadata": {"name": "web"}, "status": {"phase": "Running"}}]}))
    midwatch("tools", "call", "shell__run_command", '{"command": "cat pods"}', "--conversation", "inc")
    commands = [
        shlex.split(command) for command in quoted("tables-and-charts.md", "tools call").split("midwatch ")[1:]
    ]
    commands += [
        ["tools", "call", "render_table", quoted("tables-and-charts.md", '"handle"')],
        ["tools", "call", "own__queues", "{}"],
    ]
    replies = [midwatch(*command, "--conversation", "inc", "--json").json for command in commands]
    assert [reply["renders"][0]["type"] for reply in replies] == ["table", "chart", "table", "table"]
    assert replies[2]["renders"][0]["rows"] == [{"name": "web", "phase": "Running"}]
