"""The few fields that are read of pods, events and nodes. Decoding skips the rest, which is most of each."""

import time
from datetime import datetime
from typing import Any

import msgspec
from msgspec import field


class Shape(msgspec.Struct, rename="camel"):
    pass


class Reference(Shape):
    kind: str = ""
    name: str = ""
    namespace: str = ""
    uid: str = ""
    controller: bool = False


class Metadata(Shape):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = {}
    owner_references: list[Reference] = []
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None


class Condition(Shape):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None


class Phase(Shape):
    reason: str = ""
    message: str = ""
    exit_code: int = 0
    started_at: str | None = None
    finished_at: str | None = None


class State(Shape):
    waiting: Phase | None = None
    running: Phase | None = None
    terminated: Phase | None = None


class ContainerStatus(Shape):
    name: str
    ready: bool = False
    restart_count: int = 0
    state: State = field(default_factory=State)
    last_state: State = field(default_factory=State)


class Container(Shape):
    name: str
    image: str = ""
    resources: dict[str, Any] = {}
    restart_policy: str = ""
    startup_probe: dict[str, Any] | None = None
    liveness_probe: dict[str, Any] | None = None
    readiness_probe: dict[str, Any] | None = None


class Spec(Shape):
    node_name: str = ""
    containers: list[Container] = []
    init_containers: list[Container] = []
    unschedulable: bool = False
    taints: list[dict[str, Any]] = []


class Status(Shape):
    phase: str = ""
    reason: str = ""
    message: str = ""
    conditions: list[Condition] = []
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []


class _Conditioned(Shape):
    metadata: Metadata
    spec: Spec = field(default_factory=Spec)
    status: Status = field(default_factory=Status)

    def condition(self, type: str) -> Condition:
        return next((each for each in self.status.conditions if each.type == type), Condition())

    @property
    def ready(self) -> bool:
        return self.condition("Ready").status == "True"


class Node(_Conditioned):
    @property
    def troubles(self) -> list[Condition]:
        pressed = ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")
        found = [each for each in map(self.condition, pressed) if each.status == "True"]
        return found if self.ready else [msgspec.structs.replace(self.condition("Ready"), type="NotReady"), *found]


class Pod(_Conditioned):
    @property
    def owner(self) -> Reference:
        return next((each for each in self.metadata.owner_references if each.controller), Reference())

    @property
    def workload(self) -> tuple[str, str]:
        """The kind and name of what people manage: a deployment, and not its replica set."""
        owner, suffix = self.owner, f"-{self.metadata.labels.get('pod-template-hash')}"
        if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
            return "deployment", owner.name.removesuffix(suffix)
        return (owner.kind.lower(), owner.name) if owner.kind else ("pod", self.metadata.name)


class Series(Shape):
    count: int = 0
    last_observed_time: str | None = None


class Event(Shape):
    metadata: Metadata
    involved_object: Reference = field(default_factory=Reference)
    type: str = ""
    reason: str = ""
    message: str = ""
    count: int = 0
    last_timestamp: str | None = None
    series: Series = field(default_factory=Series)

    @property
    def at(self) -> str:
        return self.series.last_observed_time or self.last_timestamp or self.metadata.creation_timestamp or ""

    @property
    def times(self) -> int:
        return self.series.count or self.count or 1

    @property
    def about(self) -> str:
        return f"{self.involved_object.kind.lower()}/{self.involved_object.name}"


def seconds_since(stamp: str | None) -> float:
    return time.time() - datetime.fromisoformat(stamp).timestamp() if stamp else float("inf")


def age(stamp: str | None) -> str:
    if not stamp:
        return "?"
    seconds = max(0, seconds_since(stamp))
    units = (("d", 86_400), ("h", 3600), ("m", 60))
    return next((f"{seconds // size:.0f}{unit}" for unit, size in units if seconds >= 2 * size), f"{seconds:.0f}s")
