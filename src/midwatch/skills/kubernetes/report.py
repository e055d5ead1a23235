"""A diagnosis in words, for an engineer and the model alike."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from midwatch.showing import counted
from midwatch.skills.kubernetes import diffs, workloads
from midwatch.skills.kubernetes.cluster import Object
from midwatch.skills.kubernetes.findings import DETAILED, Findings, Key
from midwatch.skills.kubernetes.fitting import clip, head, log_end, shares, size
from midwatch.skills.kubernetes.shapes import Event, Node, age, seconds_since
from midwatch.skills.kubernetes.troubles import Trouble

MOST_BYTES = 4000
"""Under 2,000 tokens even at the two bytes a token that generated names and stack traces come to."""

LOG_BYTES = 1400

_SIGNALS = {137: "killed", 139: "segmentation fault", 143: "told to stop"}
_NO_NEWS = re.compile(r"Back-off (restarting failed|pulling image)|Error: (ErrImagePull|ImagePullBackOff)")


def report(found: Findings, clean: Callable[[str], str]) -> str:
    """`clean` redacts. It comes before any cut, since half a secret is not recognised."""
    return _Report(found, clean).text()


@dataclass(frozen=True)
class _Report:
    found: Findings
    clean: Callable[[str], str]

    def text(self) -> str:
        found = self.found
        detailed, rest = found.groups[:DETAILED], found.groups[DETAILED:]
        # Each is made for the room that it gets.
        sections = [
            self._lines(self._summary(), 900),
            *map(self._group, detailed),
            *(self._lines(self._rollout(key), 700) for key in sorted(found.revisions)),
            self._lines(_titled("Also in trouble:", map(self._brief, rest)), 900),
            self._lines(_titled("Nodes:", self._nodes()), 500),
            self._lines(_titled("Events:" if found.kind == "node" else "Other warnings:", self._others()), 600),
            self._lines(_titled("Could not read:", sorted(found.unread)), 500),
        ]
        rooms = shares([size(section(MOST_BYTES)) + 24 for section in sections], MOST_BYTES - len(sections))
        made = ("\n".join(section(room)) for section, room in zip(sections, rooms, strict=True))
        return "\n\n".join(filter(None, made))

    def _lines(self, lines: Iterable[str], most: int) -> Callable[[int], list[str]]:
        whole = [clip(self.clean(line.replace("\n", " "))) for line in lines]
        return lambda room: head(whole, min(room, most))

    def _summary(self) -> Iterator[str]:
        found = self.found
        live = [pod for pod in found.pods if pod.status.phase != "Succeeded"]
        tally = Counter(each.reason for group in found.groups for each in group).most_common(6)
        troubles = ", ".join(f"{count:,} {reason}" for reason, count in tally) or "none in trouble"
        pods = f"{counted(len(live), 'pod')}, {sum(pod.ready for pod in live):,} ready; {troubles}"
        if found.missing:
            yield f"There is no {found.missing} in {found.namespace}, so this is about the whole namespace."
        if found.kind == "namespace":
            yield f"Namespace {found.namespace}, context {found.context}: {pods}."
        elif found.kind == "node":
            yield f"node/{found.name}, context {found.context}: {_node(found.nodes[found.name])}"
            yield f"On it: {pods}."
        elif found.kind == "pod":
            pod = found.pods[0]
            own = next((it.reason for group in found.groups for it in group if it.pod is pod), pod.status.phase)
            yield f"pod/{found.name} in {found.namespace}, context {found.context}: {own}."
        else:
            yield f"{found.kind}/{found.name} in {found.namespace}, context {found.context}: {pods}."
        for (_, kind, name), workload in found.workloads.items():
            progress = None if kind.endswith("job") else workloads.progress(kind, workload)
            if progress and not (progress.arrived and found.kind == "namespace"):
                yield f"  {kind}/{name}: {progress}"
            yield from (f"  {kind}/{name}: {each}" for each in workloads.complaints(workload))

    def _headline(self, group: list[Trouble]) -> str:
        pod, (kind, name) = group[0].pod, group[0].pod.workload
        where = f" in {pod.metadata.namespace}" * (self.found.kind == "node")
        whose = f"pod/{name}" if kind == "pod" else f"{counted(len(group), 'pod')} of {kind}/{name}"
        return f"{group[0].reason}: {whose}{where}"

    def _brief(self, group: list[Trouble]) -> str:
        message = group[0].message and f": {clip(self.clean(group[0].message), 100)}"
        return self._headline(group) + message

    def _group(self, group: list[Trouble]) -> Callable[[int], list[str]]:
        first, uids = group[0], {each.pod.metadata.uid for each in group}
        own = [each for each in self.found.events if each.involved_object.uid in uids]
        news = [it for it in own if not _NO_NEWS.match(it.message) and it.message != first.message]
        events = [
            f"  {_event(each)}" for each in _distinct(news, lambda each: (each.reason, each.message[:24]))[:3]
        ]
        facts = self._lines([self._headline(group), *_facts(first), *events], 1200)
        log = self.found.logs.get(first.pod.metadata.uid)
        text = self.clean(log.text) if log else ""

        def section(room: int) -> list[str]:
            if not log:
                return facts(room)
            name = "previous log" if log.previous else "log"
            title = f"  End of its {name}:" if text.strip() else f"  Its {name} is empty."
            lines = [*facts(max(room * 2 // 3, room - size([title, *log_end(text, LOG_BYTES)]))), title]
            return lines + log_end(text, min(room - size(lines), LOG_BYTES))

        return section

    def _rollout(self, key: Key) -> Iterator[str]:
        for skipped, (new, old) in enumerate(pairwise(self.found.revisions[key])):
            changed = [line for line in diffs.diff(old.template, new.template) if diffs.RESTARTED not in line]
            if changed:
                since = f", followed by {counted(skipped, 'restart')}" * bool(skipped)
                yield (
                    f"Last rollout of {key[1]}/{key[2]}: revision {old.number} to {new.number}, "
                    f"first made {age(new.made)} ago{since}{new.cause and f' ({new.cause})'}"
                )
                # What most often breaks a rollout goes before labels and checksums.
                changed.sort(key=lambda line: line[2:].startswith("metadata."))
                yield from (f"  {line.replace(' spec.', ' ', 1)}" for line in changed)
                return

    def _nodes(self) -> Iterator[str]:
        found = self.found
        used = Counter(pod.spec.node_name for pod in found.pods)
        unplaced = any(group[0].reason == "Unschedulable" for group in found.groups)
        for name, node in sorted(found.nodes.items(), key=lambda each: -used[each[0]]):
            if found.kind != "node" and (node.troubles or node.spec.unschedulable) and (used[name] or unplaced):
                yield f"{name}, with {used[name]} of these pods: {_node(node)}"

    def _others(self) -> Iterator[str]:
        """Events of the last hour that no group above has shown."""
        found = self.found
        shown = {each.pod.metadata.uid for group in found.groups[:DETAILED] for each in group}
        own = {pod.metadata.uid for pod in found.pods} | {pod.owner.uid for pod in found.pods}
        named = re.compile(
            "|".join(rf"{re.escape(name)}(-[a-z0-9]{{5,10}})?" for *_, name in found.workloads) or "$^"
        )
        others = [
            each
            for each in found.events
            if (about := each.involved_object).uid not in shown
            and seconds_since(each.at) < 3600
            and not _NO_NEWS.match(each.message)
            and (found.kind in ("namespace", "node") or about.uid in own or named.fullmatch(about.name))
        ]
        for each in _distinct(others, lambda each: (each.reason, each.involved_object.kind)):
            yield f"{each.about} {_event(each)}"


def _facts(trouble: Trouble) -> Iterator[str]:
    pod, status = trouble.pod, trouble.container
    node = pod.spec.node_name and f" on {pod.spec.node_name}"
    yield f"  {pod.metadata.name}{node}, {age(pod.metadata.creation_timestamp)} old"
    if trouble.message:
        yield f"  {trouble.message}"
    if trouble.reason == "Unschedulable":
        yield from (f"  {it.name} requests {_amounts(it.resources, 'requests')}" for it in pod.spec.containers)
    specs = {each.name: each for each in (*pod.spec.containers, *pod.spec.init_containers)}
    if not status or not (spec := specs.get(status.name)):
        return
    role = "Container" if spec in pod.spec.containers else "Init container"
    yield f"  {role} {spec.name}, image {spec.image}, {counted(status.restart_count, 'restart')}"
    if death := status.state.terminated or status.last_state.terminated:
        how = "out of memory" if death.reason == "OOMKilled" else _SIGNALS.get(death.exit_code, death.reason)
        limits = f"; limits {_amounts(spec.resources, 'limits')}" * (death.reason == "OOMKilled" or how == "killed")
        said = death.message and f": {death.message}"
        yield f"  Last exit {age(death.finished_at)} ago with code {death.exit_code} ({how}){limits}{said}"
    if trouble.reason == "NotReady" or (death and death.exit_code in (0, 137, 143) and death.reason != "OOMKilled"):
        probes = {"Startup": spec.startup_probe, "Liveness": spec.liveness_probe, "Readiness": spec.readiness_probe}
        yield from (f"  {name} probe: {_probe(probe)}" for name, probe in probes.items() if probe)


def _probe(probe: Object) -> str:
    if http := probe.get("httpGet"):
        what = f"GET :{http['port']}{http.get('path', '')}"
    elif port := (probe.get("tcpSocket") or probe.get("grpc") or {}).get("port"):
        what = f"port {port}"
    else:
        what = json.dumps(probe.get("exec", {}).get("command"))
    timing = f"after {probe.get('initialDelaySeconds', 0)}s, every {probe.get('periodSeconds')}s"
    return f"{what}, {timing}, timeout {probe.get('timeoutSeconds')}s"


def _amounts(resources: Object, which: str) -> str:
    return ", ".join(f"{name} {amount}" for name, amount in resources.get(which, {}).items()) or "none"


def _node(node: Node) -> str:
    states = [
        f"{each.type} for {age(each.last_transition_time)} ({each.message or each.reason or 'it never reported'})"
        for each in node.troubles
    ] or ["Ready, under no pressure"]
    taints = [each["key"] for each in node.spec.taints if not each["key"].startswith("node.kubernetes.io/")]
    return "; ".join([*states, *["cordoned"] * node.spec.unschedulable, *(f"taint {key}" for key in taints)])


def _event(event: Event) -> str:
    return f"{event.reason}{f' x{event.times}' * (event.times > 1)}, {age(event.at)} ago: {event.message}"


def _distinct(events: list[Event], key: Callable[[Event], object]) -> list[Event]:
    firsts: dict[object, Event] = {}
    for each in events:
        firsts.setdefault(key(each), each)
    return list(firsts.values())


def _titled(title: str, lines: Iterable[str]) -> list[str]:
    indented = [f"  {line}" for line in lines]
    return [title, *indented] if indented else []
