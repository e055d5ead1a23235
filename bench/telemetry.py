"""CPU time of a turn with one call, with telemetry off and on. The model is scripted.

Run it from the repository's root: python bench/telemetry.py [TURNS]
"""

import asyncio
import json
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.otlp import receiving
from support.project import Clock, Project

from midwatch.testing import ScriptedModel, call


async def milliseconds(telemetry: dict[str, object], turns: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder), Clock())
        project.configure(telemetry=telemetry)
        model = ScriptedModel(*[call("ops__status", service="web"), "Fine."] * (turns + 1))
        async with project.open(model) as agent:
            await agent.chat("how is web?")
            began = time.process_time()
            for _ in range(turns):
                await agent.chat("how is web?")
        return round((time.process_time() - began) / turns * 1000, 2)  # closing exports what is left


async def main(turns: int) -> None:
    with receiving() as receiver:
        otlp = {"enabled": True, "otlp": {"endpoint": receiver.url}}
        kinds = {"off": {}, "metrics only": {"enabled": True, "exporter": "none"}, "otlp": otlp}
        print(json.dumps({name: await milliseconds(each, turns) for name, each in kinds.items()}))
        print(f"{len(receiver.spans)} spans of {4 * (turns + 1)} arrived")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 300))
