"""Files in S3, as mithai keeps them: an object at PREFIX/PATH."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from midwatch.config import storage
from midwatch.errors import Unavailable
from midwatch.memory.backends.base import Backend, Glance
from midwatch.plumbing.extras import needs

with needs("s3", "Memory in S3"):
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

TIMEOUT_SECONDS = 10
_OVERTAKEN = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


class Bucket(Backend):
    def __init__(self, settings: storage.S3, env: Mapping[str, str]) -> None:
        super().__init__()
        self._settings, self._env, self._prefix = settings, env, f"{settings.prefix.rstrip('/')}/"
        self._glanced: dict[str, tuple[bytes | None, str | None]] = {}

    def __str__(self) -> str:
        return f"s3://{self._settings.bucket}/{self._prefix}"

    def read(self, name: str) -> bytes | None:
        return self._get(name)[0]

    def glance(self, names: Sequence[str], folder: str) -> Glance:
        """A listing tells which have changed."""
        pages = list(self._pages("", Delimiter="/"))
        tags = {it["Key"]: it["ETag"] for page in pages for it in page.get("Contents", ())}
        for name in names:
            if (tag := tags.get(self._prefix + name)) is None:
                self._glanced[name] = None, None
            elif name not in self._glanced or self._glanced[name][1] != tag:
                self._glanced[name] = self._get(name)
        folders = [it["Prefix"] for page in pages for it in page.get("CommonPrefixes", ())]
        return Glance(tuple(self._glanced[name][0] for name in names), f"{self._prefix}{folder}/" in folders)

    def swap(self, name: str, before: bytes | None, after: bytes | None) -> bool:
        now, tag = self._get(name)
        if now != before:
            return False
        request = self._object(name) | ({"IfMatch": tag} if tag else {"IfNoneMatch": "*"})
        with self._explained():
            try:
                if after is None:
                    self._client.delete_object(**request)
                else:
                    self._client.put_object(**request, Body=after, ContentType="text/plain; charset=utf-8")
            except ClientError as error:
                # After a retry, what overtook it may be its own first try, whose answer was lost.
                retried = error.response["ResponseMetadata"].get("RetryAttempts")
                if retried and self.read(name) == after:
                    return True
                if retried or error.response["Error"]["Code"] not in _OVERTAKEN:
                    raise
                return False
        return True

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    def _under(self, prefix: str) -> Iterator[str]:
        objects = (it for page in self._pages(prefix) for it in page.get("Contents", ()))
        return (it["Key"].removeprefix(self._prefix) for it in objects)

    def _object(self, name: str) -> dict[str, str]:
        return {"Bucket": self._settings.bucket, "Key": self._prefix + name}

    def _get(self, name: str) -> tuple[bytes | None, str | None]:
        with self._explained():
            try:
                answer = self._client.get_object(**self._object(name))
            except self._client.exceptions.NoSuchKey:
                return None, None
            return answer["Body"].read(), answer["ETag"]

    def _pages(self, prefix: str, **options: str) -> Iterator[dict[str, Any]]:
        with self._explained():
            listing = self._client.get_paginator("list_objects_v2")
            yield from listing.paginate(Bucket=self._settings.bucket, Prefix=self._prefix + prefix, **options)

    @cached_property
    def _client(self) -> Any:
        """boto3 knows nothing of `.env`, so what may be there is passed on."""
        settings, env = self._settings, self._env
        keys = () if settings.profile else ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
        session = boto3.Session(
            region_name=settings.region or env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION"),
            profile_name=settings.profile or env.get("AWS_PROFILE"),
            **{key: env.get(key.upper()) for key in keys},
        )
        patience = Config(
            connect_timeout=TIMEOUT_SECONDS, read_timeout=TIMEOUT_SECONDS, retries={"total_max_attempts": 3}
        )
        url = settings.endpoint_url or env.get("AWS_ENDPOINT_URL_S3") or env.get("AWS_ENDPOINT_URL")
        return session.client("s3", endpoint_url=url, config=patience)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, ValueError) as error:
            cause = f"Memory in {self} failed: {str(error).rstrip('.')}."
            fix = "Check learning.memory.s3, and that the credentials may list, get, put and delete there."
            raise Unavailable("MEMORY_FAILED", cause, fix) from error
