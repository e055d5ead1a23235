"""Which values of the config and the environment are credentials."""

import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import unquote

_SECRET_NAME = re.compile(
    r"(?i)(?:^|[_.-])(?:pass|pwd|pat|auth|salt|dsn|sig|signature)$|(?:key|token|secret|password|passwd|passphrase"
    r"|credential|authorization|cookie)s?(?:$|[_.-](?!(?:file|path|dir|name|url|header|prefix|type|ttl)$))|webhook"
)
_PLAIN_NAME = re.compile(
    r"(?i)(?:^|_)(?:region|zone|model|provider|host|url|endpoint|addr|port|namespace|id|name|path|dir|file"
    r"|env|environment|level|context|profile|cluster|channel|user|bucket|project|org|repo|tz|domain|email"
    r"|version|service|kubeconfig|mode|prompt|origin|approver)s?$"
)
_PLAIN_VALUE = re.compile(r".{,7}|[a-z]{,15}|\d{,9}|\d{1,4}(?:\.\d{1,4})+|\w+://[\w.-]+(?::\d+)?/?")
_RANDOM = re.compile(r"(?<![^\W_])(?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])[a-zA-Z0-9]{16,}|[0-9a-f]{8}-[0-9a-f-]{27}")

URL_PASSWORD = r"://[^\s:/@\"'\\]*:([^\s/@\"'\\]+)@"


def names_a_secret(name: str) -> bool:
    return name != "PWD" and bool(_SECRET_NAME.search(name))


def holds_a_secret(name: str, value: str) -> bool:
    """By its name, unless it is a count of tokens."""
    return names_a_secret(name) and not (value.isdigit() and "tokens" in name.lower())


def find_secrets(settings: Iterable[tuple[str, str]], dotenv: Mapping[str, str]) -> set[str]:
    """The values to hide: those with a secret's name, and in `.env` all but the plainly harmless."""
    found: set[str] = set()
    for name, value in (*settings, *dotenv.items()):
        found.update(_in_url(value))
        if holds_a_secret(name, value) or (name in dotenv and not _harmless(name, value)):
            found.add(re.sub(r"(?i)^bearer +", "", value.strip()))
            if "://" in value:  # a client that fails often prints the path alone
                found.update(part for part in re.split(r"[/?&=@]", value) if _RANDOM.search(part))
    return set(filter(is_distinct, found))


def is_distinct(value: str) -> bool:
    """Hiding "true" or "ollama" wherever it stands would garble results and protect nothing."""
    return len(value) >= 6 and not re.fullmatch(r"[a-z]{,7}", value)


def _harmless(name: str, value: str) -> bool:
    if _PLAIN_VALUE.fullmatch(value):
        return True
    return bool(_PLAIN_NAME.search(name)) and not _RANDOM.search(value)


def _in_url(value: str) -> Iterator[str]:
    named = [text for name, text in re.findall(r"[?&;]([\w.-]+)=([^&;#\s]+)", value) if names_a_secret(name)]
    for secret in (*re.findall(URL_PASSWORD, value), *named):
        yield from (secret, unquote(secret))
