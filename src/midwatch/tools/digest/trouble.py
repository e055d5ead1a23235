"""How much a line sounds like something gone wrong."""

import re
from collections.abc import Iterator

import re2

NONE, WARNING, ERROR, FATAL = range(4)

_SIGNS = {
    WARNING: rb"(?i)\b(?:warn(?:ing)?|timeout|unhealthy|unavailable|invalid|cannot|unable|not ?ready|not found)\b",
    ERROR: (
        rb"(?i:\b(?:error|fail(?:ed|ure|s)?|refused|denied|forbidden|timed out|deadline exceeded|evicted|killed"
        rb"|corrupt(?:ed)?|deadlock)\b|exception\b|traceback|no space left)|Error\b|\bERR\b|BackOff\b|^E\d{4} "
        rb'|(?:HTTP/[\d.]+"? |(?i:status|code)"?[=: ]+"?|\b(?:GET|POST|PUT|PATCH|DELETE) [^ ]+ )50[0-4]\b'
    ),
    FATAL: rb"(?i)\b(?:fatal|panic|crit(?:ical)?|emerg|segfault|sigsegv)\b|oom.?kill|out ?of ?memory|crashloop",
}
_PATTERNS = {level: re2.compile(sign) for level, sign in _SIGNS.items()}
_ANY = re2.compile(b"(?m)" + b"|".join(b"(?:%b)" % sign for sign in _SIGNS.values()))
_ALL = re2.Set.SearchSet()
for _sign in _SIGNS.values():
    _ALL.Add(_sign)
_ALL.Compile()

_DENIALS = re.compile(
    rb'(?i)\b(?:error|failed|failure)"?[=:] ?(?:0\b|null|nil|none|false|"")|\b(?:0|no) (?:error|fail)'
)

# Folding ignores digits, but these three must keep a line apart from those that say 200.
SERVER_ERROR = re.compile(rb'50(?<=[ =:"]50)[0-4](?![\w.:])')


def severity(line: bytes) -> int:
    found = _ALL.Match(line)
    if found and WARNING + max(found) == ERROR:
        found = _ALL.Match(_DENIALS.sub(b"", line))
    return WARNING + int(max(found)) if found else NONE


def lines_in(data: bytes) -> Iterator[int]:
    """The index of each line that may have a severity. Each line ends with its newline."""
    index = at = 0
    while match := _ANY.search(data, at):
        end = data.index(b"\n", match.start()) + 1
        index, at = index + data.count(b"\n", at, end), end
        yield index - 1


def position(line: bytes, level: int) -> int:
    """Where the line says what gave it this severity."""
    match = _PATTERNS[level].search(line) if level else None
    return int(match.start()) if match else 0
