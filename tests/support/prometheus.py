"""A real Prometheus and a real Alertmanager on loopback, something to scrape, and a webhook to send to."""

import json
import shutil
import ssl
import subprocess
import tempfile
import urllib.error
import urllib.request
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

import pytest

from support.servers import Handler, Loopback, eventually, fetch, free_port, missing


@dataclass(frozen=True)
class Server:
    url: str
    folder: Path
    process: subprocess.Popen

    def request(self, path, body=None, method=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"}, method=method)
        return fetch(request, ssl._create_unverified_context())

    def stop(self):
        self.process.kill()
        self.process.wait()


class Prometheus(Server):
    def query(self, expression):
        return json.loads(self.request(f"/api/v1/query?{urlencode({'query': expression})}"))["data"]["result"]


class Alertmanager(Server):
    def fire(self, *label_sets, annotations=None, minutes=60):
        """Post alerts as Prometheus would."""
        now = datetime.now(UTC)
        times = {"endsAt": (now + timedelta(minutes=minutes)).isoformat(), "annotations": annotations or {}}
        self.request("/api/v2/alerts", [{"labels": it, "startsAt": now.isoformat(), **times} for it in label_sets])

    def resolve(self, *label_sets):
        self.fire(*label_sets, minutes=0)

    def alerts(self):
        return json.loads(self.request("/api/v2/alerts"))

    def silences(self):
        return json.loads(self.request("/api/v2/silences"))


class Endpoint(Loopback):
    """Gives `metrics` to a scrape, and keeps the JSON of each POST in `received`."""

    def __init__(self, metrics=""):
        super().__init__(_Handler)
        self.metrics, self.received = metrics, []


class _Handler(Handler):
    def do_GET(self):
        self.answer(f"{self.server.metrics.strip()}\n".encode(), kind="text/plain; version=0.0.4")

    def do_POST(self):
        self.server.received.append(json.loads(self.body()))
        self.answer()


class Monitoring(ExitStack):
    """Starts servers, and on exit stops them."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def endpoint(self, metrics=""):
        return self.enter_context(Endpoint(metrics))

    def alertmanager(self, webhook=None, token=None, **route):
        """Sends to `webhook` with `token` as its bearer. `route` replaces settings such as group_by."""
        hook = {"url": webhook, "send_resolved": True}
        if token:
            hook["http_config"] = {"authorization": {"credentials": token}}
        route = {"group_by": ["alertname"], "group_wait": "0s", "group_interval": "1s", **route}
        config = {
            "route": {"receiver": "midwatch", **route},
            "receivers": [{"name": "midwatch", "webhook_configs": [hook] if webhook else []}],
        }
        flags = ["--storage.path=data", "--cluster.listen-address="]
        return self._start(Alertmanager, "prometheus-alertmanager", self._folder(config), flags)

    def prometheus(self, rules=(), history=None, scrape=None, alertmanager=None, prefix="", web=None, flags=()):
        """Evaluates and scrapes every second.

        `rules` are dicts as in a rule file, `history` maps 'name{a="b"}' to [(unix time, value)], `scrape` maps
        a job to an `Endpoint`, and `web` is the web config, for TLS and passwords.
        """
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yml"],
            "scrape_configs": [_job(name, target) for name, target in (scrape or {}).items()],
        }
        if alertmanager:
            config["alerting"] = {"alertmanagers": [_targets(alertmanager.url.removeprefix("http://"))]}
        folder = self._folder(config)
        (folder / "rules.yml").write_text(json.dumps({"groups": [{"name": "test", "rules": list(rules)}]}))
        (folder / "web.yml").write_text(json.dumps(web or {}))
        if history:
            _backfill(folder, history)
        flags = ["--storage.tsdb.path=data", "--web.config.file=web.yml", "--rules.alert.resend-delay=1s", *flags]
        scheme = "https" if "tls_server_config" in (web or {}) else "http"
        return self._start(Prometheus, "prometheus", folder, flags, scheme, prefix)

    def _folder(self, config):
        if not all(map(shutil.which, ("prometheus", "promtool", "prometheus-alertmanager"))):
            missing("Prometheus and Alertmanager", "apt-get install prometheus prometheus-alertmanager")
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "config.yml").write_text(json.dumps(config))
        return folder

    def _start(self, kind, program, folder, flags, scheme="http", prefix=""):
        address = f"127.0.0.1:{free_port()}"
        url = f"{scheme}://{address}{prefix}"
        command = [
            program,
            "--config.file=config.yml",
            f"--web.listen-address={address}",
            f"--web.external-url={url}",
        ]
        with (folder / "log").open("w") as log:
            server = kind(url, folder, subprocess.Popen([*command, *flags], cwd=folder, stdout=log, stderr=log))
        self.callback(server.stop)

        def ready():
            assert server.process.poll() is None, (folder / "log").read_text()
            try:
                return server.request("/-/ready")
            except OSError as error:  # with a password, only the log tells
                return getattr(error, "code", 0) == 401 and "Server is ready" in (folder / "log").read_text()

        eventually(ready)
        return server


@pytest.fixture
def monitoring(tmp_path):
    with Monitoring(tmp_path) as started:
        yield started


def _job(name, target):
    bearer = {"authorization": {"credentials": target.token}} if hasattr(target, "token") else {}
    return {"job_name": name, **bearer, **_targets(target.address)}


def _targets(address):
    return {"static_configs": [{"targets": [address]}]}


def _backfill(folder, history):
    lines = (f"{name} {value} {at:.3f}\n" for name, samples in sorted(history.items()) for at, value in samples)
    (folder / "history").write_text("".join(lines) + "# EOF\n")
    command = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "history", "data"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
