"""Someone who types the manual's commands into bash. The model is scripted.

Bash hands each `midwatch` back to this process, which saves starting Python. The `PATH` of both holds only a few
programs, and curl reaches only the midwatch that the reader started.
"""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from functools import cache, cached_property

import pytest
import tree_sitter
import tree_sitter_bash
from anyio.from_thread import start_blocking_portal

from midwatch import app, host
from midwatch.cli.commands import command_line
from midwatch.testing.server import ModelServer
from support.command import Ended
from support.servers import free_port, missing

NOT_RUN = {
    "docker ": "It needs a Docker daemon, and images from a registry.",
    "helm install ": "It needs the image in a registry. tests/kubernetes/test_chart.py installs the manifests.",
    "kubectl create namespace ": "It prepares for `helm install`.",
    "kubectl --namespace ops create secret ": "It prepares for `helm install`.",
    "pipx install ": "It fetches from a registry. tests/test_packaging.py runs the wheel.",
    "pip wheel ": "It fetches from a registry. tests/test_packaging.py builds the wheel.",
    "loginctl ": "It changes the machine.",
    "ollama serve": "It needs a real model, which is opt-in.",
    "hf download ": "It fetches a real model.",
    "scripts/ollama-model ": "It needs a real model.",
    "scripts/test": "It is this suite.",
    "scripts/bench": "It installs the peers from a registry, and takes minutes.",
    "scripts/faults": "It takes minutes. tests/test_faults.py makes a short run.",
}
"""How a command begins, and why it is only parsed."""

PROGRAMS = ("cat", "curl", "env", "mkdir", "openssl", "bash", "touch")
SHELL = r"""
set -o pipefail
midwatch() {
    cat > "$FOLDER/stdin"; env -0 > "$FOLDER/env"; printf '%s\0' "$PWD" "$@" > "$FOLDER/words"
    echo midwatch >&"$TELL"; read -r status <&"$HEAR"
    cat "$FOLDER/stdout"; cat "$FOLDER/stderr" >&2; return "$status"
}
scripts/run() { midwatch "$@"; }
curl() { command curl -sS --fail-with-body --noproxy '*' --connect-to "::127.0.0.1:$MITHAI_UI_PORT" "$@"; }
while read -r _ <&"$HEAR"; do
    source "$FOLDER/typed" > "$FOLDER/out" 2> "$FOLDER/err"; echo $? >&"$TELL"
done
"""
_BASH = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
commands = cache(command_line)


def statements(text):
    """The commands of a block, without comments and a final `&`."""
    root = _BASH.parse(text.encode()).root_node
    assert not root.has_error, f"This is not bash:\n{text}"
    return [it.text.decode() for it in root.named_children if it.type != "comment"]


def why_not_run(statement):
    command = re.sub(r"^(\w+=\S+ )+", "", statement)
    return next((why for opening, why in NOT_RUN.items() if command.startswith(opening)), None)


def parse(arguments):
    """Raises as `midwatch` would at wrong usage, and runs nothing. Gives the options that all commands take."""
    command, context, name = commands(), None, "midwatch"
    while True:
        context = command.make_context(name, list(arguments), parent=context)
        if not (arguments := [*context._protected_args, *context.args]):
            return context.meta
        name, command, arguments = command.resolve_command(context, arguments)


class Reader(ExitStack):
    """`fills` maps a placeholder to its text, or to a function that gives it just before a command runs."""

    def __init__(self, midwatch, project, folder, monkeypatch):
        super().__init__()
        self.midwatch, self.project, self.folder, self.port = midwatch, project, folder, free_port()
        self.fills = {"8420": str(self.port), "midwatch init": "midwatch init --yes"}  # it has no terminal
        self.host, self._patch = None, monkeypatch
        self._exported = {}

    def __enter__(self):
        self.model = self.enter_context(ModelServer(then="Done."))
        servers = dict.fromkeys(("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "OLLAMA_HOST"), self.model.url)
        own = {"ANTHROPIC_API_KEY": "sk-of-the-reader", "MITHAI_UI_PORT": str(self.port)}
        (self.folder / "bin").mkdir(parents=True)
        for name in PROGRAMS:
            self.install(name, shutil.which(name) or missing(name, "install it"))
        for name, value in {**servers, **own, "PATH": str(self.folder / "bin")}.items():
            self._patch.setenv(name, value)
        return self

    def install(self, name, program):
        (self.folder / "bin" / name).symlink_to(program)

    def beside(self, manager):
        """Enters an async context on another thread, for as long as the reader lasts."""
        return self.enter_context(self.portal.wrap_async_context_manager(manager))

    @cached_property
    def portal(self):
        return self.enter_context(start_blocking_portal())

    def follow(self, text, exits=None):
        """Types each command. It must succeed, or end as `exits` says of some of its words."""
        ended = []
        for statement in statements(text):
            if not why_not_run(statement):
                wanted = next((status for words, status in (exits or {}).items() if words in statement), 0)
                ended.append(last := self._type(self._filled(statement)))
                assert last.status == wanted, f"{statement}\n{last.out}{last.err}"
        return ended

    def first(self, *listing, key="id"):
        """For `fills`: a field of the first row of a listing."""
        return lambda: self.midwatch(*listing, "--json").json[0][key]

    def _filled(self, statement):
        for name, value in self.fills.items():
            if (pattern := re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")).search(statement):
                statement = (value() if callable(value) else value).join(pattern.split(statement))
        return statement

    @cached_property
    def _shell(self):
        (hear, tell), (theirs, mine) = os.pipe(), os.pipe()
        self._exported = {**os.environ, "PATH": str(self.folder / "bin")}
        own = {"FOLDER": self.folder, "TELL": tell, "HEAR": theirs}
        script = "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in own.items()) + SHELL
        options = {"cwd": self.project.folder, "env": self._exported, "stdin": subprocess.DEVNULL}
        self.enter_context(subprocess.Popen(["bash", "-c", script], pass_fds=(tell, theirs), **options))
        os.close(tell)
        os.close(theirs)
        return self.enter_context(os.fdopen(hear)), self.enter_context(os.fdopen(mine, "w", buffering=1))

    def _type(self, statement):
        hear, tell = self._shell
        (self.folder / "typed").write_text(statement + "\n")
        tell.write("\n")
        statuses = []  # bash drops the status of `export KEY=$(midwatch …)`
        while (said := hear.readline().strip()) == "midwatch":
            ended = self._answer()
            (self.folder / "stdout").write_text(ended.out)
            (self.folder / "stderr").write_text(ended.err)
            statuses.append(ended.status)
            tell.write(f"{ended.status}\n")
        return Ended(max([int(said), *statuses]), *((self.folder / it).read_text() for it in ("out", "err")))

    def _answer(self):
        folder, *arguments = (self.folder / "words").read_text().split("\0")[:-1]
        exported = dict(it.split("=", 1) for it in (self.folder / "env").read_text().split("\0")[:-1])
        for name in self._exported.keys() - exported.keys():
            self._patch.delenv(name, raising=False)
        for name, value in exported.items() - self._exported.items():
            self._patch.setenv(name, value)
        self._exported = exported
        self._patch.chdir(folder)
        if arguments[0] != "run":
            return self.midwatch(*arguments, stdin=(self.folder / "stdin").read_bytes())
        self.host = self.beside(host.serve(app.load_project(parse(arguments).get("config"))))
        return Ended(0, "", "")


@pytest.fixture
def reader(midwatch, project, tmp_path, monkeypatch):
    if project.store:
        pytest.skip("only on SQLite: the manual's reader begins there")
    with Reader(midwatch, project, tmp_path / "reader", monkeypatch) as one:
        yield one
