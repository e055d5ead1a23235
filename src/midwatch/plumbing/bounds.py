"""How deep and how large a JSON value from outside may be.

Python's own limit on recursion will not do: what one process only just stores, another could not read back.
"""

from typing import Any

MOST_LEVELS = 100
MOST_VALUES = 200_000


def excess(value: Any, most_values: float = MOST_VALUES) -> str | None:
    """What is wrong with it, in words that follow "it". Never looks at much more than the limits allow."""
    level, count = [value], 0
    for _ in range(MOST_LEVELS + 1):
        holders = [
            it.values() if isinstance(it, dict) else it for it in level if isinstance(it, dict | list | tuple)
        ]
        if not holders:
            return None
        if (count := count + sum(map(len, holders))) > most_values:
            return f"holds over {most_values:,} values"
        level = [item for holder in holders for item in holder]
    return f"nests over {MOST_LEVELS} levels deep"
