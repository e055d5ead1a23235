"""The `llm` block."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr

from midwatch.config.section import Section

ProviderName = Literal["anthropic", "bedrock", "openai", "ollama"]

# YAML reads a bare `off` as false, and a variable holds such a word as text.
_SWITCHES = dict.fromkeys(("false", "0", "no", "off"), "off") | dict.fromkeys(("true", "1", "yes", "on"), "auto")
Cache = Annotated[
    Literal["auto", "5m", "1h", "off"], BeforeValidator(lambda it: _SWITCHES.get(str(it).lower(), it))
]
Temperature = Annotated[NonNegativeFloat | None, BeforeValidator(lambda value: None if value == "" else value)]


class Price(Section):
    """US dollars for a million tokens. Cached tokens cost as much as other input unless given."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class Options(Section):
    """The keys that may stand under `llm` or, winning over those, in a provider's block."""

    model: str | None = None
    base_url: str | None = None
    max_tokens: PositiveInt | None = None
    temperature: Temperature = None
    context_window: PositiveInt | None = None
    price: Price | None = None
    cache: Cache = "auto"
    retries: NonNegativeInt = 4
    timeout: PositiveFloat = 300


class KeyedOptions(Options):
    api_key: SecretStr | None = None


class OpenaiOptions(KeyedOptions):
    api: Literal["responses", "chat_completions"] | None = None


class BedrockOptions(Options):
    region: str | None = None
    profile: str | None = None
    access_key_id: SecretStr | None = None
    secret_access_key: SecretStr | None = None
    session_token: SecretStr | None = None


class AllOptions(OpenaiOptions, BedrockOptions):
    """The keys of one model, merged from wherever they stood."""


class ModelBlock(KeyedOptions):
    provider: ProviderName | None = None
    anthropic: KeyedOptions = KeyedOptions.model_construct()
    bedrock: BedrockOptions = BedrockOptions.model_construct()
    openai: OpenaiOptions = OpenaiOptions.model_construct()
    ollama: KeyedOptions = KeyedOptions.model_construct()


class Llm(ModelBlock):
    fallback: Annotated[
        ModelBlock | None,
        BeforeValidator(lambda value: ({"model": value} if value else None) if isinstance(value, str) else value),
    ] = None
