"""A real Redis, and moto's S3 server, on loopback."""

import shutil
import subprocess
import threading
import time
import uuid
from contextlib import closing

import pytest

from support.servers import free_port, missing


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    import redis

    if not shutil.which("redis-server"):
        missing("Redis", "install redis-server")
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with (
        subprocess.Popen(command, cwd=tmp_path_factory.mktemp("redis"), stdout=subprocess.DEVNULL) as server,
        closing(redis.Redis("127.0.0.1", port)) as client,
    ):
        while server.poll() is None:
            try:
                client.ping()
                break
            except redis.ConnectionError:
                time.sleep(0.02)
        yield f"redis://127.0.0.1:{port}", client
        server.kill()


@pytest.fixture(scope="session")
def s3_server():
    import boto3
    from moto.server import create_backend_app
    from werkzeug.serving import make_server

    # One request at a time: moto checks a write's condition and writes in two steps, and S3 in one.
    server = make_server("127.0.0.1", 0, create_backend_app("s3"))
    (thread := threading.Thread(target=server.serve_forever, args=(0.05,))).start()
    url = f"http://127.0.0.1:{server.server_port}"
    with closing(boto3.Session("id", "secret", region_name="us-east-1").client("s3", endpoint_url=url)) as client:
        yield url, client
    server.shutdown()
    thread.join()


class InRedis:
    """Memory as mithai reads and writes it."""

    def __init__(self, request, project):
        (url, self._client), self._prefix = request.getfixturevalue("redis_server"), f"team[{uuid.uuid4().hex}]"
        self.settings = {"backend": "redis", "redis": {"url": url, "prefix": self._prefix}}

    def put(self, path, text):
        self._client.set(f"{self._prefix}:{path}", text)

    def get(self, path):
        return self._client.get(f"{self._prefix}:{path}").decode()

    def lose_an_answer(self, monkeypatch):
        import redis

        lost = redis.ConnectionError()
        _fail_once(monkeypatch, redis.client.Pipeline, "parse_response", lambda _, it: isinstance(it, list), lost)


class InS3:
    def __init__(self, request, project):
        (url, self._client), self._bucket = request.getfixturevalue("s3_server"), uuid.uuid4().hex
        self._client.create_bucket(Bucket=self._bucket)
        self.settings = {"backend": "s3", "s3": {"bucket": self._bucket, "region": "us-east-1"}}
        keys = "AWS_ACCESS_KEY_ID=id-for-moto\nAWS_SECRET_ACCESS_KEY=key-for-moto\n"
        project.write(".env", f"{keys}AWS_ENDPOINT_URL={url}\n")

    def put(self, path, text):
        self._client.put_object(Bucket=self._bucket, Key=f"memory/{path}", Body=text.encode())

    def get(self, path):
        return self._client.get_object(Bucket=self._bucket, Key=f"memory/{path}")["Body"].read().decode()

    def lose_an_answer(self, monkeypatch):
        from botocore import exceptions, httpsession

        lost = exceptions.ConnectionClosedError(endpoint_url="moto")
        _fail_once(monkeypatch, httpsession.URLLib3Session, "send", lambda sent, _: sent.method == "PUT", lost)


def _fail_once(monkeypatch, owner, name, is_write, error):
    """After the server has done the write."""
    real = getattr(owner, name)

    def losing(self, first, *rest, **options):
        if is_write(first, answer := real(self, first, *rest, **options)):
            monkeypatch.setattr(owner, name, real)
            raise error
        return answer

    monkeypatch.setattr(owner, name, losing)


REMOTES = {"redis": InRedis, "s3": InS3}
