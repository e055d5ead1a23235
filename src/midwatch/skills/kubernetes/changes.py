"""The writes to workloads and nodes."""

import asyncio
import copy
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from midwatch.errors import MidwatchError, suggest
from midwatch.showing import counted
from midwatch.skills.kubernetes import diffs, workloads
from midwatch.skills.kubernetes.cluster import Cluster, Object
from midwatch.skills.kubernetes.failures import FORBIDDEN, NOT_FOUND
from midwatch.skills.kubernetes.names import bad_input
from midwatch.skills.kubernetes.patching import patch
from midwatch.skills.kubernetes.writing import Write, address
from midwatch.tools import Next


async def scale(cluster: Cluster, kind: str, name: str, replicas: int) -> Write:
    before, autoscaler = await _workload(cluster, kind, name)
    notes = [f"The autoscaler {autoscaler} manages this number, and will change it again."] * bool(autoscaler)
    notes += ["No pod will be left."] * (replicas == 0)
    undo = Next("kubernetes__scale", {**address(cluster, before), "replicas": before["spec"]["replicas"]})
    title, wanted = f"scale {kind}/{name} to {replicas}", {"spec": {"replicas": replicas}}
    return await patch(cluster, title, before, wanted, "replicas", "replicas", undo=undo, notes=notes)


async def restart(cluster: Cluster, kind: str, name: str) -> Write:
    before, autoscaler = await _workload(cluster, kind, name)
    template = copy.deepcopy(before["spec"]["template"])
    template["metadata"].setdefault("annotations", {})[diffs.RESTARTED] = datetime.now(UTC).isoformat()
    title, matters = f"restart {kind}/{name}", before["spec"]["template"]
    return await _roll(cluster, title, before, autoscaler, template, matters=matters, undo=None)


async def rollback(cluster: Cluster, kind: str, name: str, revision: int, given: Object | None) -> Write:
    """An undo is `given` the very template, which no revision may hold any longer."""
    before, autoscaler = await _workload(cluster, kind, name)
    if given:
        return await _roll(
            cluster, f"put back the earlier pod template of {kind}/{name}", before, autoscaler, given
        )
    history = await workloads.revisions(cluster, kind, before)
    others = [each for each in history if not workloads.same(each.template, before["spec"]["template"])]
    wanted = [each for each in history if each.number == revision] if revision else others
    if not wanted:
        kept = ", ".join(str(each.number) for each in others)
        cause = f"{kind}/{name} has no {f'revision {revision}' if revision else 'earlier revision'}."
        raise bad_input(cause, f"It can go back to: {kept}." if kept else "Set the image or apply a manifest.")
    title = f"roll {kind}/{name} back to revision {wanted[0].number}"
    return await _roll(cluster, title, before, autoscaler, wanted[0].template)


async def set_container(
    cluster: Cluster, kind: str, name: str, container: str, image: str, **resources: Mapping[str, str]
) -> Write:
    if not image and not any(resources.values()):
        raise bad_input("There is nothing to set.", "Give image, requests or limits.")
    before, autoscaler = await _workload(cluster, kind, name)
    template = copy.deepcopy(before["spec"]["template"])
    main = template["spec"]["containers"]
    every = {each["name"]: each for each in (*main, *template["spec"].get("initContainers", ()))}
    if not (chosen := every.get(container or (main[0]["name"] if len(main) == 1 else ""))):
        cause = f"{kind}/{name} has {f'no container {container[:80]!r}' if container else 'several containers'}."
        raise bad_input(cause, suggest(container, every, f"Set container to one of: {', '.join(every)}."))
    chosen["image"] = image or chosen["image"]
    for which, amounts in resources.items():
        if amounts:
            chosen.setdefault("resources", {}).setdefault(which, {}).update(amounts)
    return await _roll(cluster, f"change container {chosen['name']} of {kind}/{name}", before, autoscaler, template)


async def cordon(cluster: Cluster, name: str, uncordon: bool) -> Write:
    before = await cluster.get("node", name)
    undo = Next("kubernetes__cordon", {"node": name, "uncordon": not uncordon, "context": cluster.context})
    title, wanted = f"{'un' * uncordon}cordon node/{name}", {"spec": {"unschedulable": not uncordon}}
    notes = ["Its pods keep running; no new ones are placed on it."] * (not uncordon)
    return await patch(cluster, title, before, wanted, "unschedulable", "unschedulable", undo=undo, notes=notes)


async def _roll(
    cluster: Cluster, title: str, before: Object, autoscaler: str, template: Object, **rest: Any
) -> Write:
    spec = before["spec"]
    if spec.get("paused"):
        cause = f"deployment/{before['metadata']['name']} is paused, so no pod would change."
        raise bad_input(cause, "Find out why, then run `kubectl rollout resume`.")
    # An autoscaler moves the number all the time, and must not void one approval after another.
    pods = "pods" if autoscaler or "replicas" not in spec else counted(spec["replicas"], "pod")
    note = {
        "Recreate": f"Stops its {pods} before any new one starts.",
        "OnDelete": "Replaces no pod until that pod is deleted.",
    }.get((spec.get("strategy") or spec["updateStrategy"])["type"], f"Replaces its {pods} in a rolling update.")
    if spec.get("podManagementPolicy") == "OrderedReady":
        note += " A pod that is not ready holds that up until it is deleted."
    undo = Next("kubernetes__rollback", address(cluster, before), spec["template"])
    wanted = before | {"spec": spec | {"template": template}}
    return await patch(cluster, title, before, wanted, "template", **{"undo": undo, "notes": [note], **rest})


async def _workload(cluster: Cluster, kind: str, name: str) -> tuple[Object, str]:
    """With the name of its autoscaler, if it has one that may be seen."""

    async def autoscaler() -> str:
        try:
            listed = await cluster.list("horizontalpodautoscaler", Object, cluster.namespace)
        except MidwatchError as error:
            if error.code not in (FORBIDDEN, NOT_FOUND):
                raise
            return ""
        aims = {
            (it["kind"].lower(), it["name"]): each for each in listed for it in [each["spec"]["scaleTargetRef"]]
        }
        return str(aims[kind, name]["metadata"]["name"]) if (kind, name) in aims else ""

    return await asyncio.gather(cluster.get(kind, name), autoscaler())
