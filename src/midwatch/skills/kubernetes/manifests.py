"""The writes to an object of any kind: apply and delete."""

import json
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from midwatch.errors import MidwatchError
from midwatch.showing import counted
from midwatch.skills.kubernetes import diffs, names
from midwatch.skills.kubernetes.arrival import WITH_PODS
from midwatch.skills.kubernetes.cluster import Cluster, Object
from midwatch.skills.kubernetes.failures import NOT_FOUND
from midwatch.skills.kubernetes.patching import patch
from midwatch.skills.kubernetes.writing import Write, address, check_of, place, send
from midwatch.tools import Next

MOST_CHARS = 100_000

_LOSSES = {
    "Namespace": "Everything in it is deleted too.",
    "CustomResourceDefinition": "Every object of that kind is deleted too.",
    "PersistentVolumeClaim": "The data on its volume may be lost.",
    "PersistentVolume": "The data on it may be lost.",
    "Node": "Its pods are deleted too.",
    "Job": "Its pods are deleted too.",
    "Secret": "No copy of its values is kept.",
    "Pod": "Nothing will replace it.",
}
"""Making one of these anew would not bring back what was there."""


def outline(manifest: str) -> Object:
    """The one object in `manifest`, with every value as text. kubectl's own reading is what counts."""
    if len(manifest) > MOST_CHARS:
        raise names.bad_input(f"A manifest takes up to {MOST_CHARS:,} characters.", "Apply it with kubectl.")
    try:
        found = [each for each in YAML(typ="base").load_all(manifest) if each]
    except (YAMLError, RecursionError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)  # its own text would quote the line
        raise names.bad_input(
            f"The manifest is no valid YAML{f' at line {mark.line + 1}' if mark else ''}.", "Correct it."
        ) from None
    match found:
        case [{"apiVersion": str(), "kind": str(kind), "metadata": {"name": str(name)} as metadata} as whole] if (
            "items" not in whole
        ):
            for what, value in (("kind", kind), ("name", name), ("namespace", metadata.get("namespace") or "a")):
                names.checked(what, value if isinstance(value, str) else "")
            return dict(whole)
    cause = "The manifest must hold one object, with apiVersion, kind and metadata.name."
    raise names.bad_input(cause, "Make one call for each object; calls made together share a card.")


async def apply(cluster: Cluster, manifest: str, sketch: Object, given: Object | None) -> Write:
    """An undo is `given` the object as it was, and its `manifest` only names it."""
    source = [f"--namespace={cluster.namespace}", "--filename=-", "--output=json"]
    manifest = json.dumps(given) if given else manifest
    found = await send(cluster, ["get", *source, "--ignore-not-found"], manifest, sketch)
    before: Object = next(iter(found["items"]), {}) if found.get("kind") == "List" else found
    if not before:
        return await _create(cluster, ["create", *source, *["--save-config"] * (not given)], manifest, sketch)
    # kubectl works out the merge. Its own write has no precondition, so the result is sent as a patch.
    wanted = given or await send(cluster, ["apply", *source, "--dry-run=server"], manifest, sketch, before)
    _drop_placeholders(wanted, manifest + json.dumps(before.get("spec")))
    expect = "template" if address(cluster, before)["resource_type"] in WITH_PODS else "fields"
    title = f"put back {_named(before)} as it was" if given else f"apply {_named(before)}"
    return await patch(cluster, title, before, wanted, expect, undo=_restoring(cluster, before))


async def _create(cluster: Cluster, arguments: list[str], manifest: str, sketch: Object) -> Write:
    after = await send(cluster, [*arguments, "--dry-run=server"], manifest, sketch)
    _drop_placeholders(after, manifest)
    input = address(cluster, after)

    async def moved() -> bool:
        return bool(await _uid(cluster, input))

    # What has no pods of its own is often completed by a controller, as a claim is with its volume.
    expect = "template" if input["resource_type"] in WITH_PODS else check_of(cluster, after, "")
    undo = Next("kubernetes__delete", input)
    return Write(
        cluster, f"create {_named(after)}", {}, after, arguments, manifest, moved, expect, undo, matters=manifest
    )


def _named(whole: Object) -> str:
    """From the server's answer, since kubectl may read a manifest otherwise than `outline` does."""
    return f"{whole['kind'].lower()}/{whole['metadata']['name']}"


def _drop_placeholders(whole: Object, known: str) -> None:
    """A dry run allocates a service no port or address. It fills in made-up ones, which must not be written."""
    if (whole["apiVersion"], whole["kind"]) != ("v1", "Service"):
        return
    words, spec = set(re.findall(r"[\w.:]+", known.replace('":', '" '))), whole["spec"]
    for part, key in (
        (spec, "clusterIP"),
        (spec, "healthCheckNodePort"),
        *((it, "nodePort") for it in spec.get("ports", ())),
    ):
        if key in part and str(part[key]) not in words:
            del part[key]
    if "clusterIP" not in spec:
        spec.pop("clusterIPs", None)


async def delete(cluster: Cluster, kind: str, name: str) -> Write:
    before = await cluster.get(kind, name)
    metadata, input = before["metadata"], address(cluster, before)
    # Only a raw request can carry a precondition.
    arguments = ["delete", f"--raw={await _path(cluster, before)}", "--filename=-"]
    options = {"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background"}
    body = options | {"preconditions": {"uid": metadata["uid"]}}
    await send(cluster, arguments, json.dumps(body | {"dryRun": ["All"]}), before)

    async def moved() -> bool:
        return await _uid(cluster, input) not in (metadata["uid"], None)

    check, undo = check_of(cluster, before, f"gone={metadata['uid']}"), None
    notes = [f"- {before['kind']} {name}, made {metadata['creationTimestamp']}"]
    if owner := next((each for each in metadata.get("ownerReferences", ()) if each.get("controller")), None):
        notes.append(f"It belongs to {owner['kind'].lower()}/{owner['name']}, which may make a new one.")
        if before["kind"] == "Pod" and owner["apiVersion"] == "apps/v1":
            check = check_of(cluster, owner | {"metadata": owner}, f"without={metadata['uid']}")
    elif loss := _LOSSES.get(before["kind"]):
        notes.append(f"{loss} This cannot be undone.")
    else:
        undo = _restoring(cluster, before)
    if input["resource_type"] in WITH_PODS:
        replicas = before["spec"].get("replicas")
        notes.append(f"It takes its {'pods' if replicas is None else counted(replicas, 'pod')} with it.")
    # A pod's metadata and spec are filled in as it starts, and it is the same pod for all that.
    matters = "the pod" if before["kind"] == "Pod" else diffs.authored(before)
    title = f"delete {_named(before)}"
    return Write(cluster, title, before, {}, arguments, json.dumps(body), moved, check, undo, notes, matters)


def _restoring(cluster: Cluster, whole: Object) -> Next | None:
    if whole["kind"] == "Secret":
        return None
    metadata = whole["metadata"]
    stub = {"apiVersion": whole["apiVersion"], "kind": whole["kind"], "metadata": {"name": metadata["name"]}}
    own = {key: metadata[key] for key in ("name", *diffs.OWN_METADATA) if key in metadata}
    given = {key: value for key, value in whole.items() if key != "status"} | {"metadata": own}
    return Next("kubernetes__apply", {"manifest": json.dumps(stub), **place(cluster)}, given)


async def _uid(cluster: Cluster, input: dict[str, str]) -> Any:
    """Empty if there is no such object, and None if that cannot be told."""
    try:
        return (await cluster.get(input["resource_type"], input["name"]))["metadata"]["uid"]
    except MidwatchError as error:
        return "" if error.code == NOT_FOUND else None


async def _path(cluster: Cluster, whole: Object) -> str:
    version, metadata = whole["apiVersion"], whole["metadata"]
    api = f"/{'apis' if '/' in version else 'api'}/{version}"
    resources = (await cluster.json("get", f"--raw={api}"))["resources"]
    plural = next(each["name"] for each in resources if each["kind"] == whole["kind"] and "/" not in each["name"])
    within = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    return f"{api}{within}/{plural}/{metadata['name']}"
