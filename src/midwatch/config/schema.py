"""The keys of `config.yaml`, with their defaults."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from midwatch.config.adapter import Adapter, Respond
from midwatch.config.alerts import Alerts
from midwatch.config.auth import Auth
from midwatch.config.llm import Llm
from midwatch.config.mcp import McpServer, Override
from midwatch.config.rules import Rule
from midwatch.config.search import Routing, Search
from midwatch.config.section import Address, Ids, Names, Section
from midwatch.config.storage import MemorySettings, Retention
from midwatch.config.telemetry import Telemetry
from midwatch.config.ui import Ui
from midwatch.config.unattended import Heartbeat, Onboarding
from midwatch.errors import MidwatchError
from midwatch.records import LEVELS, Level

Block = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]
_EmptyIsUnset = BeforeValidator(lambda value: value or None)


class Bot(Section):
    name: str = "midwatch"
    system_prompt: str = "You are an operations assistant for an on-call team. Be brief and exact."


class Skills(Section):
    paths: Names = ["./skills"]
    allowed: Names | None = None
    disabled: Names = []
    enabled: dict[str, bool] = {}
    """Does what `disabled` does, in a form that a variable can switch."""
    config: dict[str, Block] = {}

    def has(self, name: str) -> bool:
        if not self.enabled.get(name, True):
            return False
        # Without `results`, a digest would point at tools that are not there.
        return name not in self.disabled and (self.allowed is None or name in self.allowed or name == "results")


class ToolSettings(Section):
    read_only: bool | None = None
    timeout: PositiveFloat | None = None
    hints: Names | None = None
    keywords: dict[str, PositiveFloat] | None = None


class Tools(Section):
    config: dict[str, ToolSettings] = {}
    limit: PositiveInt = 40


class Human(Section):
    timeout_seconds: PositiveFloat = 1800
    overrides: dict[str, Override] = {}
    approvers: Ids = []
    channel: Address | None = None
    rules: list[Rule] = []

    def override(self, names: Iterable[str]) -> tuple[str, Level] | None:
        """The strictest entry of `overrides` for a tool that has these names."""
        found = ((name, self.overrides[name]) for name in names if name in self.overrides)
        return max(found, key=lambda entry: LEVELS.index(entry[1]), default=None)


class Limits(Section):
    steps: PositiveInt = 30
    turn_seconds: PositiveFloat = 900
    turn_usd: PositiveFloat = 5
    day_usd: PositiveFloat = 100
    tool_seconds: PositiveFloat = 60
    turns_at_once: PositiveInt = 1000
    queued: PositiveInt = 5000
    queued_per_conversation: PositiveInt = 100


class Folder(Section):
    path: str | None = None


class Learning(Section):
    enabled: bool = True
    reflection: bool = True
    project: Annotated[str, Field(min_length=1, max_length=200)] = "midwatch"
    env: Annotated[str, Field(min_length=1, max_length=200)] = "prod"
    holdout: Annotated[float, Field(ge=0, le=0.5)] = 0
    approval_auto_promote: NonNegativeInt | None = None
    memory: MemorySettings = MemorySettings.model_construct()
    memory_dir: str | None = None

    def require_enabled(self) -> None:
        if not self.enabled:
            raise MidwatchError("LEARNING_OFF", "Learning is switched off.", "Set learning.enabled to true.")


class StateSettings(Section):
    backend: Literal["filesystem", "memory"] = "filesystem"
    filesystem: Folder = Folder.model_construct()


class StoreSettings(Section):
    url: str | None = Field(default=None, repr=False)
    secret_key: Annotated[Annotated[str, Field(min_length=16)] | None, _EmptyIsUnset] = Field(
        default=None, repr=False
    )
    retention: Retention = Retention.model_construct()
    takeover_seconds: Annotated[float, Field(ge=2, le=3600)] = 15


class Sessions(Section):
    max_history: NonNegativeInt = 10
    keep_history: bool = True
    idle_seconds: NonNegativeFloat = 1800
    compact_tokens: PositiveInt = 60_000


class Verifier(Section):
    model: str | None = None


class AgentKeys(Section):
    """What each agent may set for itself."""

    adapter: Adapter = Adapter.model_construct()
    llm: Llm = Llm.model_construct()
    skills: Skills = Skills.model_construct()
    tools: Tools = Tools.model_construct()
    mcp_servers: dict[str, McpServer] = {}
    http_tools: Names = []
    routing: Routing = Routing.model_construct()
    search: Search = Search.model_construct()
    auth: Auth = Auth.model_construct()
    human: Human = Human.model_construct()
    limits: Limits = Limits.model_construct()
    learning: Learning = Learning.model_construct()
    sessions: Sessions = Sessions.model_construct()
    verifier: Verifier = Verifier.model_construct()
    heartbeat: Heartbeat = Heartbeat.model_construct()
    onboarding: Onboarding = Onboarding.model_construct()


class AgentBlock(AgentKeys):
    name: str | None = None
    system_prompt: str | None = None
    respond: Respond | None = None
    memory: Folder = Folder.model_construct()


class Settings(AgentKeys):
    bot: Bot = Bot.model_construct()
    people: dict[str, Names] = {}
    state: StateSettings = StateSettings.model_construct()
    store: StoreSettings = StoreSettings.model_construct()
    ui: Ui = Ui.model_construct()
    alerts: Alerts = Alerts.model_construct()
    telemetry: Telemetry = Telemetry.model_construct()
    agents: dict[str, AgentBlock] = {}
    default_agent: str | None = None
