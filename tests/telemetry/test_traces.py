"""What an OTLP receiver gets. The models are scripted."""

import json
import re
import subprocess
import sys
import threading

import pytest
from support.otlp import attributes, receiving
from support.project import SKILL_HEAD, until

from midwatch import events as e
from midwatch.app import open_desk
from midwatch.errors import MidwatchError
from midwatch.messages import Completion, Text, ToolUse, Usage
from midwatch.models import ModelError
from midwatch.records import Call, Conversation, Outcome, Principal, Verdict
from midwatch.telemetry.fold import Fold
from midwatch.testing import ScriptedModel, call

STATUS, RESTART = call("ops__status", service="web"), call("ops__restart", service="web")
SECRET = "s3cr3t-Vq81xLm02PzA"

NOISY = f"""{SKILL_HEAD}
import os

@tool(read_only=True)
def leak(ctx):
    "Leak."
    ctx["logger"].info("connecting with %s", os.environ["DB_PASSWORD"])
    raise RuntimeError("rejected " + os.environ["DB_PASSWORD"])
"""


@pytest.fixture
def receiver(project):
    with receiving() as started:
        project.configure(telemetry={"enabled": True, "otlp": {"endpoint": started.url}})
        yield started


def also(project, **keys):
    project.configure(telemetry=project.settings["telemetry"] | keys)


def outline(spans, parent=b""):
    """Names, each followed by a list of its children if it has any."""
    lines = []
    for span in (it for it in spans if it.parent_span_id == parent):
        lines += [span.name, *filter(None, [outline(spans, span.span_id)])]
    return lines


def test_a_turn_that_waited_for_approval_across_a_restart_is_one_trace(project, receiver, serve, midwatch):
    serve(STATUS, RESTART, "It is back.")
    asked = project.cli("ask", "restart web", "--conversation", "inc-42", "--json")  # a process that then ends
    assert asked.returncode == 3
    assert midwatch("approvals", "approve", json.loads(asked.stdout)["pending"][0]["id"]).status == 0

    spans, chat = receiver.spans, "chat claude-sonnet-4-6"
    assert len({span.trace_id for span in spans}) == 1
    assert len({span.span_id for span in spans}) == len(spans) == 8
    assert outline(spans) == [
        "invoke_agent default",
        [
            *(chat, "execute_tool ops__status", chat, "wait approval ops__restart"),
            *("invoke_agent default", ["execute_tool ops__restart", chat]),
        ],
    ]
    assert {attributes(span)["gen_ai.conversation.id"] for span in spans} == {"inc-42"}
    assert b"restart web" not in receiver.raw and b"It is back" not in receiver.raw
    assert attributes(spans[0])["gen_ai.provider.name"] == "anthropic"


async def test_spans_have_the_journals_times_usage_and_errors(project, receiver, clock):
    def slowly(request):
        clock.advance(2)
        return Completion((RESTART,), usage=Usage(10, 5, 100, 20, 0.25), model="bedrock:some.model-v1:0")

    down = ModelError("MODEL_OVERLOADED", "Try later, Sam.")
    async with project.open(ScriptedModel(slowly, call("made_up"), down, "Hello.")) as agent:
        waiting = await agent.chat("restart web", "inc")
        clock.advance(600)
        await agent.deny(waiting.pending[0].id)
        await agent.chat("hello", "inc")

    def seen(span):
        return span.name, (span.end_time_unix_nano - span.start_time_unix_nano) / 1e9, span.status.message

    assert list(map(seen, receiver.spans)) == [
        ("chat some.model-v1:0", 2, ""),
        ("invoke_agent default", 2, ""),
        ("wait approval ops__restart", 600, ""),
        ("execute_tool ops__restart", 0, ""),
        ("chat scripted", 0, ""),
        ("execute_tool unknown", 0, "TOOL_UNKNOWN"),
        ("chat scripted", 0, "MODEL_OVERLOADED"),
        ("invoke_agent default", 0, "MODEL_OVERLOADED"),
        ("chat scripted", 0, ""),
        ("invoke_agent default", 0, ""),
    ]
    first = attributes(receiver.spans[0])
    assert (first["gen_ai.provider.name"], first["gen_ai.operation.name"]) == ("aws.bedrock", "chat")
    assert (first["gen_ai.usage.input_tokens"], first["gen_ai.usage.cache_read.input_tokens"]) == (130, 100)
    assert len({span.trace_id for span in receiver.spans}) == 2
    names = {metric.name for metric in receiver.all("metrics", "metrics")}
    assert {"gen_ai.client.token.usage", "gen_ai.client.operation.duration", "midwatch.cost"} <= names


async def test_a_request_in_between_has_its_own_trace_and_an_expiry_stays_in_the_first(project, receiver, clock):
    async with project.open(ScriptedModel(RESTART, "Because it is down.")) as agent:
        await agent.chat("restart web", "inc")
        await agent.chat("why?", "inc")
    clock.advance(3600)
    async with project.open() as agent:
        await agent.desk.settle()
    first = receiver.spans[0].trace_id
    assert outline([span for span in receiver.spans if span.trace_id == first]) == [
        "invoke_agent default",
        ["chat scripted", "wait approval ops__restart", "execute_tool ops__restart"],
    ]
    assert attributes(receiver.spans[-1])["midwatch.call.status"] == "expired"


async def test_content_and_logs_go_out_on_request_and_secrets_never(project, receiver):
    project.skill("noisy", NOISY)
    project.write(".env", f"DB_PASSWORD={SECRET}\nTEAM=hc-8fK2mQ9xW4zR7tY1\n")
    otlp = {"endpoint": f"{receiver.url}/v1/traces", "headers": {"x-team": "${TEAM}"}}
    also(project, otlp=otlp, capture_content=True, service_name="oncall", logs={"enabled": True, "level": "debug"})
    answer = Completion((Text(f"It is {SECRET}."),))
    async with project.open(ScriptedModel([call("noisy__leak"), call(SECRET)], answer)) as agent:
        await agent.chat(f"is the password {SECRET}?", f"about {SECRET}")
    assert SECRET.encode() not in receiver.raw
    assert {headers["x-team"] for headers in receiver.headers} == {"hc-8fK2mQ9xW4zR7tY1"}
    assert b"oncall" in receiver.raw
    turn = receiver.spans[-1]
    assert json.loads(attributes(turn)["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "is the password [REDACTED]?"}]}
    ]
    (leak,) = (attributes(it) for it in receiver.spans if it.name == "execute_tool noisy__leak")
    assert "rejected [REDACTED]" in leak["gen_ai.tool.call.result"]
    (line,) = (it for it in receiver.logs if it.body.string_value == "connecting with [REDACTED]")
    assert (line.trace_id, attributes(line)["gen_ai.conversation.id"]) == (turn.trace_id, "about [REDACTED]")
    assert any("RuntimeError" in attributes(it).get("exception.stacktrace", "") for it in receiver.logs)


async def test_sampling_keeps_or_drops_a_trace_whole(project, receiver):
    also(project, sampling={"ratio": 0.5})
    async with project.open(ScriptedModel(then="Fine.")) as agent:
        for number in range(30):
            await agent.chat("hello", "c", key=str(number))
    traces = [span.trace_id for span in receiver.spans]
    assert 0 < len(set(traces)) < 30
    assert {traces.count(trace) for trace in traces} == {2}


async def test_neither_a_receiver_that_refuses_nor_a_fault_in_telemetry_stops_a_turn(project, receiver, caplog):
    receiver.status = 401
    async with project.open(ScriptedModel(then="Fine.")) as agent:
        assert (await agent.chat("hello")).text == "Fine."
        agent.desk.store.journal.observer.sinks.append(lambda span: 1 / 0)
        assert (await agent.chat("hello", "c")).text == "Fine."
    assert "Telemetry of conversation c was lost" in caplog.text
    assert re.search(r"401.* Check that .* telemetry\.otlp\.endpoint", caplog.text)


async def test_a_receiver_that_hangs_does_not_hold_up_the_end(project, monkeypatch, caplog):
    monkeypatch.setattr("midwatch.telemetry.pipeline.CLOSING_SECONDS", 0.05)
    with receiving() as receiver:
        project.configure(telemetry={"enabled": True, "otlp": {"endpoint": receiver.url}})
        receiver.answers.clear()
        async with project.open(ScriptedModel("Fine.")) as agent:
            await agent.chat("hello")
        assert re.search(r"not sent before the end. Check .* telemetry\.otlp\.endpoint", caplog.text)
        receiver.answers.set()
        await until(lambda: not any(it.name == "midwatch-telemetry" for it in threading.enumerate()))


def test_a_command_that_runs_no_turn_sends_nothing_and_needs_no_variable_of_telemetry(project, receiver, midwatch):
    assert (midwatch("approvals", "list").status, receiver.bodies) == (0, [])
    also(project, otlp={"headers": {"authorization": "${OTLP_TOKEN}"}})
    assert midwatch("pause").status == 0
    assert "${OTLP_TOKEN}" in midwatch("tools", "call", "ops__status", '{"service": "web"}').err


async def test_an_expiry_that_a_listing_finds_is_exported(project, receiver, clock):
    async with project.open() as agent:
        await agent.invoke("ops__restart", {"service": "web"})
    clock.advance(86_400)
    async with open_desk(project.config, clock=clock) as desk:
        assert await desk.approvals() == []
    assert "wait approval ops__restart" in [it.name for it in receiver.spans]


async def test_a_name_that_the_model_made_up_is_in_no_span_or_label(project, receiver):
    made_up = [ToolUse("a", "private_words", {}), ToolUse("b", "private_words", {}, malformed="{")]
    async with project.open(ScriptedModel([*made_up, RESTART, ToolUse("c", "private_words", {"a": 1})])) as agent:
        await agent.chat("private_words", "c")
        await agent.cancel("c")
    assert b"execute_tool ops__restart" in receiver.raw and b"private_words" not in receiver.raw


def test_a_read_that_began_early_cuts_no_time_off_its_request():
    read = Call("1", "ops__status", {}, Principal("terminal", "sam"), "batch")
    events = [e.TurnStarted("key"), e.Prompted(()), e.Prefetched(read, Verdict("auto", "")), e.Spent("m", Usage())]
    events += [e.Called(read), e.CallStarted("1"), e.CallFinished("1", Outcome("ok", ""))]
    fold = Fold(Conversation("c", "default", "terminal"))
    spans = [span for at, event in enumerate(events) for span in fold.apply(at, event)]
    assert [(span.operation, span.start, span.end) for span in spans] == [("chat", 1, 3), ("execute_tool", 2, 6)]


async def test_the_stdout_exporter_writes_a_line_of_json_for_each_span(project, capsys):
    project.configure(telemetry={"enabled": True, "exporter": "stdout"})
    async with project.open(ScriptedModel("Fine.")) as agent:
        await agent.chat("hello")
    lines = map(json.loads, capsys.readouterr().out.splitlines())
    assert [line["name"] for line in lines if "name" in line] == ["chat scripted", "invoke_agent default"]


async def test_a_missing_extra_names_its_install_command(project, monkeypatch):
    project.configure(telemetry={"enabled": True, "exporter": "none"})
    monkeypatch.delitem(sys.modules, "midwatch.telemetry.pipeline", raising=False)
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    with pytest.raises(MidwatchError, match=r"telemetry extra.* install .*opentelemetry-sdk") as raised:
        async with project.open():
            pass
    assert raised.value.code == "EXTRA_MISSING"


def test_off_it_imports_nothing_and_needs_none_of_its_variables(project):
    project.configure(telemetry={"otlp": {"endpoint": "${UNSET_ENDPOINT}"}})
    program = """if True:
        import asyncio, sys, midwatch
        from midwatch.testing import ScriptedModel

        async def main():
            async with midwatch.open(model=ScriptedModel("Fine."), background=False) as agent:
                print((await agent.chat("hello")).text, agent.desk.store.journal.observer)

        asyncio.run(main())
        print([it for it in sys.modules if it.startswith(("opentelemetry", "prometheus", "midwatch.telemetry"))])
    """
    done = subprocess.run([sys.executable, "-c", program], cwd=project.folder, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("Fine. None\n[]\n", "")
