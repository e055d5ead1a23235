"""The real HTTP server on loopback, and a client that holds each answer against the OpenAPI document."""

import re
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

import aiohttp
import jsonschema_rs

from midwatch import app, host
from support.drivers.http import events, issue
from support.project import until

TOKEN = "operator-token-Zq4vN8xKp2Lw7Rt5"
_validators = {}
"""By schema. Every server has the same components."""


@dataclass
class Answer:
    status: int
    headers: dict
    json: dict

    @property
    def refusal(self):
        return self.status, self.json["error"]["code"]


@dataclass
class Client:
    host: host.Host
    session: aiohttp.ClientSession
    token: str | None = TOKEN
    document: dict | None = None

    @property
    def agent(self):
        return next(iter(self.host.stations.values())).agent

    def using(self, token):
        return replace(self, token=token)

    async def key(self, name="bot", role="chat", **options):
        return self.using(await issue(self.host, name, role, **options))

    def request(self, method, path, headers=None, **options):
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return self.session.request(method, self.host.url + path, headers=bearer | (headers or {}), **options)

    async def send(self, method, path, **options):
        async with self.request(method, path, **options) as response:
            answer = Answer(response.status, response.headers, await response.json())
        self._check(method.lower(), path.partition("?")[0], answer)
        return answer

    async def get(self, path, **options):
        return await self.send("GET", path, **options)

    async def post(self, path, headers=None, **body):
        return await self.send("POST", path, headers=headers, json=body)

    async def chat(self, message, headers=None, **body):
        return await self.post("/chat", headers, message=message, **body)

    async def pending(self, message="do it", **body):
        """The id of the approval that a message leads to."""
        return (await self.chat(message, **body)).json["pending"][0]["id"]

    async def stream(self, method, path, **options):
        async with self.request(method, path, **options) as response:
            assert response.content_type == "text/event-stream", await response.text()
            return [event async for event in events(response)]

    def _check(self, method, path, answer):
        for template, operations in (self.document or {"paths": {}})["paths"].items():
            if method in operations and re.fullmatch(template.replace("{id}", "[^/]+"), path):
                responses, status = operations[method]["responses"], str(answer.status)
                listed = status in responses or answer.status < 500
                described = responses[status if listed else "default"]["content"]["application/json"]
                self._validator(described["schema"]).validate(answer.json)

    def _validator(self, schema):
        if (key := str(schema)) not in _validators:
            _validators[key] = jsonschema_rs.validator_for({**schema, "components": self.document["components"]})
        return _validators[key]


@asynccontextmanager
async def served(project, model=None, *, models=None, **blocks):
    """Its clock stands still until `project.clock.advance`."""
    project.configure(**{**blocks, "ui": {"port": 0, "auth_token": TOKEN, **blocks.get("ui", {})}})
    config = app.load_project(project.config)
    async with (
        aiohttp.ClientSession() as session,
        host.serve(config, models=models or {config.agent: model}, clock=project.clock) as running,
    ):
        await until(lambda: not running.troubles())
        client = Client(running, session)
        described = await client.get("/openapi.json")
        yield replace(client, document=described.json if described.status == 200 else None)


def echo(request):
    return f"Answer to {request.messages[-1].parts[-1].text}."
