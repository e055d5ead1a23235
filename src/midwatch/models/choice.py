"""Which model a config and its environment ask for."""

import logging
from typing import Any, get_args
from urllib.parse import urlsplit

from msgspec.structs import replace

from midwatch.collector import import_for_good
from midwatch.config import Config
from midwatch.config.llm import AllOptions, KeyedOptions, ModelBlock, Options, ProviderName
from midwatch.errors import MidwatchError, suggest
from midwatch.models.base import Model
from midwatch.models.endpoint import Endpoint
from midwatch.models.retries import Persistent

logger = logging.getLogger(__name__)

PROVIDERS: tuple[ProviderName, ...] = get_args(ProviderName)

DEFAULT_MODELS = {
    "anthropic": "claude-sonnet-4-6",
    "bedrock": "global.anthropic.claude-sonnet-4-6",
    "openai": "gpt-6.1-terra",
}

_URL_VARIABLES = {"anthropic": "ANTHROPIC_BASE_URL", "openai": "OPENAI_BASE_URL", "ollama": "OLLAMA_HOST"}

# Each is imported only when it is chosen, since an SDK takes up to a second.
_CLASSES = {
    "anthropic": "Anthropic",
    "bedrock": "Bedrock",
    "chat_completions": "ChatCompletions",
    "ollama": "Ollama",
    "responses": "Responses",
}

_OF_ONE_MODEL = ("model", "context_window", "price")
"""What another model on the same server does not inherit."""


def build_model(config: Config, name: str | None = None) -> Model:
    """The configured model, with its retries and fallback. `name` replaces the model's id.

    This imports an SDK, so call it in a thread. It contacts no model.
    """
    first = describe_model(config, name)
    return Persistent(*((bare_model(each), each.options.retries) for each in (first, first.fallback) if each))


def bare_model(endpoint: Endpoint) -> Model:
    """One model, which sends each request once and has no fallback. This imports an SDK too."""
    model: Model = getattr(import_for_good(f"midwatch.models.{endpoint.api}"), _CLASSES[endpoint.api])(endpoint)
    return model


def describe_model(config: Config, name: str | None = None) -> Endpoint:
    """What `build_model` would build, or the error that it would raise. Imports no SDK."""
    llm = config.settings.llm
    provider = _provider(config)
    options = _merged(config, llm, provider, "llm")
    if not llm.provider and config.env.get("LLM_MODEL"):
        options.setdefault("model", config.env["LLM_MODEL"])
    if provider == "bedrock" and name and name.startswith("claude-"):  # mithai's configs have this, to no effect
        logger.warning("%s is not a Bedrock id, so llm.model is used instead. Name it as Bedrock does.", name)
    elif name and name != options.get("model"):
        options = {**_without(options, *_OF_ONE_MODEL), "model": name}
    first = _endpoint(config, provider, options, "llm")
    if ("llm", "fallback") in config.document.unset:
        config.require("llm", "fallback")
    return replace(first, fallback=_fallback(config, llm.fallback, provider, options)) if llm.fallback else first


def _provider(config: Config) -> ProviderName:
    llm, env = config.settings.llm, config.env
    config.require("llm", "provider")
    if llm.provider:
        return llm.provider
    if named := env.get("LLM_PROVIDER"):
        if known := next((each for each in PROVIDERS if each == named.lower()), None):
            return known
        fix = suggest(named, PROVIDERS, f"Use one of {', '.join(PROVIDERS)}; openai serves any compatible server.")
        raise MidwatchError("MODEL_UNKNOWN_PROVIDER", f'LLM_PROVIDER is "{named}", which is no provider.', fix)
    keyed = [each for each in ("anthropic", "openai") if env.get(f"{each.upper()}_API_KEY")]
    if implied := [*_with_blocks(llm), *(each for each in PROVIDERS if each in keyed)]:
        return implied[0]
    raise MidwatchError(
        "NO_MODEL",
        "No model is set up.",
        "Set ANTHROPIC_API_KEY or OPENAI_API_KEY. For a local model, install Ollama, pull a model that can call "
        "tools, and set LLM_PROVIDER=ollama and LLM_MODEL to its name. Or run `midwatch init` to set llm.provider.",
    )


def _with_blocks(block: ModelBlock) -> list[ProviderName]:
    return [each for each in PROVIDERS if each in block.model_fields_set]


def _fallback(config: Config, block: ModelBlock, main: ProviderName, inherited: dict[str, Any]) -> Endpoint:
    config.require("llm", "fallback", "provider")
    provider = block.provider or next(iter(_with_blocks(block)), main)
    own = _merged(config, block, provider, "llm", "fallback")
    if "base_url" in own and provider != "bedrock":  # a key meant for one server must not go to another
        inherited = {"api_key": None}
    elif provider == main:
        inherited = _without(inherited, *_OF_ONE_MODEL)
    else:
        config.require("llm", provider)
        inherited = _given(getattr(config.settings.llm, provider))
    return _endpoint(config, provider, {**inherited, **own}, "llm.fallback")


def _merged(config: Config, block: ModelBlock, provider: ProviderName, *key: str) -> dict[str, Any]:
    config.require(*key, provider)
    specific = _given(getattr(block, provider))
    for name in _without(KeyedOptions.model_fields, *specific):
        config.require(*key, name)
    return {**_given(block), **specific}


def _given(options: Options) -> dict[str, Any]:
    """An empty value, as `${VAR:-}` leaves it, counts as not given."""
    names = options.model_fields_set & AllOptions.model_fields.keys() & type(options).model_fields.keys()
    return {name: value for name in names if (value := getattr(options, name)) or value == 0}


def _without(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in names}


def _endpoint(config: Config, provider: ProviderName, given: dict[str, Any], key: str) -> Endpoint:
    env, variable = config.env, f"{provider.upper()}_API_KEY"
    region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION")
    options = AllOptions.model_validate({"api_key": env.get(variable) or None, "region": region, **given})
    model = options.model or DEFAULT_MODELS.get(provider)
    if not model:
        fix = f"Set {key}.model, or LLM_MODEL beside LLM_PROVIDER, to a name from `ollama list`."
        raise MidwatchError("NO_MODEL", "Ollama has no default model.", fix)
    endpoint = Endpoint(provider, model, _base_url(config, provider, options.base_url, key), options, key)
    if provider in ("anthropic", "openai") and not endpoint.base_url and not options.api_key:
        fix = f"Set {variable} in the environment or in .env, or set {key}.{provider}.api_key."
        raise MidwatchError("MODEL_NO_KEY", f"{endpoint.name} needs an API key.", fix)
    if bool(options.access_key_id) != bool(options.secret_access_key):
        cause = f"{key}.bedrock has only one of access_key_id and secret_access_key."
        raise MidwatchError("MODEL_NO_KEY", cause, "Set both, or neither to use AWS's default credentials.")
    return endpoint


def _base_url(config: Config, provider: ProviderName, given: str | None, key: str) -> str | None:
    variable = _URL_VARIABLES.get(provider, "")
    url = (given or config.env.get(variable) or "").strip().rstrip("/")
    if provider == "ollama" and "://" not in url:  # Ollama's own forms: a host, a port, or both
        host, _, port = url.rpartition(":") if url.rpartition(":")[2].isdigit() and ":" in url else (url, "", "")
        url = f"http://{host or '127.0.0.1'}:{port or 11434}"
    if provider == "ollama":  # where its imitation of OpenAI is, beside the API that is used here
        url = url.removesuffix("/v1")
    if url and not _is_http(url):
        cause = f"{f'{key}.base_url' if given else variable} is not an http or https URL."
        raise MidwatchError("MODEL_BAD_URL", cause, "Write it like http://localhost:8000/v1.")
    return url or None


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
