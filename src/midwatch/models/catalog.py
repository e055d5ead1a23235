"""What a model costs and how much it takes: from the config, else from the prices that genai-prices bundles."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, TieredPrices
from msgspec.structs import replace

from midwatch.messages import Usage
from midwatch.models.endpoint import Endpoint

# No source lists these, so the first pattern that a model's id holds decides.
_OUTPUT_CAPS = {
    r"claude-3-(haiku|sonnet|opus)|gpt-4-|gpt-4$|gpt-3": 4096,
    r"claude-3-5": 8192,
    r"amazon\.nova": 10_000,
    r"gpt-4o": 16_384,
    r"claude-opus-4-(0|1|2025)|gpt-4\.1": 32_000,
    r"claude|gpt-\d|^o\d|gemini": 64_000,
}
USUAL_OUTPUT = 16_384
UNKNOWN_OUTPUT = 4096
UNKNOWN_CONTEXT = 128_000
OLLAMA_CONTEXT = 16_384
"""Ollama sets aside memory for the whole window, so it is not the most that a model could take."""


class Listing:
    def __init__(self, endpoint: Endpoint) -> None:
        self._options = options = endpoint.options
        local = endpoint.provider == "ollama"
        self._info = None if local else _look_up(endpoint)
        self.priced = bool(local or options.price or self._info)
        listed = self._info and self._info.context_window
        self.context = options.context_window or listed or (OLLAMA_CONTEXT if local else UNKNOWN_CONTEXT)

        cap = next((cap for pattern, cap in _OUTPUT_CAPS.items() if re.search(pattern, endpoint.model)), None)
        usual = options.max_tokens or min(USUAL_OUTPUT if cap else UNKNOWN_OUTPUT, self.context // 4)
        self._cap = min(cap or max(usual, USUAL_OUTPUT), self.context // 2)
        self._usual = min(usual, self._cap)
        self.window = self.context - self._usual

    def max_tokens(self, room: int) -> int:
        return min(self._usual * room, self._cap)

    def priced_usage(self, usage: Usage, for_an_hour: bool = False) -> Usage:
        """`usage` with its cost. `genai_prices.calc_price` gives the same, for much more CPU."""
        rates = self._rates(usage.tokens - usage.output_tokens, for_an_hour)
        input, output, read, write = rates[0] or 0, rates[1] or 0, rates[2], rates[3]
        cost = (
            usage.input_tokens * input
            + usage.output_tokens * output
            + usage.cache_read_tokens * (input if read is None else read)
            + usage.cache_write_tokens * (input if write is None else write)
        )
        return replace(usage, cost=cost / 1e6)

    def _rates(self, prompt_tokens: int, for_an_hour: bool) -> list[float | None]:
        if price := self._options.price:
            return [price.input, price.output, price.cache_read, price.cache_write]
        prices = vars(self._info.get_prices(datetime.now(UTC))) if self._info else {}
        hour = for_an_hour and prices.get("cache_write_1h_mtok")
        rates = []
        for unit in ("input", "output", "cache_read", "cache_write_1h" if hour else "cache_write"):
            rate = prices.get(f"{unit}_mtok")
            if isinstance(rate, TieredPrices):
                rate = [rate.base, *(tier.price for tier in rate.tiers if prompt_tokens > tier.start)][-1]
            rates.append(None if rate is None else float(rate))
        return rates


def _look_up(endpoint: Endpoint) -> ModelInfo | None:
    """A server that is not listed is taken for a gateway, which passes on the provider's own prices."""
    if endpoint.base_url:
        with suppress(LookupError):
            return get_snapshot().find_provider_model(endpoint.model, None, None, endpoint.base_url)[1]
    with suppress(LookupError):
        provider = "aws" if endpoint.provider == "bedrock" else endpoint.provider
        return get_snapshot().find_provider_model(endpoint.model, None, provider, None)[1]
    return None
