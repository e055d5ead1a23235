"""The wheel, installed with only the packages that it asks for. The demo's model is scripted."""

import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from midwatch.plumbing import extras

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel):
    """Its dependencies are links to ours, so that nothing is fetched and an undeclared one is missing."""
    venv.create(home := wheel.parent / "venv", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", "--no-index", "--no-compile", wheel], check=True)
    seen, wanted = set(), [(Distribution.at(next(packages.glob("midwatch-*"))), "")]
    for package, extra in wanted:
        for need in map(Requirement, package.requires or ()):
            if not need.marker or need.marker.evaluate({"extra": extra}):
                new = {(need.name, it) for it in ("", *need.extras)} - seen
                seen |= new
                wanted += [(distribution(name), it) for name, it in new]
    tops = {it.parts[0]: package for package, _ in wanted[1:] for it in package.files}
    for name in tops.keys() - {"..", "__pycache__"}:
        (packages / name).symlink_to(tops[name].locate_file(name))
    return home


def run(home, *arguments):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    return subprocess.run([home / "bin/midwatch", *arguments], env=env, input="", capture_output=True, text=True)


def test_the_wheel_holds_every_file_of_the_source(wheel):
    files = (it for it in (ROOT / "src/midwatch").rglob("*") if it.is_file() and "__pycache__" not in it.parts)
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if name.startswith("midwatch/")}
    assert held == {it.relative_to(ROOT / "src").as_posix() for it in files}


def test_the_demo_runs_from_the_wheel(installed):
    done = run(installed, "demo", "--yes")
    assert done.returncode == 0 and "checkout is healthy" in done.stdout, done.stderr


def test_a_missing_extra_names_the_command_for_that_installation(installed):
    Path("config.yaml").write_text("learning: {memory: {backend: redis}}")
    said = run(installed, "memory", "files").stderr
    assert "EXTRA_MISSING" in said and f"`uv pip install --python {installed}/bin/python 'redis>=" in said


def test_with_pip_or_pipx_it_names_those(tmp_path, monkeypatch):
    assert f"`{sys.executable} -m pip install 'redis>=" in extras.missing("redis", "It").fix
    (tmp_path / "pipx_metadata.json").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert f"`pipx inject {tmp_path.name} 'boto3>=" in extras.missing("s3", "It").fix
