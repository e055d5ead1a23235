"""The routes that the OpenAPI document leaves out get no 5xx. The model is scripted.

Each field of a good request is spoiled in turn, with one bad value. For a longer run, set FUZZ_EXAMPLES (for
each field) and FUZZ_SEED.
"""

import json
import logging
import os
import random
import re
from typing import get_type_hints
from urllib.parse import quote

import pytest
from fastapi.routing import iter_route_contexts
from msgspec import inspect
from support import loop
from support.api import TOKEN, echo
from support.console import console
from yarl import URL

from midwatch.api.mubit import ROUTES, events
from midwatch.console import signing_in
from midwatch.console.pages import SECTIONS
from midwatch.explain import explain
from midwatch.testing import ScriptedModel, call

TEXTS = ["", " ", "a\0b", "a\r\nb", "\ud800", "é\u202e😀" * 9, "x" * 5000, "../x", "{{%_'\"[(", "-1", "0"]
TEXTS += ["9" * 19, "9" * 400, "nan", "inf", "1e300", "²", "0001-01-01T00:00:00+23:59", "[" * 2000]
VALUES = ["a", None, True, -1, 2**63, 10**400, 1e300, -1e300, [], [None], ["a\0b"], {}, {"a\0b": {"": 1e300}}]
VALUES += [json.loads("[" * 400 + "]" * 400)]
BODIES = [b"", b"\xff", b"null", b"[]", b"NaN", b'{"a": 1', b"[" * 5000, b"%=%&=", b"--x\r\n\r\n--x--"]
TYPES = [
    "application/json",
    "application/x-www-form-urlencoded",
    "multipart/form-data; boundary=x",
    "multipart/form-data",
]


class Probe:
    def __init__(self, operator):
        self.operator, self.chance = operator, random.Random(os.environ.get("FUZZ_SEED", "7"))
        self.failed, self.served = [], set()

    def some(self, values):
        return self.chance.sample(values, min(int(os.environ.get("FUZZ_EXAMPLES", 1)), len(values)))

    def spoiled(self, good, values):
        """Copies of `good`, each with one bad value somewhere in it."""
        for key, inner in good.items() if isinstance(good, dict) else enumerate(good):
            deeper = self.spoiled(inner, values) if isinstance(inner, dict | list) else ()
            for bad in (*self.some(TEXTS if isinstance(inner, str) else values), *deeper):
                (copy := good.copy())[key] = bad
                yield copy

    async def send(self, method, route, id="", query=(), body=None, kind=TYPES[0], headers=()):
        url = self.operator.host.url + re.sub(r"{.*}", lambda _: quoted(id), route) + "?" + form(query)
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": kind, **dict(headers)}
        self.operator.agent.desk.clock.advance(60 if re.search("sign-in|link/", route) else 1)  # or a limit answers
        request = self.operator.session.request
        async with request(method, URL(url, encoded=True), data=body, headers=headers, allow_redirects=False) as it:
            answer = await it.read()
        assert it.status != 429
        if it.status >= 500 and b"NOT_IMPLEMENTED" not in answer:
            self.failed.append(re.sub(r"(.)\1{20,}", r"\1…", f"{it.status} {method} {url} {body} {headers}")[:900])
        if it.status < 400:
            self.served.add(f"{method} {route}")

    async def route(self, method, route, id, query, body, kind, **more):
        """The good request comes last, since it may use up what it names."""
        encode, values = (json.dumps, VALUES) if kind == TYPES[0] else (form, TEXTS)
        good = {"id": id, "query": query, "body": None if body is None else encode(body), "kind": kind, **more}
        changes = [{"id": it} for it in self.some(TEXTS) if "{" in route]
        changes += [{"query": it} for it in self.spoiled(query, TEXTS)]
        if body is not None:
            changes += [{"body": encode(it)} for it in self.spoiled(body, values)]
            changes += [{"body": it, "kind": each} for it in self.some(BODIES) for each in self.some(TYPES)]
        for change in (*changes, {}):
            await self.send(method, route, **good | change)


def quoted(text):
    return quote(str(text), safe="", errors="surrogatepass")


def form(fields):
    return "&".join(f"{name}={quoted(value)}" for name, value in dict(fields).items() if value is not None)


@pytest.fixture
async def probe(project, caplog):
    """With a conversation, open approvals, a lesson and a file of memory."""

    def answer(request):
        return echo(request) if request.tools else loop.REFLECTION

    model = ScriptedModel(call("ops__restart", service="a"), then=answer)
    async with console(project, model, telemetry={"enabled": True, "exporter": "none"}) as operator:
        await operator.api.chat("restart a", conversation="inc")
        await operator.post("/memory/file", path="notes.md", text="A fact.")
        await loop.teach(operator.api)
        yield (probe := Probe(operator))
    assert probe.failed == []
    assert [it.getMessage()[:300] for it in caplog.get_records("call") if it.levelno >= logging.ERROR] == []


async def lesson_of(probe):
    return (await probe.operator.api.get("/v2/loop/lessons")).json["lessons"][0]["id"]


def sample(shape, known, name=""):
    """A value of a shape, with every field that it has."""
    match shape:
        case _ if name in known:
            return known[name]
        case inspect.Metadata(type=inner) | inspect.UnionType(types=(inner, *_)):
            return sample(inner, known)
        case inspect.StructType(fields=fields):
            return {it.name: sample(it.type, known, it.name) for it in fields}
        case inspect.CollectionType(item_type=item):
            return [sample(item, known)]
        case inspect.RawType():
            return sample(inspect.type_info(events.Reported), known)
        case inspect.LiteralType(values=values):
            return values[0]
    return {inspect.BoolType: False, inspect.IntType: 1, inspect.FloatType: 0.5, inspect.DictType: {}}.get(
        type(shape), ""
    )


async def test_mubits_routes(probe):
    lesson, policy = await lesson_of(probe), {"inject.budget_tokens": 500}
    known = {"run_id": "one", "linked_run_id": "two", "lesson_id": lesson, "reference_id": lesson, "name": "bot"}
    known |= {"from_env": "dev", "to_env": "prod", "set": policy, "overrides": policy, "unset": [], "since": None}
    known |= dict.fromkeys(("text", "content", "task", "query"), loop.TASK) | {"until": None, "as_of": None}
    known |= {"budget_tokens": 500, "max_token_budget": 500, "entitlement": [{"project": "p", "envs": ["e"]}]}
    known |= {"kinds": [], "entry_types": [], "state": "open", "min_timestamp": 0, "max_timestamp": 0}
    kinds = [("run.start", ""), ("note", "lesson"), ("outcome", ""), ("tool.call", ""), ("run.end", "")]
    for line, handler in sorted(ROUTES.items(), key=lambda it: ("delete" in it[0], it[0].startswith("GET"))):
        method, path = line.split()
        for kind, intent in probe.some(kinds) if "events" in path or "ingest" in path else kinds[:1]:
            hints, given = get_type_hints(handler), known | {"kind": kind, "intent": intent}
            query, body = (
                sample(inspect.type_info(hints[it]), given) if it in hints else None for it in ("query", "body")
            )
            await probe.route(method, f"/v2{path}", "x", {"agent": None, **(query or {})}, body, TYPES[0])
    await probe.route("GET", "/v2/{rest}", "x", {}, None, TYPES[0])
    await probe.send("GET", "/metrics")
    unserved = {it.replace(" ", " /v2") for it in ROUTES if "{" not in it} - probe.served
    assert unserved == set()


async def test_what_could_be_given_a_name_can_be_explained_and_deleted_by_it(project):
    odd = "no\N{NO-BREAK SPACE}break"
    async with loop.loop_server(project) as api:
        await api.post("/v2/loop/events", events=[loop.event(odd, "run.start")])
        assert await api.agent.desk.learning.runs.get(odd)
        assert (await api.post("/v2/control/delete_run", run_id=odd)).status == 200
        assert not await api.agent.desk.learning.runs.get(odd)
        await api.agent.chat("hi", odd)
        assert (await explain(api.agent.desk, odd)).question == "hi"
        assert (await api.agent.forget(conversation=odd)).conversations == (odd,)


def fields(dependant, where):
    own = [it.alias for it in getattr(dependant, where)]
    return own + [name for each in dependant.dependencies for name in fields(each, where)]


async def test_the_consoles_pages_and_forms(probe):
    operator, lesson = probe.operator, await lesson_of(probe)
    known = {"message": "hi", "paused": "false", "ran": "true", "option": "1", "accept": "true", "on": "false"}
    known |= {"path": "notes.md", "text": "A fact.", "role": "chat", "review": "retire", "csrf": operator.csrf}
    own = {"/lessons/policy": {"key": "inject.budget_tokens", "value": "500"}, "/memory/file": {"name": "notes.md"}}
    own |= {"/memory/revert": {"id": 1}, "/keys": {"name": "bot"}, "/tools/tool": {"name": "ops__restart"}}
    own |= {"/sign-in": {"key": TOKEN}}
    routers = [(it.path.rstrip("/"), it.router) for it in SECTIONS] + [("", signing_in.open)]
    routes = [(prefix + it.path, it) for prefix, router in routers for it in iter_route_contexts(router.routes)]
    for path, route in sorted(
        routes, key=lambda it: (it[0].startswith(("/sign-in", "/link")), "GET" in it[1].methods)
    ):
        id, given = lesson if "lessons" in path else "inc", known | own.get(path, {})
        if path.startswith("/approvals/"):
            id = (await operator.agent.invoke("ops__restart", {"service": path})).pending[0].id
        query = {it: given.get(it) for it in fields(route.dependant, "query_params")}
        body = {it: given.get(it) for it in ("csrf", *fields(route.dependant, "body_params"))}
        method = min(route.methods)
        await probe.route(method, f"/console{path or '/'}", id, query, body if method == "POST" else None, TYPES[1])
    forms = ("chat/{name:path}", "approvals/{id}/approve", "memory/file", "lessons/policy", "lessons/{id}", "keys")
    assert probe.served >= {f"POST /console/{it}" for it in forms}


async def test_mcp_and_metrics(probe, project):
    accept = {"Accept": "application/json, text/event-stream"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    for method, params in (
        ("initialize", hello),
        ("tools/list", {"cursor": "a"}),
        ("tools/call", {"name": "ops__status", "arguments": {"service": "a"}, "_meta": {"progressToken": 1}}),
        ("tools/call", {"name": "midwatch__wait", "arguments": {"call": "a"}}),
        ("tools/call", {"name": "midwatch__choose", "arguments": {"selection": "a", "option": 1}}),
        ("notifications/cancelled", {"requestId": 1}),
    ):
        body = {"jsonrpc": "2.0", "method": method, "params": params} | ({} if "notif" in method else {"id": 1})
        await probe.route("POST", "/mcp", "", {"wait": 0, "agent": None}, body, TYPES[0], headers=accept)
    for name in ("Accept", "Accept-Encoding", "Mcp-Protocol-Version", "Mcp-Session-Id", "Last-Event-ID", "Origin"):
        for value in probe.some(["", "é", ";;=,q=x", "2026-07-28", "http://[", "9" * 400]):
            await probe.send("POST", "/mcp", body=json.dumps(body), headers=accept | {name: value})
            await probe.send("GET", "/metrics", query={"name[]": value}, headers={name: value})
    assert probe.served == {"POST /mcp", "GET /metrics"} and "status a" in project.ran
