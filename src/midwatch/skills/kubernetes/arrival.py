"""Whether a write has had its effect. `expect` is `word=value`, made by the write and read here."""

import hashlib
import json

from midwatch.errors import MidwatchError
from midwatch.showing import counted
from midwatch.skills.kubernetes import diffs, names, workloads
from midwatch.skills.kubernetes.cluster import Cluster, Object
from midwatch.skills.kubernetes.failures import NOT_FOUND
from midwatch.skills.kubernetes.shapes import seconds_since
from midwatch.skills.kubernetes.troubles import grouped
from midwatch.tools import Result

WITH_PODS = (*names.ROLLED, "replicaset")
_WORDS = ("", "replicas", "template", "unschedulable", "fields", "gone", "without")


def expectation(word: str, whole: Object) -> str:
    """What must still be so when the check holds. Otherwise someone else's rollout could pass for this one."""
    spec = whole.get("spec", {})
    if word in ("replicas", "unschedulable"):
        return f"{word}={int(spec.get(word, 0))}"
    # Controllers add their own annotations. And from a digest of a Secret, a weak value could be guessed.
    fields = {key: value for key, value in diffs.authored(whole).items() if key != "metadata"}
    value = (
        spec.get(word)
        if word == "template"
        else whole["metadata"]["resourceVersion"]
        if whole["kind"] == "Secret"
        else fields
    )
    return f"{word}={hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]}"


async def check(cluster: Cluster, kind: str, name: str, expect: str) -> Result:
    (word, _, value), subject = expect.partition("="), f"{kind}/{name}"
    if word not in _WORDS:
        raise names.bad_input(f"{expect[:80]!r} is nothing to expect.", "Leave it out, or give replicas=N.")
    try:
        whole = await cluster.get(kind, name)
    except MidwatchError as error:
        if error.code != NOT_FOUND or word != "gone":
            raise
        whole = {"metadata": {"uid": ""}}
    if word == "gone":
        if whole["metadata"]["uid"] != value:
            return Result(f"{subject} is gone{', and a new one has its name' * bool(whole['metadata']['uid'])}.")
        held = ", ".join(whole["metadata"].get("finalizers", ()))
        return Result(f"{subject} is still there{held and f', held by {held}'}.", failed=True)
    if word not in ("", "without") and expectation(word, whole) != expect:
        return Result(f"{subject} has been changed since, and is no longer as it was written.", failed=True)
    if kind in WITH_PODS:
        return await _rollout(cluster, kind, whole, value if word == "without" else "")
    if kind == "node":
        return Result(f"{subject} is {'cordoned' if whole['spec'].get('unschedulable') else 'schedulable'}.")
    if why := _unready(kind, whole):
        return Result(f"{subject} is not ready: {why}", failed=True)
    return Result(f"{subject} is stored as it was written." if word else f"{subject} exists.")


def _unready(kind: str, whole: Object) -> str | None:
    status = whole.get("status", {})
    conditions = {each.get("type"): each for each in status.get("conditions") or ()}
    if kind == "pod" and status.get("phase") == "Succeeded":
        return None
    if not (ready := conditions.get("Ready")):
        return f"it is {status.get('phase')}" if kind == "pod" else None
    generation = whole["metadata"].get("generation", 0)
    if (ready.get("observedGeneration") or status.get("observedGeneration") or generation) < generation:
        return "its controller has not seen the latest change"
    return None if ready.get("status") == "True" else str(ready.get("message") or ready.get("reason") or "not yet")


async def _rollout(cluster: Cluster, kind: str, workload: Object, deleted: str) -> Result:
    progress, pods = workloads.progress(kind, workload), await workloads.pods_of(cluster, kind, workload)
    said = f"{kind}/{workload['metadata']['name']}: {progress}"
    staying = [
        pod
        for pod in pods
        if not pod.metadata.deletion_timestamp and pod.status.phase not in ("Failed", "Succeeded")
    ]
    if any(pod.metadata.uid == deleted for pod in pods):
        return Result(f"{said}; the deleted pod is still there.", failed=True)
    # The pods too, since the workload's counts lag behind them.
    if not progress.arrived or sum(pod.ready for pod in staying) < progress.wanted:
        failing = [group for group in grouped(staying) if not group[0].pod.ready][:3]
        why = [f"{counted(len(group), 'pod')} {group[0].reason}" for group in failing]
        return Result("; ".join([said, *why, *workloads.complaints(workload)]), failed=True)
    steady = cluster.settings.steady_seconds
    if steady and any(seconds_since(pod.condition("Ready").last_transition_time) < steady for pod in staying):
        return Result(f"{said}, but not all have stayed ready for {steady:g} seconds.", failed=True)
    return Result(
        f"{said}{', all up to date' * (kind != 'replicaset' and 0 < progress.wanted == progress.updated)}."
    )
