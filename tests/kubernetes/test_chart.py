"""The Helm chart, against a real API server. It has no kubelet, so the pod is admitted but never run."""

import json
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from support.kubernetes import PROGRAMS
from support.manual import quoted
from support.servers import missing

from midwatch.config import load_config

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm/midwatch"
ENV = {"MIDWATCH_STORE_URL": "postgresql://db.invalid/midwatch", "MIDWATCH_SECRET_KEY": "0123456789abcdef" * 2}
REPLICAS = {
    "postgresql": True,
    "replicas": 2,
    "config": {"adapter": {"slack_http": {"bot_token": "${SLACK_BOT_TOKEN}"}}},
    "ingress": {"host": "midwatch.example.com", "tlsSecret": "tls"},
    "extraVolumes": [{"name": "skills", "configMap": {"name": "skills"}}],
    "extraVolumeMounts": [{"name": "skills", "mountPath": "/config/skills"}],
}


def template(values, namespace="ops"):
    if not (PROGRAMS / "helm").exists():
        missing("Helm", "run scripts/kubernetes")
    command = [PROGRAMS / "helm", "template", "midwatch", CHART, "--namespace", namespace, "--values", "-"]
    values = json.dumps({"image": {"repository": "midwatch"}, **values})
    return subprocess.run(command, input=values, capture_output=True, text=True)


def rendered(values, namespace="ops"):
    done = template(values, namespace)
    assert done.returncode == 0, done.stderr
    return done.stdout, {it["kind"]: it for it in yaml.safe_load_all(done.stdout)}


def may(kubernetes, namespace, verb, resource, within=None):
    group, _, kind = resource.rpartition(":")
    kind, _, part = kind.partition("/")
    what = {"verb": verb, "group": group, "resource": kind, "subresource": part, "namespace": within or namespace}
    spec = {"user": f"system:serviceaccount:{namespace}:midwatch", "resourceAttributes": what}
    review = json.dumps({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec})
    path = "--raw=/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return json.loads(kubernetes.kubectl("create", path, "-f", "-", input=review))["status"]["allowed"]


def install(kubernetes, namespace, values):
    """Its pod must pass the strictest Pod Security level."""
    text, made = rendered(values, namespace)
    kubernetes.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")
    kubernetes.kubectl("create", "--validate=strict", "--warnings-as-errors", "-f", "-", input=text)
    return made


def test_by_default_it_keeps_its_data_and_can_only_read_and_no_secret(kubernetes, namespace):
    made = install(kubernetes, namespace, {})
    assert made["PersistentVolumeClaim"] and made["Deployment"]["spec"]["strategy"]["type"] == "Recreate"
    assert may(kubernetes, namespace, "get", "pods/log", "default")
    for refused in ("get secrets", "list secrets", "get pods/exec", "get nodes/proxy", "patch apps:deployments"):
        assert not may(kubernetes, namespace, *refused.split()), refused
    assert {verb for rule in made["ClusterRole"]["rules"] for verb in rule["verbs"]} == {"get", "list", "watch"}


def test_replicas_with_an_ingress_and_writes_in_one_namespace(kubernetes, namespace):
    made = install(kubernetes, namespace, {**REPLICAS, "rbac": {"write": True, "namespaces": [namespace]}})
    assert {"Ingress", "PodDisruptionBudget"} <= made.keys() and "PersistentVolumeClaim" not in made
    assert may(kubernetes, namespace, "patch", "apps:deployments")
    assert not may(kubernetes, namespace, "list", "pods", "default")


@pytest.mark.parametrize(
    ("values", "memory"),
    [
        ({}, "/data/memory"),
        ({"config": {"agents": {"web": None}}}, "/data/agents/web/memory"),
        ({"config": {"agents": {"default": {}, "web": {"name": "Web"}}}}, "/data/memory"),
        (REPLICAS, "the database"),
    ],
)
def test_its_config_loads_and_writes_only_to_the_volume(project, monkeypatch, values, memory):
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)
    config = load_config(project.write("chart.yaml", rendered(values)[1]["ConfigMap"]["data"]["config.yaml"]))
    assert (config.warnings, str(config.data_folder), config.memory_place) == ((), "/data/state", memory)


@pytest.mark.parametrize(
    ("values", "words"), [({"replicas": 2}, "Set postgresql: true"), ({"rbac": {"wirte": True}}, "wirte")]
)
def test_values_that_cannot_work_are_refused(values, words):
    assert words in template(values).stderr


def test_the_images_config_takes_either_store_and_the_versions_agree(monkeypatch):
    assert load_config(ROOT / "deploy/config.yaml").memory_place == "/data/memory"
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)
    assert load_config(ROOT / "deploy/config.yaml").memory_place == "the database"
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


def test_the_manuals_values():
    _, made = rendered(yaml.safe_load(quoted("deployment.md", "repository:")))
    assert "${SLACK_BOT_TOKEN}" in made["ConfigMap"]["data"]["config.yaml"]
