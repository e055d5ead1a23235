"""Times large results from a tool's output to the stored result: redacting, storing in SQLite and digesting.

Each kind runs in a process of its own, as a scripted model's call to a skill that streams a generated file.
"""

import argparse
import asyncio
import base64
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

SKILL = """
from midwatch.tools import tool

@tool(read_only=True, timeout=600)
def read(path: str):
    "Read a file."
    with open(path, "rb") as file:
        yield from iter(lambda: file.read(1 << 18), b"")
"""
rng = random.Random(1)
WORDS = ["".join(rng.choices("etaoinshrdlucmfwypvbg", k=rng.randint(3, 9))) for _ in range(20_000)]
ROUTES = ["/api/orders", "/api/cart", "/api/users", "/healthz", "/static/app.js", "/api/search", "/login"]
AGENTS = ["Mozilla/5.0 (X11; Linux x86_64) Chrome/126.0 Safari/537.36", "curl/8.5.0", "kube-probe/1.30"]


def stamp(n: int) -> str:
    return f"2026-03-14T{n // 360000 % 24:02}:{n // 6000 % 60:02}:{n // 100 % 60:02}.{n % 100:02}0Z"


def guid() -> str:
    return str(uuid.UUID(int=rng.getrandbits(128)))


def access(n: int) -> str:
    status = rng.choices([200, 304, 404, 502], [900, 70, 29, 1])[0]
    request = f"GET {rng.choice(ROUTES)}/{rng.randrange(10**6)} HTTP/1.1"
    return (
        f'10.{n % 7}.{n % 251}.{n % 13} - - [{stamp(n)}] "{request}" {status} {n % 9973} "{rng.choice(AGENTS)}"\n'
    )


def java(n: int) -> str:
    head = f"{stamp(n)} [http-nio-exec-{n % 200}] c.s.{WORDS[n % 60].title()}Service"
    if n % 40:
        return f"{head} INFO {' '.join(WORDS[n % 300 : n % 300 + 5])} order={guid()} in {n % 977} ms\n"
    frames = (f"\tat com.shop.{it}.{it.title()}.run({it.title()}.java:{len(it)})\n" for it in WORDS[n % 90 :][:25])
    return f"{head} ERROR java.sql.SQLTransientConnectionException: timed out\n{''.join(frames)}"


def ids(n: int) -> str:
    id = base64.urlsafe_b64encode(rng.randbytes(15)).decode()
    return f'ts={stamp(n)} level=info msg="request served" request={id} path={rng.choice(ROUTES)} ms={n % 311}\n'


def searches(n: int) -> str:
    return (
        f'{stamp(n)} INFO search user={rng.choice(WORDS)} q="{" ".join(rng.choices(WORDS, k=2))}" hits={n % 50}\n'
    )


def coloured(n: int) -> str:
    return f"\x1b[2m{stamp(n)}\x1b[0m \x1b[32mINFO\x1b[0m Auftrag {n} für Köln ausgeführt ✓ in {n % 97} ms\n"


def leaky(n: int) -> str:
    return f"{stamp(n)} DEBUG GET {rng.choice(ROUTES)} Authorization: Bearer {rng.randbytes(20).hex()} 200\n"


def event(n: int) -> dict[str, Any]:
    http = {"method": "GET", "path": rng.choice(ROUTES), "status": 503 if n % 4001 == 0 else 200}
    return {"time": stamp(n), "level": "info", "msg": "served", "trace": guid(), "http": http, "ms": n % 311 / 7}


def pod(n: int) -> dict[str, Any]:
    app, tail = WORDS[n % 80], "".join(rng.choices("bcdfghjklmnpqrstvwxz2456789", k=5))
    container = {"name": app, "image": f"shop/{app}:1.{n % 9}", "resources": {"limits": {"memory": "512Mi"}}}
    conditions = [{"type": it, "status": "True", "at": stamp(n)} for it in ("Initialized", "Ready", "Scheduled")]
    return {
        "metadata": {"name": f"{app}-7d9c6b5f4d-{tail}", "uid": guid(), "labels": {"app": app}},
        "spec": {"nodeName": f"node-{n % 400}", "containers": [container]},
        "status": {"phase": "Running" if n % 5003 else "Failed", "conditions": conditions},
    }


def each(line: Callable[[int], str], start: str = "", end: str = "") -> Callable[[int], Iterator[str]]:
    def pieces(size: int) -> Iterator[str]:
        yield start
        for n in count():
            yield (piece := line(n))
            if (size := size - len(piece)) <= 0:
                break
        yield end

    return pieces


KINDS = {
    "access": each(access),
    "java": each(java),
    "random-ids": each(ids),
    "searches": each(searches),
    "coloured": each(coloured),
    "a-token-a-line": each(leaky),
    "csv": each(lambda n: f"{n},{n % 977},{n % 13 / 7:.3f}\n"),
    "prose": each(lambda n: " ".join(rng.choices(WORDS, k=12)) + "\n"),
    "log-in-json": each(lambda n: json.dumps(access(n))[1:-1], '{"stdout":"', '"}'),
    "json-lines": each(lambda n: json.dumps(event(n)) + "\n"),
    "json-events": each(lambda n: json.dumps(event(n)) + ",", "[", "{}]"),
    "json-pods": each(lambda n: json.dumps(pod(n), separators=",:") + ",", '{"items":[', "{}]}"),
    "json-indented": each(lambda n: json.dumps(pod(n), indent=4) + ",\n", '{"items": [\n', "{}]}"),
    "json-map": each(lambda n: f'"{guid()}":{json.dumps(event(n))},', "{", '"end":{}}'),
    "json-samples": each(lambda n: f'[{1773446400 + n},"{n % 977 / 7:.3f}"],', '{"values":[', "[]]}"),
}


async def measure(file: Path, show: bool) -> None:
    import midwatch
    from midwatch.testing import ScriptedModel, call

    (skill := file.parent / "skills" / "files").mkdir(parents=True)
    (skill / "tools.py").write_text(SKILL)
    (skill / "SKILL.md").write_text("Reads files.")
    (config := file.parent / "config.yaml").write_text("{}")
    model = ScriptedModel(call("files__read", path=str(file)), lambda request: request.messages[-1].parts[0].text)
    async with midwatch.open(config, model=model) as agent:
        cpu, wall = time.process_time(), time.perf_counter()
        reply = await agent.chat("Read it.")
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    if "stored as handle" not in reply.text:
        sys.exit(reply.text)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    print(f"| {file.name} | {wall:.1f} | {cpu:.1f} | {peak} |", *[reply.text] * show, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS), help=f"files of your own, or: {', '.join(KINDS)}")
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--show", action="store_true", help="print each digest")
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return asyncio.run(measure(options.measure, options.show))
    print("| Input | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|", flush=True)
    for kind in options.kinds:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, Path(kind).name)
            if kind in KINDS:
                with file.open("w", encoding="utf-8") as out:
                    out.writelines(KINDS[kind](options.megabytes * 10**6))
            else:
                file.symlink_to(Path(kind).resolve(strict=True))
            subprocess.run([sys.executable, __file__, "--measure", file, *["--show"] * options.show], check=True)
    return None


if __name__ == "__main__":
    main()
