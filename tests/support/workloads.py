"""Workloads on the real control plane, and a stand-in for the kubelet that it lacks.

shop = Shop(cluster, namespace, kubelet)     # or the fixture `shop`
shop.bad_rollout()                           # web:1 runs, and the new pod of web:2 is in a crash loop
shop.settle()                                # after a rollback: its pods become ready, until it has arrived
"""

import http.client
import json
import os
import ssl
import uuid
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from support.servers import Handler, Loopback, eventually

PANIC = "starting web\npanic: DATABASE_URL is not set\n"


def ago(seconds):
    return (datetime.now(UTC) - timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def api(cluster, method, path, body=None):
    """One request as the admin, which is much quicker than a kubectl. PATCH merges. None for a 404."""
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {cluster.admin_token}", "Content-Type": kind}
    tls = ssl.create_default_context(cafile=cluster.ca_file)
    with closing(http.client.HTTPSConnection(urlsplit(cluster.url).netloc, context=tls, timeout=30)) as connection:
        connection.request(method, path, body and json.dumps(body), headers)
        reply = connection.getresponse()
        answer = json.loads(reply.read())
    assert reply.status < 300 or reply.status == 404, answer
    return answer if reply.status < 300 else None


class Kubelet:
    """A node whose logs the real API server fetches from here, on loopback."""

    def __init__(self, cluster, port, logs):
        self.cluster, self.name, self.logs = cluster, f"node-{uuid.uuid4().hex[:6]}", logs
        api(cluster, "POST", "/api/v1/nodes", {"metadata": {"name": self.name}})
        self.report(
            addresses=[{"type": "InternalIP", "address": "127.0.0.1"}],
            daemonEndpoints={"kubeletEndpoint": {"Port": port}},
        )

    def report(self, ready="True", pressure=None, message="", **status):
        states = {"Ready": ready, **({pressure: "True"} if pressure else {})}
        conditions = [
            {"type": type, "status": state, "message": message, "lastTransitionTime": ago(300)}
            for type, state in states.items()
        ]
        api(
            self.cluster,
            "PATCH",
            f"/api/v1/nodes/{self.name}/status",
            {"status": {"conditions": conditions, **status}},
        )


@contextmanager
def running_kubelet(cluster):
    logs = {}

    class Logs(Handler):
        def do_GET(self):
            url = urlsplit(self.path)
            query, (_, _, namespace, pod, _) = parse_qs(url.query), url.path.split("/")
            lines = logs.get((namespace, pod, "previous" in query), "").splitlines(keepends=True)
            self.answer("".join(lines[-int(query.get("tailLines", [0])[0]) :]).encode())

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.ca_file, cluster.ca_file.with_suffix(".key"))
    server = Loopback(Logs)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    with server:
        kubelet = Kubelet(cluster, server.server_port, logs)
        try:
            yield kubelet
        finally:
            api(cluster, "DELETE", f"/api/v1/nodes/{kubelet.name}")


class Shop:
    """One namespace. A pod is given as the API returns it."""

    def __init__(self, cluster, namespace, kubelet):
        self.cluster, self.namespace, self.kubelet = cluster, namespace, kubelet

    @property
    def settings(self):
        """For `skills.config.kubernetes`. kubectl must be on the PATH, as the fixture sees to."""
        return {"kubeconfig": str(self.cluster.kubeconfig), "context": "admin", "default_namespace": self.namespace}

    def api(self, method, path, body=None):
        apps = path.startswith(("deployments", "replicasets", "statefulsets", "daemonsets", "controllerrevisions"))
        root = "/apis/apps/v1" if apps else "/api/v1"
        return api(self.cluster, method, f"{root}/namespaces/{self.namespace}/{path}", body)

    def deployment(self, name="web"):
        return self.api("GET", f"deployments/{name}")

    def image(self, name="web"):
        return self.deployment(name)["spec"]["template"]["spec"]["containers"][0]["image"]

    def pods(self, name="web", image=None):
        pods = self.api("GET", f"pods?labelSelector=app%3D{name}")["items"]
        return [pod for pod in pods if image in (None, pod["spec"]["containers"][0]["image"])]

    def deploy(self, name="web", replicas=2, image="web:1", **container):
        """Make or change a deployment, and return its first pods, none of which has started."""
        labels, containers = {"app": name}, [{"name": "app", "image": image, **container}]
        template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        if not self.api("PATCH", f"deployments/{name}", {"spec": spec}):
            self.api("POST", "deployments", {"metadata": {"name": name}, "spec": spec})
            eventually(lambda: len(self.pods(name)) == replicas)
        return eventually(lambda: self.pods(name, image)) if replicas else []

    def bad_rollout(self, name="web", log=PANIC):
        """Returns the pod that crashes."""
        self.deploy(name)
        self.settle(name)
        [pod] = self.deploy(name, image="web:2")
        self.crash(pod, log)
        eventually(lambda: self.deployment(name)["status"].get("updatedReplicas") == 1)
        return pod

    def settle(self, name="web", since=60):
        """Start each pod of the deployment's present image and end each deleted one, until it has rolled out."""

        def step():
            deployment = self.deployment(name)
            spec, status, pods = deployment["spec"], deployment["status"], self.pods(name)
            for pod in pods:
                if "deletionTimestamp" in pod["metadata"]:
                    self.api("DELETE", f"pods/{pod['metadata']['name']}?gracePeriodSeconds=0")
                elif pod["spec"]["containers"][0]["image"] == spec["template"]["spec"]["containers"][0]["image"]:
                    conditions = pod["status"].get("conditions", ())
                    if not any((each["type"], each["status"]) == ("Ready", "True") for each in conditions):
                        self.run(pod, since=since)
            counts = {
                len(pods),
                *(status.get(key, 0) for key in ("replicas", "updatedReplicas", "availableReplicas")),
            }
            return status.get("observedGeneration") == deployment["metadata"]["generation"] and counts == {
                spec["replicas"]
            }

        eventually(step)

    def run(self, pod, ready=True, since=60, log=""):
        self.kubelet.logs[self.namespace, pod["metadata"]["name"], False] = log
        self._report(pod, "Running", {"running": {"startedAt": ago(since)}}, ready, since)

    def crash(self, pod, log=PANIC, reason="Error", code=1):
        self.kubelet.logs[self.namespace, pod["metadata"]["name"], True] = log
        waiting = {"reason": "CrashLoopBackOff", "message": "back-off 2m40s restarting failed container"}
        last = {"terminated": {"reason": reason, "exitCode": code, "finishedAt": ago(30)}}
        self._report(pod, "Running", {"waiting": waiting}, restartCount=5, lastState=last)
        self.warn(pod, "BackOff", "Back-off restarting failed container app")

    def fail_to_pull(self, pod):
        image = pod["spec"]["containers"][0]["image"]
        waiting = {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{image}"'}
        self._report(pod, "Pending", {"waiting": waiting})
        self.warn(pod, "Failed", f'Failed to pull image "{image}": manifest unknown')
        self.warn(pod, "Failed", "Error: ImagePullBackOff")

    def leave_unscheduled(self, pod, message="0/3 nodes are available: 3 Insufficient cpu."):
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
        self.api("PATCH", f"pods/{pod['metadata']['name']}/status", {"status": {"conditions": [condition]}})
        self.warn(pod, "FailedScheduling", message)

    def fail_probe(self, pod, message="Readiness probe failed: HTTP probe failed with statuscode: 503"):
        self.run(pod, ready=False, log="listening on :8080\n")
        self.warn(pod, "Unhealthy", message)

    def warn(self, pod, reason, message):
        about = {"kind": "Pod", **{key: pod["metadata"][key] for key in ("name", "namespace", "uid")}}
        event = {"type": "Warning", "reason": reason, "message": message, "count": 7, "lastTimestamp": ago(20)}
        self.api("POST", "events", {"metadata": {"generateName": "event-"}, "involvedObject": about, **event})

    def _report(self, pod, phase, state, ready=False, since=60, **more):
        name, container = pod["metadata"]["name"], pod["spec"]["containers"][0]
        if not (pod := self.api("GET", f"pods/{name}")) or "deletionTimestamp" in pod["metadata"]:
            return
        if "nodeName" not in pod["spec"]:
            self.api(
                "POST", f"pods/{name}/binding", {"metadata": {"name": name}, "target": {"name": self.kubelet.name}}
            )
        own = {"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0}
        status = {
            "phase": phase,
            "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": ago(since)}],
            "containerStatuses": [{**own, "ready": ready, "state": state, **more}],
        }
        self.api("PATCH", f"pods/{name}/status", {"status": status})


@pytest.fixture
def shop(kubernetes_controllers, project, monkeypatch):
    """A new namespace and node. The project's kubernetes skill works there, with the cluster's own kubectl."""
    cluster, namespace = kubernetes_controllers, f"shop-{uuid.uuid4().hex[:6]}"
    api(cluster, "POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
    monkeypatch.setenv("PATH", f"{cluster.programs}{os.pathsep}{os.environ['PATH']}")
    with running_kubelet(cluster) as kubelet:
        shop = Shop(cluster, namespace, kubelet)
        project.configure(skills={"config": {"kubernetes": shop.settings}})
        yield shop
