"""Lists as short tables, logs and descriptions."""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from midwatch.errors import MidwatchError
from midwatch.secrets import names_a_secret
from midwatch.showing import counted
from midwatch.skills.kubernetes import names, workloads
from midwatch.skills.kubernetes.cluster import Cluster, Object
from midwatch.skills.kubernetes.failures import FORBIDDEN
from midwatch.skills.kubernetes.shapes import Event, Pod, age
from midwatch.skills.kubernetes.troubles import trouble
from midwatch.tools import Context, Result

MOST_LOG_BYTES = 16 * 2**20
DESCRIBED = tuple(kind for kind in names.KINDS if kind not in ("event", "controllerrevision"))

_VARIABLE = re.compile(r"^( {4,})([\w.-]+):( +)(?!<set to| )\S.*(?:\n\1 +.*)*", re.MULTILINE)


async def pods(cluster: Cluster, everywhere: bool, ctx: Context) -> Result:
    """Those in trouble come first, so that the head of a long list shows them."""

    def row(pod: Pod) -> Object:
        found, statuses = trouble(pod), pod.status.container_statuses
        containers = {each.name for each in pod.spec.containers}
        return {
            "namespace": pod.metadata.namespace,
            "name": pod.metadata.name,
            "ready": f"{sum(each.ready for each in statuses)}/{len(containers)}",
            "status": found.reason if found else pod.status.phase,
            "restarts": sum(each.restart_count for each in (*statuses, *pod.status.init_container_statuses)),
            "age": age(pod.metadata.creation_timestamp),
            "node": pod.spec.node_name,
        }

    listed = await cluster.list("pod", Pod, "" if everywhere else cluster.namespace)
    rows = await asyncio.to_thread(
        sorted, map(row, listed), key=lambda it: it["status"] in ("Running", "Succeeded")
    )
    tally = ", ".join(f"{count} {status}" for status, count in Counter(it["status"] for it in rows).items())
    return await _table(cluster, "pod", rows, everywhere, ctx, tally)


async def deployments(cluster: Cluster, everywhere: bool, ctx: Context) -> Result:
    listed = await cluster.list("deployment", Object, "" if everywhere else cluster.namespace)
    rows = [
        {
            "namespace": each["metadata"]["namespace"],
            "name": each["metadata"]["name"],
            "ready": f"{(progress := workloads.progress('deployment', each)).ready}/{progress.wanted}",
            "updated": progress.updated,
            "age": age(each["metadata"]["creationTimestamp"]),
            "images": ",".join(it.get("image", "") for it in each["spec"]["template"]["spec"]["containers"]),
        }
        for each in sorted(listed, key=lambda each: workloads.progress("deployment", each).arrived)
    ]
    return await _table(cluster, "deployment", rows, everywhere, ctx)


async def events(cluster: Cluster, everywhere: bool, ctx: Context) -> Result:
    listed = await cluster.list("event", Event, "" if everywhere else cluster.namespace)
    rows = [
        {
            "namespace": each.metadata.namespace,
            "age": age(each.at),
            "type": each.type,
            "reason": each.reason,
            "object": each.about,
            "count": each.times,
            "message": " ".join(each.message.split()),
        }
        for each in sorted(listed, key=lambda each: (each.type != "Normal", each.at), reverse=True)
    ]
    return await _table(cluster, "event", rows, everywhere, ctx, "warnings first, then the newest" * bool(rows))


async def logs(
    cluster: Cluster, pod: str, container: str, previous: bool, lines: int, seconds: float | None = None
) -> str:
    flags = [f"--namespace={cluster.namespace}", f"--tail={lines}", f"--limit-bytes={MOST_LOG_BYTES}"]
    flags += [f"--container={names.checked('container', container)}"] if container else []
    return (await cluster.run("logs", pod, *flags, *["--previous"] * previous, seconds=seconds)).decode(
        errors="replace"
    )


async def description(cluster: Cluster, kind: str, name: str) -> str:
    printed = await cluster.run("describe", f"{kind}/{name}", f"--namespace={cluster.namespace}")

    def hide(line: re.Match[str]) -> str:
        variable = names_a_secret(line[2]) and line[2] != "SecretName"
        return f"{line[1]}{line[2]}: (hidden)" if variable else line[0]

    hidden = _VARIABLE.sub(hide, printed.decode(errors="replace"))
    return re.sub(r"(?<=\S) {3,}", "  ", re.sub(r"(?m)^ *[\w -]+: +<none>\n(?! {16})", "", hidden))


async def whole(key: str, text: str, ctx: Context) -> Result:
    """A long text is stored, and the model gets its digest."""
    captured = await ctx.results.capture(text)
    return Result(captured.text, {key: captured.text, "truncated": captured.handle is not None})


async def _table(
    cluster: Cluster, noun: str, rows: Sequence[dict[str, Any]], everywhere: bool, ctx: Context, note: str = ""
) -> Result:
    if not rows and not everywhere:
        await require_namespace(cluster)
    columns = [key for row in rows[:1] for key in row if everywhere or key != "namespace"]
    others = [name for name in cluster.settings.contexts if name != cluster.context]
    place = f"{'all namespaces' if everywhere else cluster.namespace}, context {cluster.context}"
    place += f" (others: {', '.join(others)})" if others else ""
    lines = [f"{counted(len(rows), noun)} in {place}{note and f': {note}'}", " ".join(columns).upper()]
    lines += (" ".join(str(row[key]) or "-" for key in columns) for row in rows)
    return Result((await ctx.results.capture("\n".join(lines).strip())).text, {"items": rows})


async def require_namespace(cluster: Cluster) -> None:
    """A list from a misspelt namespace is empty, which would pass for good news."""
    try:
        await cluster.get("namespace", cluster.namespace)
    except MidwatchError as error:
        if error.code != FORBIDDEN:
            raise
