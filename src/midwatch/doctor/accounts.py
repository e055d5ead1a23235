"""The checks of `auth`: the service's token, or where people sign in."""

import time
from base64 import urlsafe_b64decode
from collections.abc import AsyncIterator

import msgspec

from midwatch.config import Config
from midwatch.doctor.check import Check
from midwatch.doctor.serving import fetch
from midwatch.plumbing.times import DAY
from midwatch.records import when

SOON_SECONDS = 7 * DAY


class _Claims(msgspec.Struct):
    exp: float


async def examine(config: Config) -> AsyncIterator[Check]:
    config.require("auth")
    auth = config.settings.auth
    if auth.token and (ends := _expiry(auth.token.get_secret_value())) and ends < time.time() + SOON_SECONDS:
        over = ends < time.time()
        cause = f"auth.token {'expired' if over else 'expires'} at {when(ends)}."
        fix = "Set a token that lasts, or use auth.mode: per-user, which renews them."
        yield Check("accounts", "problem" if over else "warning", cause, fix, "AUTH_TOKEN_EXPIRING")
    url = auth.oauth.token_url if auth.oauth else auth.login.url if auth.login else None
    if auth.mode == "per-user" and url:
        if isinstance(why := await fetch(url), str):
            cause = f"The sign-in backend cannot be reached: {why}."
            yield Check("accounts", "problem", cause, "Check auth.login or auth.oauth.", "AUTH_UNAVAILABLE")
        else:
            yield Check("accounts", "ok", "the sign-in backend answers")


def _expiry(token: str) -> float | None:
    """Of a JWT. Any other token does not tell."""
    try:
        ends = msgspec.json.decode(urlsafe_b64decode(token.split(".")[1] + "=="), type=_Claims).exp
    except (IndexError, ValueError, msgspec.DecodeError):
        return None
    return max(ends, 1)
