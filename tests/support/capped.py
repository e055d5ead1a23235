"""Tries oversized inputs, each in a child with a cap on memory and CPU time, and prints how each one ended.

`python tests/support/capped.py [WORD]` runs those with that word in their name.
"""

import asyncio
import json
import os
import resource
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import alembic.command  # noqa: F401, so that no child spends its time on imports

import midwatch
from midwatch import app  # noqa: F401
from midwatch.alerts import reading
from midwatch.config import load_config
from midwatch.errors import MidwatchError
from midwatch.models.chat_completions import ChatCompletions
from midwatch.models.provider import tool_use
from midwatch.plumbing.conditions import Condition, Unknown
from midwatch.secrets import Redactor
from midwatch.skills.kubernetes import kubeconfig, manifests
from midwatch.testing import ScriptedModel
from midwatch.tools.http.compiling import compile_file
from midwatch.tools.openapi import reading as openapi
from midwatch.tools.schemas import InputCheck

SECONDS, BYTES = 10, 1 << 30
SKILL = """
from midwatch.tools import Result, tool

def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value

@tool(read_only=True)
def echo(value: list):
    "Takes anything."
    return "taken"

@tool(read_only=True)
def deep(depth: int, how: str):
    "Returns nested lists."
    text = "[" * depth + '"\\\\u00e9"' + "]" * depth
    return {"text": text, "value": nested(depth), "data": Result("deep", nested(depth))}[how]
"""


def layers(line, count=30):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {line.replace('*', f'*a{n}')}\n" for n in range(count)
    )


YAML = {
    "brackets": "a: " + "[" * 90_000,
    "dashes": "- " * 45_000 + "a",
    "aliases": layers("[*, *, *, *]"),
    "merges": layers("{<<: [*, *]}", 13) + "b: {<<: [" + "*a13, " * 14_000 + "]}",
    "an alias as a key": "? " + layers("[*, *, *, *]").replace("\n", "\n  ") + "\n: 1",
    "an alias within itself": "a: &a [*a]",
    "aliases of a long text": "a: &a " + "$" * 40_000 + "\nb: [" + "*a," * 18_000 + "]",
}
READERS = {
    "config": load_config,
    "tool file": partial(compile_file, env={}),
    "kubeconfig": lambda file: kubeconfig.read([file]),
    "manifest": lambda file: manifests.outline(file.read_text()),
}


def read(reader, text):
    (file := Path("input.yaml")).write_text(text)
    reader(file)


def huge(reader):
    with (file := Path("input.yaml")).open("wb") as out:
        out.truncate(4 << 30)
    reader(file)


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def turn(work, *lines):
    """The code of the turn's failure, or else how its last call ended. The conversation must go on afterwards."""

    async def run():
        (skill := Path("skills/odd")).mkdir(parents=True)
        (skill / "tools.py").write_text(SKILL)
        (skill / "SKILL.md").write_text("Odd.")
        Path("config.yaml").write_text("{}")
        async with midwatch.open(
            "config.yaml", model=ScriptedModel(*lines, then="Done."), background=False
        ) as agent:
            reply = await work(agent)
            await agent.desk.store.journal.read(reply.conversation)
            assert (await agent.chat("And?", reply.conversation)).status == "completed"
            return reply.error and reply.error.code

    return asyncio.run(run())


def schema(input, definitions=None, **field):
    check = InputCheck({"type": "object", "properties": {"a": field}, "$defs": definitions or {}})
    return check.problems({"a": input}) and "TOOL_BAD_INPUT"


def doubling(keyword, last):
    steps = {f"d{n}": {keyword: [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    return schema(1, {**steps, "d40": last}, **{"$ref": "#/$defs/d0"})


def cel(text, input=None):
    Condition(text, ("input",)).value({"input": input})


def alerts(count, **labels):
    reading.webhook(json.dumps({"alerts": [{"status": "firing", "labels": labels}] * count}).encode(), Redactor())


def invoke(tool, **input):
    return turn(lambda agent: agent.invoke(f"odd__{tool}", input))


def calls(count, value):
    uses = [tool_use("", "odd__echo", json.dumps({"value": [n, value]})) for n in range(count)]
    return turn(lambda agent: agent.chat("go"), uses)


def chain(length):
    steps = {f"d{n}": {"$ref": f"#/$defs/d{n + 1}"} for n in range(length)}
    return schema(1, {**steps, f"d{length}": {}}, **{"$ref": "#/$defs/d0"})


def endless(text):
    """A provider whose stream never ends."""

    async def events(request):
        while True:
            yield {"choices": [{"delta": {"content": text}}]}

    async def run():
        provider = ChatCompletions.__new__(ChatCompletions)
        provider.endpoint, provider.events = SimpleNamespace(key="llm"), events
        await provider.complete(None, lambda progress: None)

    asyncio.run(run())


LARGE, SYNTAX, TAKEN = "CONFIG_TOO_LARGE", "CONFIG_SYNTAX", "taken"
ENDINGS = {
    "config": [LARGE, LARGE, LARGE, TAKEN, SYNTAX, LARGE, LARGE],
    "tool file": [SYNTAX, LARGE, LARGE, "CONFIG_INVALID", SYNTAX, LARGE, LARGE],
}
LONG = "a" * 100_000 + "!"
CASES = {
    **{
        f"{kind}: {name}": (partial(read, READERS[kind], text), end)
        for kind, ends in ENDINGS.items()
        for (name, text), end in zip(YAML.items(), ends, strict=True)
    },
    "config: a million values": (lambda: read(load_config, "a: [" + "1," * 990_000 + "]"), LARGE),
    "config: open variables": (lambda: read(load_config, "bot: {name: '" + "${A:-" * 100_000 + "'}"), TAKEN),
    "config: 4 GB": (partial(huge, load_config), LARGE),
    "tool file: 4 GB": (partial(huge, READERS["tool file"]), LARGE),
    "OpenAPI: 4 GB": (partial(huge, openapi.read), "OPENAPI_TOO_LARGE"),
    "OpenAPI: aliases": (partial(read, openapi.read, YAML["aliases of a long text"]), LARGE),
    "kubeconfig: 4 GB": (partial(huge, READERS["kubeconfig"]), "KUBE_BAD_KUBECONFIG"),
    "kubeconfig: dashes": (partial(read, READERS["kubeconfig"], YAML["dashes"]), "KUBE_BAD_KUBECONFIG"),
    "manifest: dashes": (partial(read, READERS["manifest"], YAML["dashes"]), "TOOL_BAD_INPUT"),
    "manifest: aliases": (partial(read, READERS["manifest"], YAML["aliases"]), "TOOL_BAD_INPUT"),
    "message: 100 MB": (lambda: turn(lambda agent: agent.chat("a" * 10**8)), "MESSAGE_TOO_LARGE"),
    "message: at the limit": (lambda: turn(lambda agent: agent.chat("password: " * 20_000)), TAKEN),
    "context: deep": (lambda: turn(lambda agent: agent.chat("hi", context={"a": nested(2000)})), "BODY_TOO_LARGE"),
    "input: at the limit": (partial(invoke, "echo", value=nested(98)), TAKEN),
    "input: deep": (partial(invoke, "echo", value=nested(99)), "BODY_TOO_LARGE"),
    "model: a deep input": (partial(calls, 1, nested(900)), TAKEN),
    "model: calls at the limit": (partial(calls, 500, 1), TAKEN),
    "model: too many calls": (partial(calls, 5000, 1), "MODEL_TOO_MANY_CALLS"),
    "model: no end": (partial(endless, "la " * 100), "MODEL_STREAM_BROKEN"),
    "result: deep text": (partial(invoke, "deep", depth=900, how="text"), TAKEN),
    "result: a deep value": (partial(invoke, "deep", depth=100_000, how="value"), TAKEN),
    "result: deep data": (partial(invoke, "deep", depth=900, how="data"), TAKEN),
    "schema: backtracking": (partial(schema, LONG, pattern="^(a+)+$"), "TOOL_BAD_INPUT"),
    "schema: a back-reference": (partial(schema, LONG, pattern=r"^(?=a)(a+)+\1$"), "TOOL_BAD_INPUT"),
    "schema: a circle": (partial(schema, 1, {"d": {"$ref": "#/$defs/d"}}, **{"$ref": "#/$defs/d"}), TAKEN),
    "schema: allOf doubles": (partial(doubling, "allOf", {"type": "string"}), "references expand past"),
    "schema: anyOf doubles": (partial(doubling, "anyOf", {"type": "string"}), "references expand past"),
    "schema: a long chain": (partial(chain, 20_000), "nests too deeply"),
    "schema: unique items": (lambda: schema([[n] for n in range(90_000)], uniqueItems=True), TAKEN),
    "schema: all items wrong": (lambda: schema([1] * 2_000_000, items={"type": "string"}), "TOOL_BAD_INPUT"),
    "CEL: loops": (partial(cel, "input.all(a, input.all(b, input.all(c, a >= 0)))", [*range(1000)]), "steps"),
    "CEL: a text doubles": (partial(cel, "[input]" + ".map(a, a + a)" * 40, "x"), "steps"),
    "CEL: a list doubles": (partial(cel, "[input]" + ".map(a, [a, a])" * 40, "x"), "values"),
    "CEL: 1,000 alerts": (partial(cel, "input.filter(a, a.n >= 0).map(a, a.n)", [{"n": 1}] * 1000), TAKEN),
    "CEL: backtracking": (partial(cel, "input.matches('^(a+)+$')", LONG), TAKEN),
    "CEL: 1 MB": (partial(cel, "1 + " * 250_000 + "1"), "characters"),
    "alerts: too many": (partial(alerts, reading.MOST_ALERTS + 1, a="b"), "BODY_TOO_LARGE"),
    "alerts: long labels": (partial(alerts, 8, a="password: " * 100_000), TAKEN),
}
"""Each with the code, or some of the words, that it must end with."""


def ending(case):
    try:
        return case() or "taken"
    except MidwatchError as error:
        return getattr(error, "problems", [error])[0].code
    except (ValueError, Unknown) as error:
        return f"refused: {str(error)[:80]}"
    except BaseException as error:
        return f"crashed: {type(error).__name__}"


def capped(case):
    out, into = os.pipe()
    with tempfile.TemporaryDirectory() as folder:
        if not (pid := os.fork()):
            os.chdir(folder)
            for limit, most in (
                (resource.RLIMIT_DATA, BYTES),
                (resource.RLIMIT_CPU, SECONDS),
                (resource.RLIMIT_CORE, 0),
            ):
                resource.setrlimit(limit, (most, most))
            signal.alarm(120)
            os.write(into, ending(case).encode())
            os._exit(0)
        os.close(into)
        _, status, usage = os.wait4(pid, 0)
    with os.fdopen(out) as said:
        return (
            said.read() or f"killed: signal {status & 127}",
            round(usage.ru_utime + usage.ru_stime, 2),
            usage.ru_maxrss >> 10,
        )


if __name__ == "__main__":
    for name, (case, expected) in CASES.items():
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            print(json.dumps([name, expected, *capped(case)]), flush=True)
