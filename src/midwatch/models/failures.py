"""Turns each provider's way of failing into the same few errors, each with its fix."""

import re
from collections.abc import Mapping
from typing import Any

from midwatch.errors import MidwatchError
from midwatch.models.base import CONTEXT_OVERFLOW, STALE_THINKING, ModelError
from midwatch.models.endpoint import Endpoint
from midwatch.plumbing.times import retry_after

OUT_OF_CREDIT = "MODEL_OUT_OF_CREDIT"

MOST_QUOTED = 400

_TOO_LONG = re.compile(
    r"(prompt|input) is too long|context[ _](length|window|size|limit)|too many (input|total text) (tokens|bytes)"
    r"|maximum (prompt length|number of tokens allowed)|request too large|reduce the length",
    re.IGNORECASE,
)
_STALE = re.compile(
    r"signature\W+in\W+thinking|thinking\W+blocks? .*cannot be modified|encrypted[ _]content"
    r"|(invalid|corrupted) thought[ _]signature|item .* of type .reasoning.",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|billing_error|usage limits", re.IGNORECASE)
_NO_SUCH_MODEL = re.compile(r"model_not_found|model identifier is invalid|not a valid model", re.IGNORECASE)
_NO_TOOLS = re.compile(r"(not|n't) support tool|enable-auto-tool-choice", re.IGNORECASE)

# An error inside a stream comes after the status 200, and so has only its kind to go by.
_STATUS_OF_KIND = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
    "validationException": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "throttlingException": 429,
}


def refused(endpoint: Endpoint, status: int, body: Any, headers: Mapping[str, str] | None = None) -> ModelError:
    """The server answered with an error. `body` is its JSON in any provider's shape, or text."""
    kind, message = _read(body)
    if status < 400:
        status = int(kind) if kind.isdigit() else _STATUS_OF_KIND.get(kind, 500)
    said, key = f"{kind} {message}", endpoint.key

    def error(code: str, what: str, fix: str, retry: bool = False) -> ModelError:
        after = _retry_after(headers or {}) if retry else None
        when = f"Ask again in {after:.0f} seconds" if after else "Ask again shortly"
        cause = f"{endpoint} {what} ({status}): {message.rstrip('.') or 'no reason was given'}."
        return ModelError(code, cause, f"{when}, {fix}" if retry else fix, retry=retry, retry_after=after)

    if status == 402 or _NO_CREDIT.search(said):
        return error(OUT_OF_CREDIT, "is out of credit", "Add credit, or raise the account's spending limit.")
    if status == 413 or (status not in (401, 403, 429) and _TOO_LONG.search(said)):
        fix = f"Start a new conversation, or set {key}.context_window to what the model really takes."
        return error(CONTEXT_OVERFLOW, "cannot take a request this long", fix)
    if status in (401, 403):
        return error("MODEL_AUTH", "refused the credentials", credentials_fix(endpoint))
    if status == 404 or _NO_SUCH_MODEL.search(said):
        return error("MODEL_NOT_FOUND", "was not found", _model_fix(endpoint))
    spare = "set llm.fallback" if key == "llm" and not endpoint.fallback else "check the provider's status"
    if status == 429:
        return error("MODEL_RATE_LIMITED", "is rate limited", f"raise the quota, or {spare}.", True)
    if status >= 500 or status in (408, 409, 424):
        return error("MODEL_OVERLOADED", "is overloaded or failing", f"or {spare}.", True)
    if _STALE.search(said):
        return error(STALE_THINKING, "rejected its earlier thinking", "Start a new conversation.")
    if _NO_TOOLS.search(said):
        return error("MODEL_NO_TOOLS", "cannot call tools", f"Set {key}.model to a model that can.")
    return error("MODEL_REJECTED", "rejected the request", f"Check {key}.model and {key}.max_tokens against that.")


def unreachable(endpoint: Endpoint, error: BaseException) -> ModelError:
    """No answer came, or it stopped coming."""
    reason = str(error.__cause__ or error).rstrip(".") or type(error).__name__
    start = "Start Ollama with `ollama serve`, and check" if endpoint.provider == "ollama" else "Check"
    fix = f"{start} the network, any proxy and {endpoint.key}.base_url. A slow model needs a longer llm.timeout."
    return ModelError("MODEL_UNREACHABLE", f"{endpoint} cannot be reached: {reason}.", fix, retry=True)


def broken_stream(endpoint: Endpoint, how: str = "ended before the answer did") -> ModelError:
    fix = f"Ask again. If it goes on, check that {endpoint.key}.base_url is this API and that no proxy cuts it."
    return ModelError("MODEL_STREAM_BROKEN", f"The stream from {endpoint} {how}.", fix, retry=True)


def is_outage(error: MidwatchError) -> bool:
    """Whether a fallback takes over. A wrong key or model name is for a person to mend."""
    return isinstance(error, ModelError) and (error.retry or error.code == OUT_OF_CREDIT)


def credentials_fix(endpoint: Endpoint) -> str:
    block = f"{endpoint.key}.{endpoint.provider}"
    if endpoint.provider == "bedrock":
        return (
            f"Check the keys or profile under {block}, or AWS's default credentials. "
            "They need bedrock:InvokeModelWithResponseStream on this model."
        )
    return f"Check {block}.api_key or {endpoint.provider.upper()}_API_KEY, and that the key may use this model."


def _model_fix(endpoint: Endpoint) -> str:
    if endpoint.provider == "ollama":
        return f"Run `ollama pull {endpoint.model}`, or correct {endpoint.key}.model."
    if endpoint.provider == "bedrock":
        return f"Set {endpoint.key}.model to an id from `aws bedrock list-inference-profiles` in this region."
    ending = "ends" if endpoint.provider == "openai" else "does not end"
    where = f", and {endpoint.key}.base_url, which usually {ending} in /v1" if endpoint.base_url else ""
    return f"Check {endpoint.key}.model{where}."


def _read(body: Any) -> tuple[str, str]:
    match body:
        case [inner] | {"error": dict(inner) | str(inner)}:
            return _read(inner)
        case {"message": message}:
            return str(body.get("code") or body.get("type") or ""), _read(str(message))[1]
    return "", " ".join(str(body or "")[:MOST_QUOTED].split())


def _retry_after(headers: Mapping[str, str]) -> float | None:
    if re.fullmatch(r"\d{1,9}(\.\d+)?", milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    return retry_after(headers.get("retry-after", ""))
