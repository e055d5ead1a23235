"""What a call will send and where, with the digests that approvals, grants and uncertain calls are bound to."""

import hashlib
import json
import re
from typing import Any

import msgspec

from midwatch.config import Config
from midwatch.records import Call, Effect, Prepared
from midwatch.tools import Plan, Tool

_SORTED = json.JSONEncoder(sort_keys=True, default=repr)


def prepare(config: Config, tool: Tool, call: Call, plan: Plan, asks: bool) -> Prepared:
    settings, redactor = config.settings, config.redactor
    read_only = tool.read_only if plan.read_only is None else plan.read_only
    effect: Effect = "read" if read_only else "undeclared" if read_only is None and not asks else "write"
    target = {name: str(value) for name, value in (plan.target or {}).items()}
    parts = [{name: str(value) for name, value in part.items()} for part in plan.parts]
    fields = tool.schema.get("properties", {}).items()
    defaults = {name: it["default"] for name, it in fields if isinstance(it, dict) and "default" in it}
    whose = [call.asker.identity] * plan.personal
    action = _digest(tool.name, defaults | call.input, target, *parts, *whose)
    failed = plan.preview_failed is not None
    preview = f"FAILED, so nothing shows what this will change: {plan.preview_failed}" if failed else plan.preview
    shown = "failed" if failed else plan.preview if plan.matters is None else plan.matters
    return Prepared(
        input=call.input,
        fingerprint=_digest(action, spelt([shown, plan.private])),
        action=" ".join([action, *(_digest(spelt(each), *whose) for each in plan.same)]),
        effect=effect,
        timeout=plan.timeout or tool.timeout or settings.limits.tool_seconds,
        target=redactor.data(target) or None,
        preview=redactor.data(preview),
        preview_failed=failed,
        names=tool.names if tool.aliases or tool.name != call.tool else (),
        defaults=redactor.data({name: it for name, it in defaults.items() if name not in call.input}) or None,
        parts=tuple(redactor.data(parts)),
        outside=plan.outside,
        lane=tool.source if tool.sequential else None,
        verify=tool.verify,
        deadline=plan.deadline,
    )


def spelt(private: Any) -> str:
    """The same for equal values, in any process."""

    def without_address(thing: Any) -> str:
        return re.sub(r" at 0x[0-9a-f]+", "", repr(thing))

    return msgspec.json.encode(private, enc_hook=without_address, order="deterministic").decode()


def _digest(*parts: Any) -> str:
    return hashlib.sha256(_SORTED.encode(parts).encode()).hexdigest()[:32]
