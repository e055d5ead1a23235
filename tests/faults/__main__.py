"""Run midwatch through faults and check its promises. Exits with 1 if one was broken."""

import argparse
import asyncio
import resource
import signal
import sys
import tempfile
import time
from dataclasses import fields
from pathlib import Path

import msgspec

from faults import checks
from faults.plan import STRIKES, Plan
from faults.run import run

MOST_SHOWN = 10


def main():
    parser = argparse.ArgumentParser("scripts/faults", description=__doc__, epilog="See docs/faults.md.")
    for field in fields(Plan):
        kind = {"action": "store_true"} if field.type is bool else {"type": field.type, "default": field.default}
        kind |= {"choices": list(STRIKES)} if field.name == "store" else {}
        parser.add_argument(f"--{field.name.replace('_', '-')}", help=f"default: {field.default}", **kind)
    plan = Plan(**vars(parser.parse_args()))
    if plan.replicas < (2 if plan.store == "postgres" else 1) or (plan.tmpfs and plan.store != "sqlite"):
        parser.error("PostgreSQL takes two replicas or more and no --tmpfs, and SQLite one or more")
    folder, began = Path(tempfile.mkdtemp(prefix="midwatch-faults-")), time.monotonic()
    print(f"{plan}\nThe project and the replicas' log are in {folder}", flush=True)
    try:
        record, stored = asyncio.run(_until_signalled(run(plan, folder)))
    except (asyncio.CancelledError, KeyboardInterrupt):
        return "The run was stopped, so nothing was checked."
    breaches = checks.check(record, stored)
    used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    cost = {"seconds": round(time.monotonic() - began), "CPU seconds": round(sum(it[0] + it[1] for it in used))}
    _table("Faults that struck", {**dict(sorted(record.struck.items())), "in all": record.struck.total()})
    _table("Work", checks.figures(record, stored) | cost)
    _table("Breaches", {name: len(breaches.get(name, ())) for name in checks.CHECKS})
    for name, found in breaches.items():
        print(f"\n{name}:", *found[:MOST_SHOWN], sep="\n  ")
    if breaches:  # the run's PostgreSQL or tmpfs is gone
        rows = ({"conversation": id, "entry": it} for id, journal in stored.journals.items() for it in journal)
        (folder / "journals.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(rows))
        (folder / "record.json").write_bytes(msgspec.json.encode(record))
    return bool(breaches)


async def _until_signalled(work):
    """So that `timeout` leaves no replica, server or mount behind."""
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    return await work


def _table(title, rows):
    print(f"\n| {title} | |\n|---|---:|", *(f"| {name} | {value:,} |" for name, value in rows.items()), sep="\n")


sys.exit(main())
