"""What an attempt came to: its data, or a failure with cause and fix."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from midwatch.errors import MidwatchError, Unavailable
from midwatch.plumbing.bounds import MOST_LEVELS, excess
from midwatch.plumbing.times import retry_after
from midwatch.showing import clip
from midwatch.tools.http.definition import Definition
from midwatch.tools.http.values import text_of
from midwatch.tools.http.wire import Attempt

MOST_ERROR_CHARS = 1500


def data_of(attempt: Attempt, tool: Definition) -> Any:
    assert attempt.response
    if attempt.too_long:
        cause = f"The answer of {tool.host} is over {tool.declared.request.max_response_bytes:,} bytes."
        raise MidwatchError("TOOL_OUTPUT_LIMIT", cause, "Ask for less, or raise request.max_response_bytes.")
    kind = attempt.response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not attempt.body or attempt.status in (204, 205):
        return None
    if not kind.endswith(("/json", "+json")):
        binary = b"\0" in attempt.body[:1024] and not attempt.response.charset_encoding
        text = attempt.body.decode(attempt.response.encoding or "utf-8", errors="replace")
        return f"({len(attempt.body):,} bytes of {kind or 'binary data'})" if binary else text
    with suppress(ValueError, msgspec.DecodeError, RecursionError):
        if not excess(data := _decoded(attempt.body), math.inf):
            return data
    cause = f"The answer of {tool.host} is called {kind}, and is not valid JSON of up to {MOST_LEVELS} levels."
    raise MidwatchError("TOOL_RESPONSE_MALFORMED", cause, "Check the API, and any proxy before it.")


def _decoded(body: bytearray) -> Any:
    try:
        return msgspec.json.decode(body)
    except (ValueError, msgspec.DecodeError):  # a byte order mark, or half an emoji from an API that cuts text
        return msgspec.json.decode(json.dumps(json.loads(body), ensure_ascii=False).encode(errors="replace"))


def failure_of(attempt: Attempt, tool: Definition, hide: Callable[[Any], Any]) -> MidwatchError | None:
    """`Unavailable` if another attempt might succeed."""
    status = attempt.status
    if not attempt.response or (attempt.error and status < 300):
        return _unanswered(attempt, tool)
    if status < 300:
        return None
    answered = f"{tool.host} answered {status}"
    if status < 400:
        goal = hide(attempt.response.headers.get("location", "nowhere").partition("?")[0])
        done = "" if tool.declared.read_only or status not in (302, 303) else " The call may have taken effect."
        fix = "Redirects are never followed, lest credentials go along. Put the final address in request.url."
        return MidwatchError("TOOL_REDIRECT_BLOCKED", f"{answered}, a redirect to {clip(goal, 200)}.{done}", fix)
    cause = f"{answered}: {said}" if (said := _said(attempt, tool, hide)) else f"{answered}."
    if status in (401, 403):
        return MidwatchError("AUTH_REJECTED", cause, _about_credentials(tool))
    seconds = retry_after(attempt.response.headers.get("retry-after", "")) or 0
    if status == 429:
        fix = f"Try again in {seconds:.0f} seconds." if seconds else "Try again later."
        return Unavailable("TOOL_RATE_LIMITED", cause, fix, seconds)
    if status >= 500:
        fix = "Check that API's health" + ("." if tool.declared.read_only else ", and what the call left behind.")
        return Unavailable("TOOL_SERVER_ERROR", cause, fix, seconds)
    return MidwatchError("TOOL_CLIENT_ERROR", cause, "Check the input, and the tool's URL and map.")


def _unanswered(attempt: Attempt, tool: Definition) -> MidwatchError:
    if isinstance(attempt.error, TimeoutError):
        what = "gave no whole answer" if attempt.sent else "could not be reached"
        cause = f"{tool.host} {what} within {tool.declared.request.timeout_ms / 1000:g} seconds."
        return Unavailable("TOOL_TIMEOUT", cause, "Check that API's health, or raise request.timeout_ms.")
    why = clip(str(attempt.error).rstrip(".") or type(attempt.error).__name__, 200)
    if attempt.untrusted:
        fix = "For a private authority, name its certificate in request.tls.ca_file."
        return MidwatchError("TOOL_NETWORK_ERROR", f"The certificate of {tool.host} is not trusted: {why}.", fix)
    cause = f"The connection to {tool.host} broke" if attempt.sent else f"{tool.host} could not be reached"
    return Unavailable("TOOL_NETWORK_ERROR", f"{cause}: {why}.", "Check request.url, and that the API is up.")


def _said(attempt: Attempt, tool: Definition, hide: Callable[[Any], Any]) -> str:
    if attempt.too_long or attempt.error:  # private fields cannot be told in a part of it
        return ""
    try:
        said = hide(data_of(attempt, tool))
    except MidwatchError:
        return ""
    return "" if said is None else clip(" ".join(text_of(said).split()), MOST_ERROR_CHARS)


def _about_credentials(tool: Definition) -> str:
    auth = tool.declared.request.auth
    if auth.type == "none":
        return "The tool sends no credentials. Set request.auth."
    whose = f"the value of {auth.env}" if auth.env else "the token of the asker or the service"
    return f"Check that {whose} is valid, has not expired, and has the right to do this."
