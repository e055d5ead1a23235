import gc
import os
import sqlite3
import sys
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
from support.command import midwatch, serve, terminal  # noqa: F401
from support.kubernetes import kubernetes, kubernetes_controllers, namespace  # noqa: F401
from support.once import worked_out_once  # noqa: F401
from support.postgres import databases, migrated_url, postgres_server, postgres_url  # noqa: F401
from support.preloading import Preloader
from support.project import Clock, Project
from support.prometheus import monitoring  # noqa: F401
from support.reader import reader  # noqa: F401

from midwatch.collector import YOUNG_OBJECTS, without_collection
from midwatch.store import migrations

# The embedding model is fetched once, and not into each test's own home.
os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))

PROVIDER_VARIABLES = ("ANTHROPIC_", "OPENAI_", "OLLAMA_", "AWS_", "LLM_", "KUBECONFIG", "KUBERNETES_SERVICE_")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Put the project of every test on PostgreSQL.")
    parser.addoption("--preload", action="store_true", help="Fork the tests' processes. See support/preloading.py.")


def pytest_configure(config):
    config.addinivalue_line("markers", "sqlite(why): is about SQLite's own files, so --postgres leaves it out")


def pytest_collection_modifyitems(items):
    """A control plane is busy even when idle, and runs until its worker ends, so its tests go last."""
    items.sort(key=lambda item: "kubernetes" in item.fixturenames)


def pytest_runtest_setup(item):
    if item.config.getoption("--postgres") and (mark := item.get_closest_marker("sqlite")):
        pytest.skip(f"only on SQLite: {mark.args[0]}")


@pytest.fixture(scope="session", autouse=True)
def chosen_store(request):
    Project.databases = request.getfixturevalue("databases") if request.config.getoption("--postgres") else None


@pytest.fixture(autouse=True)
def stores_dropped(chosen_store):
    with Project.databases.dropping() if Project.databases else nullcontext():
        yield


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's home, working directory or model credentials."""
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(home)
    for name in list(os.environ):
        if name.startswith(PROVIDER_VARIABLES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def project(tmp_path, clock):
    return Project(tmp_path / "project", clock)


@pytest.hookimpl(wrapper=True)
def pytest_collection(session):
    config = session.config
    runs_tests = not config.pluginmanager.has_plugin("dsession")
    if preloader := runs_tests and config.getoption("--preload") and sys.platform == "linux" and Preloader():
        config.add_cleanup(preloader.close)
    with without_collection():
        collected = yield
        gc.freeze()  # or each full collection walks every module again
    gc.set_threshold(YOUNG_OBJECTS)
    if preloader:
        preloader.take_over()
    return collected


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    """What earlier files left alive is not walked again. That stopped all threads for longer than a fake waits."""
    gc.collect()
    gc.freeze()
    yield
    gc.collect()  # so that what a file left unclosed fails that file, and no test after it


@pytest.fixture(scope="session")
def empty_store():
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as kept:
        yield kept


@pytest.fixture(autouse=True)
def migrated_once(request, monkeypatch, empty_store):
    """A new SQLite store is a copy of the first that was migrated, except in the store's own tests."""
    migrate = migrations.migrate

    def copy(engine, revision="head"):
        if engine.name != "sqlite" or revision != "head" or migrations.revision_of(engine):
            return migrate(engine, revision)
        with closing(sqlite3.connect(engine.url.database)) as store:
            if empty_store.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                empty_store.backup(store)
                store.execute("PRAGMA journal_mode = WAL")
            else:
                migrate(engine)
                store.backup(empty_store)
        return None

    if request.path.name != "test_store.py":
        monkeypatch.setattr(migrations, "migrate", copy)
