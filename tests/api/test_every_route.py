"""Every route of the server, tried by every kind of caller. A new one fails until `ADMITTED` says whom it is for.

The model is scripted, and Slack and the backend are stand-ins.
"""

import re
from typing import get_args

import pytest
from fastapi.routing import iter_route_contexts
from starlette.routing import Mount
from support.api import TOKEN, echo, served
from support.backends import Browser, Davepi, use
from support.console import visiting
from support.drivers.http import issue
from support.drivers.slack import HttpDriver

from midwatch.api import app as api_app
from midwatch.api.routes import probes
from midwatch.store.keys import Role
from midwatch.testing import ScriptedModel

SESSIONS = "chat-session approver-session operator-session"
EVERYONE = " ".join(("stranger person operator", *get_args(Role), SESSIONS))

ADMITTED = {
    EVERYONE: """
        GET /health, HEAD /health, GET /ready, HEAD /ready, GET /v2/core/health,
        GET /widget.js, HEAD /widget.js,
        GET /, HEAD /, GET /console, HEAD /console, GET /console/static, GET /console/sign-in,
        GET /console/link/{secret}, GET /link/{nonce}, HEAD /link/{nonce}, POST /link/{nonce}, GET /oauth/callback
    """,
    # These take a proof of their own, which nobody here has: a signature, a key in the form, a link's secret.
    "": """
        POST /slack/events, POST /agents/default/slack/events, POST /oauth/callback,
        POST /console/sign-in, POST /console/link/{secret}
    """,
    "operator chat widget person": "POST /chat, POST /api/account/link",
    "operator chat": "POST /api/trigger",
    "operator approver chat widget person": """
        GET /api/turns/{id}, GET /api/chart, GET /api/conversations, GET /api/conversations/{id},
        POST /api/conversations/{id}/cancel,
        GET /api/approvals, GET /api/approvals/{id}, POST /api/approvals/{id}/choose,
        GET /api/account, POST /api/account/unlink
    """,
    "operator approver chat person": "POST /api/conversations/{id}/rating",
    "operator approver chat": "POST /api/calls/{id}/undo, GET /openapi.json, POST /mcp",
    "operator approver person": "POST /api/approvals/{id}/approve, POST /api/approvals/{id}/deny",
    "operator approver": """
        GET /api/calls, POST /api/calls/{id}/resolve, GET /api/pause, POST /api/pause, POST /api/resume,
        GET /api/sessions, GET /api/sessions/{id}, GET /api/stats, GET /api/skills,
        GET /api/memory, GET /api/memory/{path}
    """,
    "operator": "GET /api/config, PUT /api/memory/{path}, DELETE /api/memory/{path}",
    "operator alerts": "POST /alerts",
    "operator approver metrics": "GET /metrics",
    "operator admin user": """
        GET /v2/loop/capabilities, POST /v2/loop/events, POST /v2/loop/context, GET /v2/loop/status,
        GET /v2/loop/runs, GET /v2/loop/policy, GET /v2/loop/kill, GET /v2/loop/lessons, GET /v2/loop/transitions,
        GET /v2/loop/proposals, GET /v2/loop/jobs/{id}, POST /v2/control/sessions/create,
        POST /v2/control/sessions/close, POST /v2/control/ingest, GET /v2/control/ingest/jobs/{id},
        POST /v2/control/query, POST /v2/control/context, POST /v2/control/lessons, POST /v2/control/lessons/delete,
        POST /v2/control/reflect, POST /v2/control/outcome, GET /v2/control/runs, POST /v2/control/runs/link,
        POST /v2/control/runs/unlink, POST /v2/control/delete_run, POST /v2/control/projects/runs,
        GET /v2/{rest}, POST /v2/{rest}, PUT /v2/{rest}, PATCH /v2/{rest}, DELETE /v2/{rest}
    """,
    "operator admin": """
        PATCH /v2/loop/policy, PUT /v2/loop/policy, DELETE /v2/loop/policy, POST /v2/loop/policy/promote,
        POST /v2/loop/kill, POST /v2/loop/proposals/{id}/resolve,
        POST /v2/core/acl/keys, GET /v2/core/acl/keys, DELETE /v2/core/acl/keys/{id}
    """,
    SESSIONS: """
        GET /console/, GET /console/approvals, GET /console/conversations, POST /console/sign-out,
        GET /console/approvals/{id}, POST /console/approvals/{id}/choose, POST /console/approvals/{id}/undo,
        GET /console/conversations/{id}, POST /console/conversations/{id}/cancel,
        GET /console/chat, GET /console/chat/{name}
    """,
    "operator-session chat-session": "POST /console/chat/{name}",
    "operator-session approver-session": """
        POST /console/approvals/{id}/approve, POST /console/approvals/{id}/deny,
        POST /console/approvals/{id}/resolve, POST /console/pause,
        GET /console/memory, GET /console/memory/file, GET /console/memory/history, GET /console/memory/notes,
        POST /console/memory/revert, GET /console/lessons, GET /console/lessons/{id}, POST /console/lessons/{id},
        GET /console/lessons/proposals, POST /console/lessons/proposals/{id}, GET /console/lessons/timeline,
        GET /console/lessons/policy, POST /console/lessons/kill, GET /console/tools, GET /console/tools/health,
        GET /console/tools/tool, GET /console/rules, GET /console/rules/grants, POST /console/rules/grants/revoke,
        GET /console/schedules, POST /console/schedules/pause, POST /console/schedules/resume
    """,
    "operator-session": """
        POST /console/memory/file, POST /console/memory/delete, POST /console/memory/notes/forget,
        POST /console/lessons/policy, POST /console/schedules/remove,
        GET /console/keys, POST /console/keys, POST /console/keys/revoke, GET /console/config
    """,
}
EXPECTED = {route.strip(): set(who.split()) for who, routes in ADMITTED.items() for route in routes.split(",")}

# A route may read what it is sent before it looks at who sent it, so that has to be valid.
BODIES = {
    "/chat": {"message": "hi"},
    "/api/trigger": {"message": "hi"},
    "/v2/loop/policy": {"overrides": {}},
    "/v2/loop/policy/promote": {"from_env": "dev", "to_env": "prod"},
    "/v2/loop/kill": {"on": False},
    "/v2/loop/proposals/x/resolve": {"action": "accept"},
    "/v2/core/acl/keys": {"name": "bot"},
}
FORM = {"id": "1", "path": "x.md", "name": "x", "key": "x", "paused": "false", "ran": "true", "option": "1"}
LAST = ("POST /api/account/unlink", "POST /console/sign-out")
"""Each ends its caller's cookie."""


def walk(routes, prefix=""):
    for route in iter_route_contexts(routes):
        if isinstance(route.original_route, Mount) and route.routes:
            yield from walk(route.routes, prefix + route.path)
            continue
        path = prefix + re.sub(r":\w+", "", route.path)
        methods = route.methods or ["GET" if isinstance(route.original_route, Mount) else "POST"]
        yield from (f"{it} {path}" for it in methods if not (it == "HEAD" and path.startswith("/v2/")))


@pytest.fixture
async def server(project, clock, monkeypatch):
    """With everything switched on that adds a route. Gives a client, and the routes."""
    built, build = [], api_app.build
    monkeypatch.setattr(api_app, "build", lambda *given: built.append(build(*given)) or built[0])
    async with Davepi(clock).serving() as backend, HttpDriver() as slack:
        slack.options["managed"] = True
        use(project, backend, cookie={"enabled": True})
        async with served(project, ScriptedModel(then=echo), **slack.settings()) as api:
            yield api, set(walk(built[0].routes))


async def credentials(api, operator):
    """By caller: its headers, and the token of its forms."""
    found = {"stranger": ({}, "")}
    bearers = {"operator": TOKEN} | {role: await issue(api.host, role, role) for role in get_args(Role)}
    bearers["widget"] += f".visitor-{'0' * 32}"
    found |= {name: ({"Authorization": f"Bearer {it}"}, "") for name, it in bearers.items()}
    await (person := Browser()).log_in((await api.using(None).chat("hi")).json["error"]["linkUrl"])
    found["person"] = {"Cookie": "; ".join(map("=".join, person.cookies.items()))}, ""
    visitors = {"operator": operator} | {role: await operator.key(role, role) for role in ("approver", "chat")}
    for role, it in visitors.items():
        cookies = "; ".join(f"{each.key}={each.value}" for each in it.session.cookie_jar)
        found[f"{role}-session"] = {"Cookie": cookies}, it.csrf
    return found


async def admits(api, route, headers, csrf):
    method, path = re.sub(r"{\w+}", "x", route).replace("/static", "/static/logo.svg").split()
    sent = {"data": {**FORM, "csrf": csrf}} if path.startswith("/console") else {"json": BODIES.get(path, {})}
    sent = {} if method in ("GET", "HEAD") else sent
    async with api.using(None).request(method, path, headers, allow_redirects=False, **sent) as answer:
        assert answer.status not in (429, *range(500, 600)) or route.endswith("/v2/{rest}"), route
        turned_away = answer.headers.get("Location", "").startswith("/console/sign-in") and route != LAST[1]
        return answer.status not in (401, 403) and not turned_away


async def test_each_route_admits_those_it_is_for_and_no_others(server, clock):
    api, routes = server
    assert sorted(routes ^ EXPECTED.keys()) == []
    async with visiting(api.host) as operator:
        callers, wrong = await credentials(api, operator), {}
        assert callers.keys() == set(EVERYONE.split())
        for route in sorted(routes, key=lambda route: (route in LAST, route)):
            if "/sign-in" in route or "/link/" in route:
                clock.advance(60)  # or the limit on tries would answer
            admitted = {name for name, given in callers.items() if await admits(api, route, *given)}
            if admitted != EXPECTED[route]:
                wrong[route] = {"also": admitted - EXPECTED[route], "not": EXPECTED[route] - admitted}
    assert wrong == {}


@pytest.fixture
def with_a_new_open_route(monkeypatch):
    usual = api_app._open_routes

    def with_one_more(service):
        (routes := usual(service)).add_api_route("/debug", probes.health)
        return routes

    monkeypatch.setattr(api_app, "_open_routes", with_one_more)


async def test_the_walk_notices_a_new_route_and_that_it_is_open(with_a_new_open_route, server):
    api, routes = server
    assert routes - EXPECTED.keys() == {"GET /debug"} and await admits(api, "GET /debug", {}, "")
