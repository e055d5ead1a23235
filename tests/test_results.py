"""Large results, through tools that are invoked directly or by a scripted model."""

import json
import random
import re
import string
import tracemalloc

import pytest
from support.project import told

from midwatch.skills.results import query
from midwatch.testing import ScriptedModel, call
from midwatch.tools import results

FILES = """
from midwatch.tools import tool

@tool(read_only=True)
async def cat(ctx, piece: int = 65_536, times: int = 1, fail: bool = False):
    "Print the file `output`."
    data = (ctx.project.folder / "output").read_bytes()
    for _ in range(times):
        for at in range(0, len(data), piece):
            yield data[at : at + piece]
    if fail:
        raise OSError("the disk went away")
"""
PLANTED = "2026-03-01T12:59:59Z ERROR ledger checksum mismatch"


class Session:
    def __init__(self, project, agent):
        self.project, self.agent = project, agent

    async def show(self, output, **input):
        """What the model would be shown of this output."""
        (self.project.folder / "output").write_bytes(output.encode() if isinstance(output, str) else output)
        self.reply = await self.agent.invoke("files__cat", input, conversation="inc")
        self.handle = self.reply.handle
        assert not self.handle or len(self.reply.text.encode()) < 4000
        return self.reply.text

    async def ask(self, tool, conversation="inc", **input):
        reply = await self.agent.invoke(
            f"results__{tool}", {"handle": self.handle, **input}, conversation=conversation
        )
        assert len(reply.text.encode()) < results.SHOWN_BYTES
        return reply.error.code if reply.error else reply.text


@pytest.fixture
async def session(project):
    project.skill("files", FILES)
    async with project.open() as agent:
        yield Session(project, agent)


def requests(count):
    ids = random.Random(1)
    return [
        f"2026-03-01T12:{n // 60 % 60:02}:{n % 60:02}Z GET /cart/{n} 200 {n % 900}ms id={ids.getrandbits(64):016x}"
        for n in range(count)
    ]


def pods(count, broken):
    def state(n):
        return {"waiting": {"reason": "CrashLoopBackOff"}} if n == broken else {"running": {"since": n}}

    return [
        {"metadata": {"name": f"web-{n}"}, "node": "b" if n == 7 else "a", "status": {"containers": [state(n)]}}
        for n in range(count)
    ]


async def test_a_result_is_shown_whole_up_to_8_kb_and_stored_whole_above(session):
    assert await session.show("é" * 4096) == "é" * 4096
    assert session.handle is None
    digest = await session.show("é" * 4096 + "!", piece=7)
    assert digest.startswith(f"[8 KB, 1 line, stored as handle {session.handle}. Read it with results__grep")
    assert session.reply.data == "é" * 4096 + "!"


async def test_a_digest_folds_repeats_and_keeps_the_ends_the_errors_and_the_rare(session):
    lines = ["starting up", *requests(200_000), "shutting down"]
    lines[190_000], lines[70_000] = PLANTED, "config reloaded by sam"
    lines[120_000] = lines[120_000].replace(" 200 ", " 503 ")
    digest = await session.show("\n".join(lines))
    assert "200002 lines" in digest
    assert f"2: {lines[1]} [x199997, last 200001]" in digest
    errors = digest.partition("Errors:\n")[2].partition("Rare:")[0]
    assert sorted(errors.splitlines()) == [f"120001: {lines[120_000]}", f"190001: {PLANTED}"]
    assert all(f"{n + 1}: {lines[n]}\n" in digest + "\n" for n in (0, 70_000, 200_001))
    assert session.reply.data == "\n".join(lines)


@pytest.mark.parametrize("vocabulary", [40, 3000, 20_000, 200_000])
async def test_a_late_error_shows_among_lines_that_all_differ(session, vocabulary):
    pick = random.Random(2)
    words = ["".join(pick.choices(string.ascii_lowercase, k=7)) for _ in range(vocabulary)]
    levels = ["INFO", "WARN", "ERROR"] if vocabulary < 100_000 else ["INFO", "WARN"]
    lines = [f"{pick.choice(levels)} {' '.join(pick.choices(words, k=pick.randint(3, 8)))}" for _ in range(40_000)]
    lines[33_000] = PLANTED
    assert f"33001: {PLANTED}" in await session.show("\n".join(lines))


async def test_a_field_that_says_there_was_no_error_is_no_error(session):
    assert "Errors:" not in await session.show("a\nb\nc\n" + "synced error=null failed=0\n" * 1000 + "x\ny\nz")


@pytest.mark.parametrize("indent", [None, 2])
async def test_json_is_digested_to_its_shape_first_rows_and_the_odd_ones_out(session, indent):
    digest = await session.show(json.dumps({"kind": "List", "items": pods(20_000, 17_345)}, indent=indent))
    assert 'items:[20000 of {metadata:{name:string},node:"a" x19999|"b" x1' in digest
    assert '.items[17345] (web-17345): status.containers[].waiting.reason="CrashLoopBackOff"' in digest
    assert '.items[7] (web-7): node="b"' in digest
    assert re.search(r'2: \.items\[0\]: .*"web-0"', digest)
    (row,) = (await session.ask("grep", pattern="crashloop")).splitlines()[1:]
    assert json.loads(row.removeprefix("17347: .items[17345]: "))["metadata"]["name"] == "web-17345"
    assert await session.ask("jq", filter='.items[] | select(.node == "b") | .metadata.name') == "web-7"


async def test_json_lines_have_a_shape_and_are_one_array_to_jq(session):
    digest = await session.show("\n".join(map(json.dumps, pods(2000, 1500))))
    assert "[2000 of {metadata:" in digest and ".[1500] (web-1500)" in digest
    assert await session.ask("jq", filter="length, .[1500].metadata") == '2000\n{"name":"web-1500"}'


async def test_a_log_inside_json_is_digested_searched_and_paged_as_a_log(session):
    lines = [f'{line} "é🙂" \\n' for line in requests(30_000)]
    lines[25_000] = f"\x1b[31m{PLANTED}\x1b[0m"
    digest = await session.show(json.dumps({"command": "logs", "stdout": "\r\n".join(lines), "returncode": 3}))
    assert f"25003: {PLANTED}\n" in digest and "[x29999," in digest and "returncode:3" in digest
    found = await session.ask("grep", pattern="^2026.*mismatch$", context=1)
    assert found.splitlines()[1:] == [f"25002- {lines[24_999]}", f"25003: {PLANTED}", f"25004- {lines[25_001]}"]
    assert "29999 matching lines" in await session.ask("grep", pattern=r'^2026\S+ GET .* "é🙂" \\n$')
    assert await session.ask("page", start=3, lines=1) == f"3: {lines[0]}\n[More: start=4]"


@pytest.mark.parametrize(
    "output",
    [
        json.dumps(pods(2000, 0))[:-9] + "needle",
        json.dumps(pods(20_000, 0)) + "\nneedle",
        json.dumps(pods(20_000, 0))[:-1] + ", oops needle]",
        json.dumps({f"host {n}": {"state": "up" if n != 900 else "needle"} for n in range(2000)}),
        json.dumps(["\ud800 x"] * 3000 + ["needle"]),
        json.dumps([{"pod": "a", "log": "fine\n" * 3000 + "needle"}]),
        json.dumps("fine\n" * 3000 + "needle"),
        "[" * 50_000 + "needle",
        "[" * 200 + '"' + "x" * 100_000 + 'needle"' + "]" * 200,
        "[" + "9" * 10_000 + "]\nneedle",
        "[2026-03-01] fine\n" * 1000 + "needle",
        "\n" * 10_000 + "needle",
        "日" * 1_000_000 + "needle" + "本" * 500_000,
        random.Random(3).randbytes(50_000) + b" needle",
    ],
    ids=lambda output: ascii(output[:12]),
)
async def test_odd_output_is_digested_and_can_be_searched(session, output):
    assert "stored as handle" in await session.show(output)
    heading, line = (await session.ask("grep", pattern="needle")).split("\n")
    assert "1 matching line" in heading and "needle" in line


@pytest.mark.parametrize("times", [1, 100_000])
async def test_colour_a_bom_nuls_and_bad_bytes_become_plain_text(session, times):
    await session.show(b"\xef\xbb\xbf" + b"\x1b[1;31mred\x1b[0m \xff\0 \xc3\xa9\r\n" * times, piece=1001)
    assert session.reply.data == "red \ufffd␀ é\r\n" * times


async def test_endless_output_stops_at_the_limit_and_says_so(session, monkeypatch):
    monkeypatch.setattr(results, "MOST_BYTES", 3 << 20)
    digest = await session.show("still going\n" * 10_000, times=10**12)
    assert "INCOMPLETE: reading stopped at the limit of 3 MB" in digest
    assert (3 << 20) - 200 < len(session.reply.data) <= 3 << 20


async def test_a_tool_that_fails_midway_leaves_nothing_stored(session):
    assert "the disk went away" in await session.show("going\n" * 100_000, times=6, fail=True)
    with session.project.database() as database:
        assert database.exec_driver_sql("SELECT count(*) FROM result_chunks").fetchone() == (0,)


async def test_memory_stays_bounded_while_a_large_result_is_read_and_searched(project):
    project.skill("files", FILES)
    project.write("output", ("word " * 200 + "\n") * 100)
    model = ScriptedModel(call("files__cat", times=600), call("results__grep", pattern="absent"), "Done.")
    async with project.open(model) as agent:
        tracemalloc.start()
        try:
            await agent.chat("read it")
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert told(model.requests[1]).startswith("[57.3 MB, 60000 lines")
    assert told(model.requests[2]).startswith("No line matches")
    assert peak < 25 << 20


async def test_paging_reaches_every_byte(session):
    lines = [*requests(300), "é" * 9000, "", "the end"]
    await session.show("\n".join(lines))
    read, place = {}, {}
    while place is not None:
        *shown, note = (await session.ask("page", lines=1000, **place)).split("\n")
        for number, _, text in (line.partition(": ") for line in shown):
            read[number] = read.get(number, "") + text
        place = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", note)} or None
    assert list(read.values()) == lines
    assert await session.ask("page", start=999) == "[End: the last line is 303.]"


async def test_grep_counts_all_and_says_how_to_get_the_rest(session):
    await session.show("\n".join(requests(30_000)))
    seen, start = [], 1
    assert "300 matching lines" in await session.ask("grep", pattern=r"cart/\d*77 ")
    while start:
        heading, *lines = (await session.ask("grep", pattern=r"cart/\d*77 ", start=start)).splitlines()
        seen += [int(line.partition(":")[0]) for line in lines]
        start = int(heading.partition("start=")[2].rstrip("]") or 0)
    assert seen == list(range(78, 30_000, 100))


async def test_grep_context_crosses_chunks_and_repeats_no_line(session):
    await session.show("".join(f"{n:063}\n" for n in range(1, 20_000)))
    for middle in range(16_376, 16_388):
        found = await session.ask("grep", pattern=f"0({middle}|{middle + 3})$", context=2)
        expected = [f"{n}{':' if n - middle in (0, 3) else '-'} {n:063}" for n in range(middle - 2, middle + 6)]
        assert found.splitlines()[1:] == expected


async def test_grep_survives_a_pattern_that_backtracks_and_explains_a_bad_one(session):
    await session.show("a" * 100_000 + "!")
    assert (await session.ask("grep", pattern="(a+)+$")).startswith("No line matches")
    assert await session.ask("grep", pattern="(?<=a)(") == "RESULT_BAD_PATTERN"


async def test_grep_with_no_handle_finds_facts_in_small_and_large_results(session):
    await session.show("the owner is priya\nsecond line")
    await session.show("\n".join([*requests(500), "the owner is sam"]))
    await session.ask("grep", pattern="owner")
    found = await session.ask("grep", pattern="owner", handle="")
    small, priya, large, sam = found.splitlines()
    assert (priya, sam) == ("1: the owner is priya", "501: the owner is sam")
    assert large == f"[files__cat, handle {session.handle}: 1 matching line]"
    assert "2: second line" in await session.ask("page", handle=re.search(r"handle (\w+)", small)[1])


async def test_another_conversation_cannot_read_a_result(session):
    await session.show(json.dumps(pods(500, 0)))
    for tool, input in (("grep", {"pattern": "web"}), ("page", {}), ("jq", {"filter": "."})):
        assert await session.ask(tool, conversation="other", **input) == "RESULT_UNKNOWN"
    assert "web-1" not in await session.ask("grep", conversation="other", pattern="web", handle="")


async def test_jq_keeps_numbers_cuts_endless_output_and_explains_failures(session):
    await session.show('{"id": 12345678901234567890123, "error": "none", "pad": "%s"}' % ("x" * 9000))
    assert await session.ask("jq", filter="{id, error} # both") == '{"id":12345678901234567890123,"error":"none"}'
    assert "[Cut here." in await session.ask("jq", filter="repeat(1)")
    assert await session.ask("jq", filter=".[") == "JQ_FAILED"
    assert await session.ask("jq", filter=".id.x") == "JQ_FAILED"
    await session.show("plain text\n" * 1000)
    assert await session.ask("jq", filter=".") == "RESULT_NOT_JSON"


async def test_jq_sees_no_environment_and_no_files(session, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "production")
    session.project.write("private.json", '"private"')
    session.project.write("private.jq", 'module {"a": "private"}; def a: 1;')
    monkeypatch.chdir(session.project.folder)
    await session.show(json.dumps(pods(500, 0)))
    assert await session.ask("jq", filter="env, $ENV") == "{}\n{}"
    for program in ('import "private" as $p {search: "."}; $p', 'include "private"; a', '"private" | modulemeta'):
        assert await session.ask("jq", filter=program) == "JQ_REFUSED"
    assert await session.ask("jq", filter='# first\nimport "private" as $p {search: "."}; $p') == "JQ_FAILED"


async def test_jq_is_stopped_when_it_takes_too_much_memory_or_time(session, monkeypatch):
    await session.show(json.dumps(pods(500, 0)))
    monkeypatch.setattr(query, "MEMORY_BYTES", 150 << 20)
    assert await session.ask("jq", filter='"x" | until(false; . + .)') == "JQ_TOO_LARGE"
    monkeypatch.setattr(query, "SECONDS", 1)
    assert await session.ask("jq", filter="until(false; .)") == "JQ_TOO_SLOW"
