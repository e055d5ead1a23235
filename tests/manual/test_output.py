"""What the manual shows of midwatch's output and insides. The model is scripted."""

import json
import re
from typing import get_args

from support.manual import ROOT, quoted, shows
from support.otlp import receiving

from midwatch.engine import steps
from midwatch.testing import ScriptedModel, call

RESTART = call("ops__restart", service="checkout")


def test_a_mistake_in_the_config(midwatch, project):
    project.write("config.yaml", "bot:\n  name: ops\nhuman:\n  timeout_second: 5\n")
    shows(quoted("configuration.md", "Did you mean"), midwatch("status").err)


async def told_of(project, result):
    """What the model gets of a tool's result."""
    project.write("result", result)
    code = "from midwatch import tool\n@tool()\ndef cat(ctx):\n    'Print.'\n"
    project.skill("file", code + "    return (ctx.project.folder / 'result').read_text()")
    model = ScriptedModel(call("file__cat"), "Read.", call("results__page", handle="file__cat"), "Read.")
    async with project.open(model) as agent:
        await agent.chat("read it", "c")
        await agent.chat("page it", "c")
    return [model.requests[at].messages[-1].results[0].text for at in (1, 3)]


async def test_small_json(project):
    cells = [("web-1", "1.10", "8080"), ("web-2", "0.25", '"8080"'), ("web-3", "null", '""')]
    rows = ", ".join('{{"zone": "a", "name": "{}", "load": {}, "port": {}}}'.format(*it) for it in cells)
    table, _ = await told_of(project, f'{{"ok": true, "items": [{rows}]}}')
    assert table.strip() == quoted("results.md", "3 rows").strip()


async def test_a_digest_and_the_lines_of_json(project):
    line = "2026-03-01T12:00:01.764Z INFO http GET /api/users/{} 200 640ms req=1ff70f9f15ae968c\n"
    half = "".join(map(line.format, range(7000)))
    log = half + "2026-03-01T12:13:20.502Z ERROR ledger checksum mismatch on shard 7\n" + half
    digest, _ = await told_of(project, log)
    shows(quoted("results.md", "stored as handle").replace("mq453gpysw", "…"), digest)
    _, page = await told_of(project, json.dumps({"command": "kubectl logs checkout", "stdout": half[:20_000]}))
    shows(quoted("results.md", ".stdout:"), page)


def test_a_trace(reader, project):
    receiver = reader.enter_context(receiving())
    project.configure(telemetry={"enabled": True, "otlp": {"endpoint": receiver.url}})
    reader.model.lines += [call("ops__status", service="checkout"), RESTART]
    reader.follow("midwatch ask 'restart checkout'", {"ask": 3})
    reader.follow(f"midwatch approvals approve {reader.first('approvals', 'list')()}")

    def tree(parent=b"", depth=0):
        for span in (it for it in receiver.spans if it.parent_span_id == parent):
            yield depth, span.name
            yield from tree(span.span_id, depth + 1)

    shown = re.findall(r"(?m)^(\W*)(.+?)(?:  .*)?$", quoted("telemetry.md", "wait approval"))
    assert [(len(branch) // 3, name) for branch, name in shown] == list(tree())


def test_the_way_of_a_message_has_every_step():
    drawn = re.findall(r"[├└]─ ([\w, ]+) \.", quoted("architecture.md", "next_step(state)"))
    assert set(", ".join(drawn).split(", ")) == {it.__name__ for it in get_args(steps.Step)}


def test_the_layout_names_what_exists():
    names = re.findall(r"\b[a-z_/]+(?:/|\.py)(?= |\n)", quoted("architecture.md", "start reading here"))
    assert names and [it for it in names if not (ROOT / "src/midwatch" / it).exists()] == []
