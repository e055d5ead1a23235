"""What a command loads, since that is nearly all of its time."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

LOADED = """
import atexit, gc, sys
from midwatch.cli import main
atexit.register(lambda: print(f"collects={gc.isenabled()}", *sys.modules))
main()
"""


def test_a_new_sqlite_store_is_what_the_migrations_make():
    schema = runpy.run_path(Path(__file__).parent.parent / "scripts/schema")
    assert schema["FILE"].read_text() == schema["script"](), "Run scripts/schema."


@pytest.mark.sqlite("PostgreSQL is migrated by Alembic")
def test_a_listing_on_a_new_store_loads_only_what_it_needs(project):
    command = [sys.executable, "-c", LOADED, "approvals", "list"]
    loaded = set(
        subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=True).stdout.split()
    )
    heavy = {"alembic", "sqlalchemy.dialects.postgresql", "anthropic", "aiohttp", "httpx2", "rich", "tantivy"}
    heavy |= {"midwatch.engine", "midwatch.tools", "midwatch.models"}
    assert {"collects=True", "sqlalchemy.dialects.sqlite"} <= loaded and not loaded & heavy
