"""Takes known values, and text shaped like a credential, out of a text or a stream."""

import base64
import json
import re
import threading
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any
from urllib.parse import quote, quote_plus

import re2

from midwatch.secrets.finding import URL_PASSWORD, is_distinct

MARK = "[REDACTED]"
MOST_LEARNT = 512

_NAMED = (
    r"(?:(?i:pass(?:word|wd|phrase)|(?:api|secret|access|private|account)[_-]?key|client-key-data"
    r"|(?:access|auth|refresh|api|bot|session)[_-]?token|client[_-]?secret)|_TOKEN|_SECRET|_PASS)"
)
_NEXT = r"[^\s\"'\\,;&]"
# What starts with a sign is a placeholder, a path or the JSON around an empty value.
_VALUE = rf"[^\s\"'\\,;&$<*\[\]{{}}/(:]{_NEXT}{{5,}}"
_WITH_A_DIGIT = "|".join(rf"[\w+/=!@#%.-]{{{before},}}[0-9]{_NEXT}{{{5 - before},}}" for before in range(6))
_QUOTE = r"\\*[\"']"
_START = r"(?:\b|\\[nrt])"  # in JSON, a line starts after the letter n

# The group is the secret. A stream holds back four words, so each must start to match within four.
_SHAPES = (
    rf"{_START}((?:sk|rk)[-_](?:ant|proj|svcacct|live|test|or)[-_][\w-]{{16,}}|sk-[A-Za-z0-9]{{32,}})",
    r"((?:xox[a-z]|xapp)-[0-9][\w-]{9,})",
    rf"{_START}((?:gh[pousr]_|npm_|hf_)[A-Za-z0-9]{{24,}}|(?:github_pat_|glpat-|glsa_|hvs\.)[\w-]{{20,}})",
    rf"{_START}((?:AKIA|ASIA)[A-Z0-9]{{16}})\b",
    rf"{_START}(AIza[\w-]{{35,}})",
    r"(mw[klt]_[0-9a-f]{48}|mw[sv]_[\w-]{48,})",
    r"([0-9]{8,10}:AA[\w-]{30,})",
    rf"{_START}(eyJ[\w-]{{8,}}\.eyJ[\w-]+\.[\w-]*)",
    r"(?:hooks\.slack\.com/(?:services|triggers|workflows)|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})",
    rf"(?i:authorization)(?:{_QUOTE})?[:=] ?(?:{_QUOTE})?(?i:basic|bearer|token) ([\w.~+/=-]{{8,}})",
    rf"{_START}Bearer ([\w.~+/=-]{{20,}})",
    URL_PASSWORD,
    r"(?:[?&]|\\u0026)(?i:token|secret|sig|(?:x-amz-|x-goog-)?signature|x-amz-security-token)=([\w%.~+/=-]{12,})",
    rf"{_START}token(?:{_QUOTE})?[:=] ?(?:{_QUOTE})?([\w.+/=-]{{32,}})",
    rf"{_NAMED}(?:=| = )({_VALUE})",
    rf"{_NAMED}(?:{_QUOTE})? ?[:=] ?{_QUOTE}({_VALUE}[^\n\"'\\]*)",
    rf"{_NAMED}\" ?: ?\"({_VALUE}(?:[^\n\"\\]|\\.)*)",
    # Unquoted after a colon it could be prose ("password: incorrect"), so it takes a digit to count.
    rf"{_NAMED}: +({_WITH_A_DIGIT})",
    # A variable in a Kubernetes manifest.
    rf"{_NAMED}(?:{_QUOTE},)?(?:\s|\\n)*(?:{_QUOTE}value{_QUOTE}: ?{_QUOTE}|value: (?:{_QUOTE})?)({_VALUE})",
)

# The signs that the JSON of Go, Gson and .NET escapes by default.
_JSON_ESCAPES = [
    {ord(sign): f"\\u{ord(sign):04{case}}" for sign in signs}
    for signs, case in (("&<>", "x"), ("&<>='", "x"), ("&<>+'`", "X"))
]

_KEY_BEGINS = r"-----BEGIN [A-Z0-9]* ?PRIVATE KEY"
_KEY_EDGE = re.compile(rb"-----(?:(END)|BEGIN) ")
_LONGEST_KEY = 32 * 1024
_BASE64, _BREAK = r"(?:[A-Za-z0-9+/=]|\\/)", r"(?:\s|\\+[nr])"
# Escapes are matched only to be stepped over. With no END line in sight, only a full line counts as key.
_KEY_LINES = {
    ended: re.compile(
        rf"\\u....|\\+[^/]|({_BASE64}{{{least},}}(?:{_BREAK}+{_BASE64}{{16,}})*"
        rf"(?:{_BREAK}+{_BASE64}+(?={_BREAK}*$))?)".encode()
    )
    for ended, least in ((True, 16), (False, 44))
}


def _spellings(value: str) -> set[bytes]:
    raw = value.encode(errors="replace")
    text = raw.decode()
    in_json = {json.dumps(text, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
    in_json |= {form.replace("/", "\\/") for form in in_json} | {
        form.translate(escapes) for form in in_json for escapes in _JSON_ESCAPES
    }
    forms = {text, text.replace("\n", "\r\n"), quote(raw, safe=""), quote(raw), quote_plus(raw), *in_json}
    forms |= {json.dumps(form)[1:-1] for form in in_json}
    # Inside a longer base64 text, a value starts at any of three offsets.
    inside = {base64.b64encode(raw[skip:])[: (len(raw) - skip) // 3 * 4] for skip in range(3)}
    return {form.encode() for form in forms} | {form for form in (base64.b64encode(raw), *inside) if len(form) >= 8}


_Find = tuple[int, int, int, int]
"""The start and end of a secret, then of all the text that it took to tell. Plain, as a log may hold millions."""


class _Index:
    def __init__(self, known: Iterable[bytes]) -> None:
        self.known = sorted(known)
        self.spaced = [(form[: word.end()], form) for form in self.known if (word := re.search(rb"\S\s", form))]
        self.options = options = re2.Options()
        options.longest_match, options.encoding, options.max_mem = True, re2.Options.Encoding.LATIN1, 64 << 20
        # One pass tells which patterns occur at all. Each of those is then searched alone, so none hides another.
        self.present = re2.Set.SearchSet(options)
        for pattern in (*_SHAPES, _KEY_BEGINS):
            self.present.Add(pattern.encode())
        for form in self.known:
            self.present.Add(re2.escape(form[-24:]))  # tokens of one issuer begin alike
        self.present.Compile()


class Redactor:
    """Replaces the given values, and text shaped like a credential, in time linear in the text."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._given = {form for value in values if value.strip() for form in _spellings(value)}
        self._learnt: dict[str, set[bytes]] = {}
        self._learning = threading.Lock()
        self._index = _Index(self._given)

    @property
    def edition(self) -> object:
        """Another whenever it has more to hide, and so what it redacted before is stale."""
        return self._index

    def keep(self, values: Iterable[str]) -> None:
        """Hide these too, for good."""
        with self._learning:
            self._given |= {form for value in values for form in _spellings(value)}
            self._index = _Index(self._given.union(*self._learnt.values()))

    def learn(self, value: str) -> None:
        """Hide a token that came after the start, until `MOST_LEARNT` others have been used. Takes milliseconds."""
        if not is_distinct(value):
            return
        with self._learning:
            known = self._learnt.pop(value, None)
            self._learnt[value] = known or _spellings(value)
            if not known:
                if len(self._learnt) > MOST_LEARNT:
                    del self._learnt[next(iter(self._learnt))]
                self._index = _Index(self._given.union(*self._learnt.values()))

    def text(self, text: str) -> str:
        """Also makes the text storable: a lone surrogate becomes a question mark, a NUL its symbol."""
        data = text.encode(errors="replace")
        if finds := self._find(data, 0):
            data = _replace(data, finds, 0, len(data))
        return data.decode(errors="replace").replace("\0", "␀")

    def data(self, value: Any) -> Any:
        """Redact every string in a JSON value."""
        match value:
            case str():
                return self.text(value)
            case dict():
                return {self.data(key): self._field(key, item) for key, item in value.items()}
            case list() | tuple():
                return [self.data(item) for item in value]
        return value

    def stream(self) -> "RedactingStream":
        return RedactingStream(self)

    def _field(self, key: Any, value: Any) -> Any:
        if isinstance(value, str) and re.search(f"{_NAMED}$", str(key)) and re.match(_VALUE, value):
            return MARK
        return self.data(value)

    def _find(self, data: bytes, start: int) -> list[_Find]:
        finds: list[_Find] = []
        now = self._index
        for index in now.present.Match(data) or ():
            if index < len(_SHAPES):
                matches = re2.compile(_SHAPES[index].encode(), now.options).finditer(data, start)
                finds += [match.span(1) + match.span() for match in matches]
            elif index == len(_SHAPES):
                finds += _private_keys(data, start)
            else:
                finds += _occurrences(now.known[index - len(_SHAPES) - 1], data, start)
        return sorted(finds)


def _occurrences(form: bytes, data: bytes, start: int) -> Iterator[_Find]:
    while (at := data.find(form, start)) >= 0:
        yield at, at + len(form), at, at + len(form)
        start = at + 1


def _private_keys(data: bytes, start: int) -> Iterator[_Find]:
    """The base64 after a BEGIN line, whatever headers, indentation or log prefixes come between."""
    for begin in re.compile(_KEY_BEGINS.encode()).finditer(data, start):
        limit = begin.end() + _LONGEST_KEY
        edge = _KEY_EDGE.search(data, begin.end(), limit)
        left, right = begin.start(), edge.end() if edge else limit
        yield begin.end(), begin.end(), left, right  # hides nothing, and makes a stream wait for the rest
        for lines in _KEY_LINES[bool(edge and edge[1])].finditer(
            data, begin.end(), edge.start() if edge else limit
        ):
            if lines[1]:
                yield *lines.span(), left, right


def _replace(data: bytes, finds: list[_Find], start: int, end: int) -> bytes:
    """`data[start:end]`, with one mark for each run of secrets that overlap."""
    pieces: list[bytes] = []
    mark = MARK.encode()
    for first, last, _, _ in finds:
        if first == last or first >= end:
            continue
        if first >= start:
            pieces += data[start:first], b'"%b"' % mark if _is_json_number(data, first, last) else mark
        if last > start:
            start = last
    return b"".join([*pieces, data[start:end]])


def _is_json_number(data: bytes, start: int, end: int) -> bool:
    if not data[start:end].isdigit():
        return False
    return bool(re.search(rb'[^\\]": ?#[,}\s]$', data[max(0, start - 4) : start] + b"#" + data[end : end + 1]))


class RedactingStream:
    """Redacts across chunks, by holding back the last few words until more text shows what they are."""

    _WORDS = 4
    _MOST_HELD = 64 * 1024
    _LOOK_BACK = 4

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._before = self._held = b""

    def feed(self, chunk: bytes) -> bytes:
        data, start = self._before + self._held + chunk, len(self._before)
        finds = self._redactor._find(data, start)
        cut = settled = max(start, self._settled(data))
        for _, _, left, right in sorted(finds, key=itemgetter(3), reverse=True):
            if left < cut < right:
                cut = left
        if settled - cut > self._MOST_HELD:  # no credential is this long, and memory must not grow with the input
            cut = max([settled, *(last for first, last, _, _ in finds if first < settled)])
        self._before, self._held = data[max(0, cut - self._LOOK_BACK) : cut], data[cut:]
        return _replace(data, finds, start, cut)

    def close(self) -> bytes:
        data, start = self._before + self._held, len(self._before)
        self._before = self._held = b""
        return _replace(data, self._redactor._find(data, start), start, len(data))

    def _settled(self, data: bytes) -> int:
        """No secret that is still incomplete starts before this."""
        tail = data[-self._MOST_HELD :]
        words = tail.rsplit(None, self._WORDS)
        settled = len(data) - len(tail) + (len(words[0]) if len(words) > self._WORDS else 0)
        begun = (data.find(word, max(0, len(data) - len(form))) for word, form in self._redactor._index.spaced)
        return min([settled, *(at for at in begun if at >= 0)])
