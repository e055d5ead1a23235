"""Where a `$ref` leads within its own document."""

from typing import Any
from urllib.parse import unquote


def follow(root: Any, reference: str) -> Any:
    """None unless it is a JSON Pointer in a fragment, as `#/$defs/Page%20Size` is, and something is there."""
    start, *steps = unquote(reference).split("/")
    node = root if start == "#" else None
    for step in steps:
        if isinstance(node, list):
            node = node[int(step)] if step.isdecimal() and len(step) < 10 and int(step) < len(node) else None
        else:
            node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
    return node
