"""The same two tools as api.yaml, as a skill's author would write them: blocking, and with no care for faults."""

import os
import urllib.request

from midwatch import tool


def _send(method, change):
    headers = {"Authorization": f"Bearer {os.environ['REPLICA_TOKEN']}"}
    request = urllib.request.Request(f"{os.environ['SERVICE_URL']}/changes/{change}", None, headers, method=method)
    with urllib.request.urlopen(request, timeout=6) as response:
        return response.read()


@tool(read_only=True, timeout=4)
def look(change: str) -> bytes:
    """Look at a change."""
    return _send("GET", change)


@tool(human="approve", timeout=4)
def apply(change: str) -> bytes:
    """Apply a change."""
    return _send("POST", change)
