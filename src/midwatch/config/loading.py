"""Finds and loads a config, reporting all that is wrong with it at once."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from dotenv import dotenv_values
from dotenv.parser import parse_stream
from pydantic import ValidationError

from midwatch.config import agento, agents, checks
from midwatch.config.document import Document, Key, dotted, read_document
from midwatch.config.schema import Settings
from midwatch.config.storage import Backend
from midwatch.config.ui import TOKEN_FILE
from midwatch.errors import ConfigError, MidwatchError, suggest
from midwatch.secrets import Redactor, find_secrets

# An unset variable under these is an error only once that model, skill or channel is used.
_CHECKED_ON_USE = (
    "llm",
    "verifier",
    "skills.config",
    "adapter",
    "ui",
    "mcp_servers",
    "telemetry",
    *checks.IDLE_KEYS,
)


@dataclass(frozen=True)
class Config:
    settings: Settings
    document: Document
    path: Path | None
    folder: Path
    """What relative paths resolve against."""
    data_folder: Path
    memory_folder: Path
    skill_folders: tuple[Path, ...]
    """In the order of loading: the later of two skills with one name wins."""
    env: Mapping[str, str] = field(repr=False)
    """The environment, over the `.env` file."""
    redactor: Redactor
    warnings: tuple[MidwatchError, ...] = ()
    agent: str = agents.DEFAULT
    """Whose settings these are."""
    agent_names: tuple[str, ...] = (agents.DEFAULT,)
    """All in the file, the default one first."""
    tool_files: tuple[Path, ...] = ()
    alone: Document | None = field(default=None, repr=False)
    """The config as it was written, if it is itself a file of HTTP tools."""

    @cached_property
    def own_paths(self) -> tuple[Path, ...]:
        """What no bundled tool may read or write unasked."""
        files = (self.path, self.folder / ".env") if self.path else (self.folder / ".env",)
        return tuple(path.resolve() for path in (*files, *self.tool_files, self.data_folder, *self.skill_folders))

    @property
    def memory_backend(self) -> Backend:
        return self.settings.learning.memory.backend_for((self.settings.store.url or "").startswith("postgres"))

    @property
    def memory_place(self) -> str:
        """For people."""
        names = {"filesystem": str(self.memory_folder), "database": "the database", "redis": "Redis", "s3": "S3"}
        return names[self.memory_backend]

    def require(self, *key: str) -> None:
        """Raise if a `${VAR}` at or under `key` is unset. Call it when that part comes into use."""
        if missing := [at for at in self.document.unset if at[: len(key)] == key]:
            raise ConfigError(_unset(self.document, at) for at in missing)


def load_config(
    path: str | os.PathLike[str] | None = None,
    more_errors: Callable[[Config], Iterable[MidwatchError]] | None = None,
    agent: str | None = None,
) -> Config:
    """Load `path`, else `./config.yaml`, else the defaults with data in `~/.midwatch`, as one agent sees it.

    If it has errors, `more_errors` is given its sound blocks, so that later checks need no second round.
    """
    file = Path(path or "config.yaml").expanduser()
    if path and not file.is_file():
        raise MidwatchError("CONFIG_MISSING", f"{file} is not a file.", "Check the path, or run `midwatch init`.")
    found = file.is_file()
    folder = file.absolute().parent if found else Path.home() / ".midwatch"
    try:
        dotenv, warnings = _read_dotenv(folder / ".env")
        env = {**dotenv, **os.environ}
        alone = agento.read_if_tool_file(file) if found else None
        document = agento.as_config(alone, env) if alone else read_document(file, env) if found else Document()
    except OSError as error:
        cause = f"{error.filename} cannot be read: {error.strerror}."
        raise MidwatchError("CONFIG_UNREADABLE", cause, "Check its owner and mode.") from None

    named = [(str(key[-1]), value) for key, value in document.strings.items() if key]
    agents.hoist_default(document)
    errors, misspelt = [*document.problems, *agents.problems(document)], list[MidwatchError]()
    warnings += [*agents.warnings(document), *(agento.idle_keys(alone) if alone else ())]
    for key, problem in checks.unknown_keys(document, document.data):
        (misspelt if checks.guards_the_gate(key, problem) else warnings).append(problem)
    settings, wrong = _validate(document)
    names = agents.names(document)
    if (agent := agent or names[0]) not in names:
        fix = suggest(agent, names, f"The agents are {', '.join(names)}.")
        raise MidwatchError("AGENT_UNKNOWN", f'There is no agent "{agent}".', fix)
    if (own := agents.view(document, agent)) is not document:
        persona = folder / "agents" / agent / "system_prompt.md"
        if ("agents", agent, "system_prompt") not in document.lines and persona.is_file():
            own.data["bot"] = {**(own.data.get("bot") or {}), "system_prompt": _read_text(persona)}
        document, (settings, wrong_once_merged) = own, _validate(own)
        wrong = wrong or wrong_once_merged
    errors += [*_unset_in_use(document), *misspelt, *wrong]

    def resolve(key: Key, value: str) -> Path:
        given = Path(value).expanduser()
        if key in document.lines and not (folder / given).exists() and given.exists():
            cause = f"means {folder / given}, which does not exist, while {given.absolute()} does."
            fix = "Relative paths start at the config file's folder: write the absolute path that you mean."
            errors.append(document.problem("CONFIG_AMBIGUOUS_PATH", key, cause, fix))
        return (folder / given).resolve()

    learning, data_path = settings.learning, settings.state.filesystem.path
    memory_key = ("learning", "memory", "filesystem", "path")
    data_folder = resolve(("state", "filesystem", "path"), data_path or (".midwatch" if found else "."))
    with suppress(OSError):
        named.append(("auth_token", _read_text(data_folder / TOKEN_FILE)))
    redactor = Redactor(find_secrets([*env.items(), *named], dotenv))
    config = Config(
        settings=settings,
        document=document,
        path=file.absolute() if found else None,
        folder=folder,
        data_folder=data_folder,
        memory_folder=resolve(
            memory_key if learning.memory.filesystem.path else ("learning", "memory_dir"),
            learning.memory.filesystem.path or learning.memory_dir or agents.usual_memory(agent),
        ),
        skill_folders=(
            *(resolve(("skills", "paths", at), entry) for at, entry in enumerate(settings.skills.paths)),
            Path.home() / ".mithai" / "skills",
        ),
        env=env,
        redactor=redactor,
        warnings=(*warnings, *checks.idle_values(document, settings)),
        agent=agent,
        agent_names=tuple(names),
        tool_files=tuple(folder / Path(entry).expanduser() for entry in settings.http_tools),
        alone=alone,
    )
    if errors:
        errors += more_errors(config) if more_errors else ()
        errors += [warning for warning in warnings if warning.code == "CONFIG_UNKNOWN_KEY"]
        distinct = {each.cause: each for each in errors}.values()
        raise ConfigError(MidwatchError(each.code, redactor.text(each.cause), each.fix) for each in distinct)
    return config


def _validate(document: Document) -> tuple[Settings, list[MidwatchError]]:
    """The settings of its sound blocks, and what is wrong with the others."""
    try:
        return Settings.model_validate(document.data), []
    except ValidationError as error:
        wrong = {detail["loc"][:1] for detail in error.errors()}
        sound = {} if () in wrong else {name: it for name, it in document.data.items() if (name,) not in wrong}
        return Settings.model_validate(sound), list(checks.wrong_values(document, error))


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise MidwatchError("CONFIG_SYNTAX", f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None


def _read_dotenv(path: Path) -> tuple[dict[str, str], list[MidwatchError]]:
    if not path.is_file():
        return {}, []
    text = _read_text(path)
    warnings = [
        MidwatchError("ENV_SYNTAX", f"{path}:{line.original.line}: this line is ignored.", "Write NAME=value.")
        for line in parse_stream(io.StringIO(text))
        if line.error or (line.key and line.value is None)
    ]
    values = dotenv_values(stream=io.StringIO(text))
    return {name: value for name, value in values.items() if value is not None}, warnings


def _unset_in_use(document: Document) -> Iterator[MidwatchError]:
    for key in document.unset:
        if not any(f"{dotted(key)}.".startswith(f"{part}.") for part in _CHECKED_ON_USE):
            yield _unset(document, key)


def _unset(document: Document, key: Key) -> MidwatchError:
    name = document.unset[key]
    fix = f"Set it in the environment or in .env beside the config, or write ${{{name}:-default}}."
    return document.problem("CONFIG_UNSET_VARIABLE", key, f"needs ${{{name}}}, which is not set.", fix)
