"""`alerts.routes` and `alerts.sources`, compiled."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from midwatch.alerts.reading import Mapper
from midwatch.config import Config
from midwatch.config.alerts import Route, Source
from midwatch.config.document import Key
from midwatch.errors import ConfigError, MidwatchError, suggest
from midwatch.plumbing.conditions import Condition, Unknown
from midwatch.store.alerts import Alert

_OF_ALERT = ("labels", "annotations")


def facts(alert: Alert) -> dict[str, Any]:
    return dict(zip(_OF_ALERT, (alert.labels, alert.annotations), strict=True))


@dataclass(frozen=True)
class Way:
    """One route."""

    number: int
    route: Route
    when: Condition | None
    computed: tuple[Mapping[str, Condition], ...]
    """For each entry of its `evidence`."""

    def takes(self, alert: Alert) -> bool:
        """As in Alertmanager, a label that is not there is empty. `*` alone asks for one that is."""
        for name, patterns in self.route.match.items():
            value = alert.labels.get(name)
            if not any(fnmatchcase(value, it) if value else not it for it in patterns):
                return False
        try:
            return not self.when or self.when.holds(facts(alert))
        except Unknown:
            return False


class Routes:
    """Raises a `ConfigError` for what is not CEL, and for an agent that there is not."""

    def __init__(self, config: Config) -> None:
        self._config, self._problems = config, list[MidwatchError]()
        settings = config.settings.alerts
        self.ways = [self._way(number, route) for number, route in enumerate(settings.routes or [Route()])]
        self._mappers = {name: self._mapper(name, source) for name, source in settings.sources.items()}
        if self._problems:
            raise ConfigError(self._problems)

    def pick(self, alert: Alert, agent: str | None = None) -> Way | None:
        """The first that takes it. With `agent`, none of another agent's."""
        own = (way for way in self.ways if not agent or way.route.agent in (None, agent))
        return next((way for way in own if way.takes(alert)), None)

    def mapper(self, name: str) -> Mapper:
        if name not in self._mappers:
            fix = suggest(name[:80], self._mappers, "Add it under alerts.sources.")
            raise MidwatchError("ALERT_SOURCE_UNKNOWN", f'There is no source "{name[:80]}".', fix)
        return self._mappers[name]

    def _way(self, number: int, route: Route) -> Way:
        key, known = ("alerts", "routes", number), self._config.agent_names
        if route.agent and route.agent not in known:
            fix = suggest(route.agent, known, f"The agents are {', '.join(known)}.")
            self._refuse((*key, "agent"), "names no agent.", fix)
        computed = (
            self._compiled((*key, "evidence", at, "computed"), each.computed, _OF_ALERT)
            for at, each in enumerate(route.evidence)
        )
        return Way(number, route, self._compiled(key, {"when": route.when}, _OF_ALERT).get("when"), tuple(computed))

    def _mapper(self, name: str, source: Source) -> Mapper:
        key, names = ("alerts", "sources", name), ("body", "item")
        return Mapper(
            name,
            self._compiled((*key, "labels"), source.labels, names),
            self._compiled((*key, "annotations"), source.annotations, names),
            self._compiled(key, {"each": source.each}, ("body",))
            | self._compiled(key, {"id": source.id, "resolved": source.resolved, "url": source.url}, names),
        )

    def _compiled(self, key: Key, texts: Mapping[str, str | None], names: tuple[str, ...]) -> dict[str, Condition]:
        compiled = {}
        for name, text in texts.items():
            try:
                compiled.update({} if text is None else {name: Condition(text, names)})
            except ValueError as error:
                self._refuse((*key, name), f"{error}.", """Correct it. Fixed text takes two quotes: '"text"'.""")
        return compiled

    def _refuse(self, key: Key, cause: str, fix: str) -> None:
        self._problems.append(self._config.document.problem("CONFIG_BAD_VALUE", key, cause, fix))
