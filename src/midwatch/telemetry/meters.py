"""The metrics that spans add up to. No label holds a conversation, a person or anything that was said."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, get_args

from opentelemetry.metrics import CallbackOptions, Histogram, Meter, Observation

from midwatch.records import ReplyStatus
from midwatch.telemetry import spans as s
from midwatch.telemetry.gauges import GAUGES, Reading, Watched
from midwatch.telemetry.spans import Span

_SECONDS = [0.01 * 2**power for power in range(14)]
_LONG_SECONDS = [0.1 * 2**power for power in range(14)]
_WAITS = [10, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600, 86_400]
_TOKENS = [4**power for power in range(14)]


class Meters:
    def __init__(self, meter: Meter, watched: Sequence[Watched]) -> None:
        def histogram(name: str, unit: str, description: str, buckets: Sequence[float]) -> Histogram:
            return meter.create_histogram(name, unit, description, explicit_bucket_boundaries_advisory=buckets)

        self._turn = histogram(
            "gen_ai.invoke_agent.duration", "s", "A turn, without its waits for people.", _LONG_SECONDS
        )
        self._request = histogram(
            "gen_ai.client.operation.duration", "s", "A request to a model, with its retries.", _SECONDS
        )
        self._tokens = histogram("gen_ai.client.token.usage", "{token}", "The tokens of a request.", _TOKENS)
        self._call = histogram("gen_ai.execute_tool.duration", "s", "A call that started.", _SECONDS)
        self._wait = histogram("midwatch.wait.duration", "s", "A wait for a person, once it has closed.", _WAITS)
        self._turns = meter.create_counter("midwatch.turns", "{turn}", "Turns, by how they ended.")
        self._calls = meter.create_counter("midwatch.calls", "{call}", "Calls, by how they ended.")
        self._cost = meter.create_counter("midwatch.cost", "{USD}", "US dollars that turns spent on models.")
        self._cached = meter.create_counter("midwatch.cached_tokens", "{token}", "Input read from the cache.")
        self._watched, self._readings, self._begun = watched, list[Reading](), set[str]()
        for name, (unit, description) in GAUGES.items():
            meter.create_observable_gauge(name, [partial(self._observe, name)], unit, description)

    def begin(self, agent: str) -> None:
        """Prometheus sees no increase in the first value of a series, so the first error would raise no alert."""
        self._begun.add(agent)
        for status in get_args(ReplyStatus):
            self._turns.add(0, {s.AGENT: agent, s.TURN_STATUS: status})

    def record(self, span: Span) -> None:
        def labels(*names: str) -> dict[str, Any]:
            return {name: span.attributes[name] for name in (s.AGENT, *names) if name in span.attributes}

        match span.operation:
            case "invoke_agent" if s.TURN_STATUS in span.attributes:
                if span.attributes[s.AGENT] not in self._begun:
                    self.begin(span.attributes[s.AGENT])
                self._turn.record(span.seconds, labels(s.ERROR))
                self._turns.add(1, labels(s.TURN_STATUS))
            case "chat":
                self._request.record(span.seconds, labels(s.OPERATION, s.PROVIDER, s.MODEL, s.ERROR))
                if usage := span.usage:
                    model = labels(s.OPERATION, s.PROVIDER, s.MODEL)
                    self._tokens.record(s.sent(usage), {**model, "gen_ai.token.type": "input"})
                    self._tokens.record(usage.output_tokens, {**model, "gen_ai.token.type": "output"})
                    self._cached.add(usage.cache_read_tokens, model)
                    self._cost.add(usage.cost, model)
            case "execute_tool":
                self._calls.add(1, labels(s.TOOL, s.CALL_STATUS))
                if span.ran:
                    self._call.record(span.seconds, labels(s.TOOL, s.ERROR))
            case "wait":
                self._wait.record(span.seconds, labels(s.WAIT_KIND, s.DECISION))

    def _observe(self, name: str, _: CallbackOptions) -> Iterator[Observation]:
        if name == next(iter(GAUGES)):  # they are collected in order, so the store is read once for all
            self._readings = [reading for each in list(self._watched) for reading in each.read()]
        return (Observation(value, labels) for gauge, value, labels in self._readings if gauge == name)
