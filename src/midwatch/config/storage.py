"""The `learning.memory` block, which is mithai's, and `store.retention`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from midwatch.config.section import Section

Backend = Literal["filesystem", "database", "redis", "s3"]
Days = Annotated[float, Field(ge=1, le=36_500)]


def _redis_url(url: str) -> str:
    if not url.startswith(("redis://", "rediss://", "unix://")):
        raise ValueError("should begin with redis://, rediss:// or unix://")
    return url


class MemoryFolder(Section):
    path: str | None = None
    shared: bool = False
    """Every process sees this same folder."""


class Redis(Section):
    url: Annotated[str, AfterValidator(_redis_url)] = Field(default="redis://localhost:6379", repr=False)
    prefix: str = "mithai:memory"


class S3(Section):
    bucket: str = ""
    prefix: str = "memory"
    region: str | None = None
    profile: str | None = None
    endpoint_url: str | None = None


class MemorySettings(Section):
    backend: Backend | None = None
    """Unset, it is the database with PostgreSQL, and the folder with SQLite."""
    filesystem: MemoryFolder = MemoryFolder.model_construct()
    redis: Redis = Redis.model_construct()
    s3: S3 = S3.model_construct()

    def backend_for(self, postgres: bool) -> Backend:
        """Replicas share no disk, so with PostgreSQL a folder is used only if it is said to be shared."""
        if self.backend not in (None, "filesystem"):
            return self.backend
        return "database" if postgres and not self.filesystem.shared else "filesystem"

    @model_validator(mode="after")
    def _has_a_bucket(self) -> "MemorySettings":
        if self.backend == "s3" and not self.s3.bucket:
            raise ValueError("should have s3.bucket, since its backend is s3")
        return self


class Retention(Section):
    """What is unset is kept for ever."""

    conversations_days: Days | None = None
    results_days: Days | None = None
    alerts_days: Days | None = None
