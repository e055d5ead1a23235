"""Tools imported from the documents of real servers, called on those servers. Models are scripted."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from support.api import TOKEN, served
from support.manual import quoted
from support.project import Project, until

from midwatch.models import schemas
from midwatch.testing import ScriptedModel, call

DEPLOYMENT = {
    "metadata": {"name": "web"},
    "spec": {
        "selector": {"matchLabels": {"app": "web"}},
        "template": {
            "metadata": {"labels": {"app": "web"}},
            "spec": {"containers": [{"name": "web", "image": "nginx", "ports": [{"containerPort": 80}]}]},
        },
    },
}


@pytest.fixture
def apps(project, midwatch, kubernetes, monkeypatch):
    """The report of importing the apps group."""
    project.write("apps.json", kubernetes.get("/openapi/v3/apis/apps/v1").decode())
    ended = midwatch("tools", "import-openapi", "apps.json", "--ca-file", kubernetes.ca_file, "--json")
    project.configure(http_tools=["apps.yaml"])
    monkeypatch.setenv("APPS_URL", kubernetes.url)
    monkeypatch.setenv("APPS_TOKEN", kubernetes.admin_token)
    return ended.json


async def test_a_deployment_is_created_listed_scaled_and_deleted_through_the_gate(
    project, apps, kubernetes_controllers, namespace
):
    def found(kind):
        return json.loads(kubernetes_controllers.kubectl("get", kind, "-n", namespace, "-o", "json"))["items"]

    async with project.open() as agent:

        def invoke(id, **input):
            return agent.invoke(f"apps__{id}", {"namespace": namespace, **input})

        (asked,) = (await invoke("create_apps_v1_namespaced_deployment", body=DEPLOYMENT)).pending
        assert (asked.level, found("deployments")) == ("approve", [])
        assert (await agent.approve(asked.id)).status == "completed"

        listed = await invoke("list_apps_v1_namespaced_deployment", fieldSelector="metadata.name=web", limit=5)
        assert [each["spec"]["replicas"] for each in listed.data["items"]] == [1]

        scale = await invoke(
            "patch_apps_v1_namespaced_deployment_scale", name="web", body={"spec": {"replicas": 3}}
        )
        assert (await agent.approve(scale.pending[0].id)).data["spec"] == {"replicas": 3}
        await until(lambda: len(found("pods")) == 3)

        image = {"spec": {"template": {"spec": {"containers": [{"name": "web", "image": "nginx:2"}]}}}}
        await agent.approve(
            (await invoke("patch_apps_v1_namespaced_deployment", name="web", body=image)).pending[0].id
        )
        (container,) = found("deployments")[0]["spec"]["template"]["spec"]["containers"]
        assert (container["image"], container["ports"][0]["containerPort"]) == ("nginx:2", 80)

        (asked,) = (await invoke("delete_apps_v1_namespaced_deployment", name="web")).pending
        assert (asked.level, len(found("deployments"))) == ("confirm", 1)
        assert (await agent.approve(asked.id, confirm=asked.phrase)).status == "completed"
        assert found("deployments") == []


async def test_the_clusters_refusal_is_told(project, apps, kubernetes, monkeypatch):
    monkeypatch.setenv("APPS_TOKEN", kubernetes.nobody_token)
    async with project.open() as agent:
        reply = await agent.invoke("apps__list_apps_v1_deployment_for_all_namespaces", {})
    assert reply.error.code == "AUTH_REJECTED"


async def test_all_of_the_apps_group_but_its_watches_fits_every_provider(project, apps):
    paths = json.loads((project.folder / "apps.json").read_text())["paths"]
    operations = {f"{key.upper()} {path}" for path, item in paths.items() for key in item if key != "parameters"}
    assert {each["operation"] for each in apps["tools"]} == {each for each in operations if "/watch/" not in each}
    assert {each["operation"] for each in apps["skipped"]} == {each for each in operations if "/watch/" in each}
    async with project.open() as agent:
        specs = [tool.spec for name, tool in agent.toolbox.tools.items() if name.startswith("apps__")]
    for fit in (schemas.for_claude, schemas.for_openai, schemas.for_ollama):
        assert len(list(schemas.fitted(specs, fit, "any"))) == len(apps["tools"])
    (create,) = (each for each in specs if each.name == "apps__create_apps_v1_namespaced_deployment")
    assert '"image"' in json.dumps(create.schema)


def test_exec_and_proxy_do_not_pass_for_reads(project, midwatch, kubernetes):
    project.write("core.json", kubernetes.get("/openapi/v3/api/v1").decode())
    report = midwatch(
        "tools", "import-openapi", "core.json", "--path", "*/pods/{name}/*", "--method", "GET", "--json"
    )
    kept = {each["operation"].rpartition("/")[2] for each in report.json["tools"]}
    assert kept == {"ephemeralcontainers", "log", "resize", "status"}


async def test_one_agent_uses_the_api_of_another(project, tmp_path, clock, monkeypatch):
    other = Project(tmp_path / "other", clock)
    async with served(other, ScriptedModel(call("ops__restart", service="web"), "Restarted.")) as client:
        project.write("peer.json", json.dumps(client.document))
        ended = project.cli("tools", "import-openapi", "peer.json", "--base-url", client.host.url, "--json")
        assert json.loads(ended.stdout)["skipped"] == []
        project.configure(http_tools=["peer.yaml"])
        monkeypatch.setenv("PEER_TOKEN", TOKEN)
        async with project.open() as agent:
            asked = await agent.invoke("peer__chat", {"body": {"message": "restart web"}})
            assert (await agent.invoke("peer__list_conversations", {"limit": 5})).data == []
            assert (await agent.approve(asked.pending[0].id)).data["status"] == "needs_approval"

            (waiting,) = (await agent.invoke("peer__list_approvals", {})).data["pending"]
            asked = await agent.invoke("peer__approve", {"id": waiting["id"]})
            assert other.ran == []
            assert (await agent.approve(asked.pending[0].id)).data["text"] == "Restarted."
            assert other.ran == ["restart web"]


def test_the_manuals_commands(project, kubernetes):
    shutil.copy(kubernetes.ca_file, project.folder / "ca.crt")
    env = {
        "PATH": os.pathsep.join([str(kubernetes.programs), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "KUBECONFIG": str(kubernetes.kubeconfig),
    }

    def run(lines):
        done = subprocess.run(["sh", "-ec", lines], cwd=project.folder, env=os.environ | env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    assert "set APPS_URL, APPS_TOKEN" in run(quoted("openapi.md", "import-openapi"))
    project.configure(http_tools=["apps.yaml"])
    project.write(".env", f"APPS_URL={kubernetes.url}\nAPPS_TOKEN={kubernetes.admin_token}\n")
    assert "DeploymentList" in run(quoted("openapi.md", "tools call"))


@pytest.mark.parametrize(
    ("media", "body", "sent"),
    [
        ("*/*", [1, {"a": None}], [1, {"a": None}]),
        ("application/x-www-form-urlencoded", {"a": "b c", "n": 1}, "a=b+c&n=1"),
        ("text/plain", "a\nb", "a\nb"),
    ],
)
async def test_each_style_is_sent_as_the_document_says(project, midwatch, media, body, sent):
    async def echo(request):
        content = await (request.json() if request.content_type == "application/json" else request.text())
        return web.json_response([request.path, [*request.query.items()], request.headers["X-Ids"], content])

    listed = {"type": "array", "items": {"type": "integer"}}
    parameters = [
        {"name": "pet-id", "in": "path", "schema": {"type": "integer"}},
        {"name": "each", "in": "query", "schema": listed},
        {"name": "piped", "in": "query", "schema": listed, "style": "pipeDelimited"},
        {"name": "filter", "in": "query", "schema": {"type": "object"}, "style": "deepObject"},
        {"name": "unsent", "in": "query", "schema": {"type": "integer", "default": 1}},
        {"name": "X-Ids", "in": "header", "schema": listed},
    ]
    operation = {"operationId": "send", "parameters": parameters, "requestBody": {"content": {media: {}}}}
    project.write("echo.json", json.dumps({"openapi": "3.1.0", "paths": {"/pets/{pet-id}": {"post": operation}}}))
    app = web.Application()
    app.router.add_post("/pets/7", echo)
    async with Server(app, host="127.0.0.1") as server:
        assert midwatch("tools", "import-openapi", "echo.json", "--base-url", server.make_url("/")).status == 0
        project.configure(http_tools=["echo.yaml"])
        async with project.open() as agent:
            input = {"pet-id": 7, "each": [1, 2], "piped": [1, 2], "filter": {"on": True}, "X-Ids": [1, 2]}
            asked = await agent.invoke("echo__send", {**input, "body": body})
            reply = await agent.approve(asked.pending[0].id)
    query = [["each", "1"], ["each", "2"], ["piped", "1|2"], ["filter[on]", "true"]]
    assert reply.data == ["/pets/7", query, "1,2", sent]
