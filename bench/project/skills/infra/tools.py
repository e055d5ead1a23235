"""Tools with one three-field schema, in mithai's format, so that every contender loads the same skill."""

import json
import time

from workload import Workload

WORKLOAD = Workload.given()
SCHEMA = {
    "type": "object",
    "properties": {
        "service": {"type": "string", "description": "The service to look at"},
        "window": {"type": "integer", "description": "How many minutes to look back"},
        "rows": {"type": "integer", "description": "How many rows to return"},
    },
    "required": ["service"],
}
TOOLS = [
    {
        "name": f"query_{number}",
        "description": f"List the pods of a service by signal {number}.",
        "input_schema": SCHEMA,
        **({"read_only": True} if WORKLOAD.read_only else {}),
    }
    for number in range(WORKLOAD.tools)
]


def handle(name, input, ctx):
    seed = input["window"]
    if seconds := WORKLOAD.tool_seconds[seed % 4]:
        time.sleep(seconds)
    return json.dumps(
        [
            {
                "pod": f"{input['service']}-{(seed * 7919 + row * 104729) % 0xFFFFF:05x}",
                "status": "Running" if (seed + row) % 17 else "Pending",
                "restarts": (seed + row) % 4,
                "cpu_m": (seed * 31 + row * 17) % 900,
                "node": f"node-{(seed + row) % 12}",
            }
            for row in range(input["rows"])
        ]
    )
