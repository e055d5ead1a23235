"""The way of every write: a dry run for the card, then the same request for real, under a precondition."""

import asyncio
import base64
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from midwatch.errors import MidwatchError
from midwatch.secrets import Redactor
from midwatch.skills.kubernetes import diffs, failures
from midwatch.skills.kubernetes.arrival import expectation
from midwatch.skills.kubernetes.cluster import Cluster, Object
from midwatch.tools import Check, Context, Next, Plan, Result, Stale

NO_CHANGE = "KUBE_NO_CHANGE"
_NOT_WORTH_A_CARD = (failures.NOT_FOUND, NO_CHANGE, "TOOL_BAD_INPUT", "PROGRAM_MISSING")


@dataclass(frozen=True)
class Write:
    """One request that has passed its dry run."""

    cluster: Cluster
    title: str
    before: Object
    """Empty for a new object."""
    after: Object
    """From the dry run. Empty for a deletion."""
    arguments: Sequence[str]
    body: str
    moved: Callable[[], Awaitable[bool]]
    """Asked after a refusal: whether the precondition no longer holds."""
    expect: str | Check
    """The word for what the check must find as written, or else the check itself."""
    undo: Next | None = None
    notes: Sequence[str] = ()
    """For the card. A change to them voids the approval."""
    matters: Any = None
    """In place of the changed fields, where those differ from one dry run to the next."""

    @property
    def subject(self) -> Object:
        return self.before or self.after


Preview = Callable[[], Awaitable[Write]]


def address(cluster: Cluster, whole: Object) -> dict[str, str]:
    """The input by which another call finds the same object."""
    group = whole["apiVersion"].rpartition("/")[0]
    kind = whole["kind"].lower() + (f".{group}" if group not in ("", "apps") else "")
    return {"resource_type": kind, "name": whole["metadata"]["name"], **place(cluster)}


def place(cluster: Cluster) -> dict[str, str]:
    return {"namespace": cluster.namespace, "context": cluster.context}


def check_of(cluster: Cluster, whole: Object, expect: str) -> Check:
    input = address(cluster, whole)
    return Check(
        "kubernetes__check", {**input, "expect": expect}, cluster.settings.check_seconds, " ".join(input.values())
    )


async def plan(cluster: Cluster, verb: str, kind: str, name: str, preview: Preview, ctx: Context) -> Plan:
    """Whatever cannot be previewed is never sent: approving its card only tries the preview again."""
    seconds = min(cluster.settings.timeout, ctx.project.settings.limits.tool_seconds * 0.8)
    try:
        try:
            write = await asyncio.wait_for(_patiently(preview), seconds)
        except TimeoutError:
            raise cluster.silence(seconds) from None
    except MidwatchError as error:
        if error.code in _NOT_WORTH_A_CARD:
            raise
        why = f"{error}\nApproving sends nothing: it tries the dry run again, and asks anew if that passes."
        return Plan(target=cluster.target(verb, kind, name), preview_failed=why, precondition=error)
    # As the server names it, so that no spelling of a kind gets past a rule.
    metadata = write.subject["metadata"]
    target = cluster.target(verb, write.subject["kind"].lower(), metadata["name"], metadata.get("namespace", ""))
    where = f"Context {cluster.context}" + (
        f", namespace {metadata['namespace']}" if "namespace" in metadata else ""
    )
    lines = await asyncio.to_thread(diffs.diff, write.before, write.after) if write.after else []
    changed = list(diffs.changes(diffs.authored(write.before), diffs.authored(write.after)))
    return Plan(
        target=target,
        preview="\n".join([f"{where}: {write.title} (server-side dry run)", *lines, *write.notes]),
        matters=[write.before.get("metadata", {}).get("uid"), write.notes, write.matters or changed],
        private=cluster.user,
        precondition=write,
        timeout=2 * cluster.settings.timeout + 5,
    )


async def _patiently(preview: Preview) -> Write:
    for _ in range(2):
        try:
            return await preview()
        except MidwatchError as error:
            if error.code != failures.MOVED:
                raise
    return await preview()


async def commit(ctx: Context) -> Result:
    write = ctx.plan.precondition
    if not isinstance(write, Write):
        code = write.code if isinstance(write, MidwatchError) else "KUBE_NO_PREVIEW"
        raise MidwatchError(code, f"Nothing was sent, since the dry run fails. {write or ctx.plan.reason}")
    cluster = write.cluster
    try:
        written = await send(cluster, write.arguments, write.body, write.before, write.after)
    except MidwatchError as error:
        if error.code == failures.UNANSWERED:
            raise TimeoutError(error.cause) from None
        if error.code in (failures.REFUSED, failures.NOT_FOUND) and await write.moved():
            raise Stale("the object changed between the dry run and the write") from None
        raise
    check = write.expect
    if isinstance(check, str):
        check = check_of(cluster, write.subject, expectation(check, written))
    text = f"Accepted by context {cluster.context}: {write.title}. A check follows, and is reported here."
    return Result(text, {**address(cluster, write.subject), "done": write.title}, check=check, undo=write.undo)


async def send(cluster: Cluster, arguments: Sequence[str], body: str, *about: Object) -> Object:
    """An error may quote the request or the object, so it is cleared of the values of any Secret in `about`."""
    try:
        return await cluster.json(*arguments, input=body)
    except MidwatchError as error:
        values = [value for each in about if each.get("kind") == "Secret" for value in _values(each)]
        cause = (await asyncio.to_thread(Redactor, values)).text(error.cause) if values else error.cause
        raise MidwatchError(error.code, cause, error.fix) from None
    except ValueError:
        raise MidwatchError(
            failures.UNANSWERED,
            f"kubectl's answer in context {cluster.context} is no JSON.",
            "Check that kubectl is no wrapper which prints more.",
        ) from None


def _values(secret: Object) -> list[str]:
    values = []
    for key in ("data", "stringData"):
        held = secret.get(key) or {}
        values += [
            each if isinstance(each, str) else json.dumps(each)
            for each in (held.values() if isinstance(held, dict) else [held])
        ]
    for value in list(values):
        try:
            values.append(base64.b64decode(value, validate=True).decode())
        except ValueError:
            continue
    return values
