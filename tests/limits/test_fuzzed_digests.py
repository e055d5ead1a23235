"""Whatever a tool prints, its digest is small and true, and its lines hold all of it."""

import json
import re

import pytest
from support.fuzzing import mangled, rounds

from midwatch.tools.digest import Digest, Lines, compact, document, folding, shape
from midwatch.tools.digest.summary import DIGEST_BYTES

TEXTS = [
    "",
    "a",
    "%s %d",
    "},{",
    '","',
    "],[",
    "\\",
    "\\n",
    "\n",
    "\0",
    "é😀",
    "\u2028",
    "\ud800",
    "error",
    "x" * 70,
]
SCALARS = [None, True, 0, -1.5, 1e308, 10**30, float("nan"), *TEXTS]
PIECES = [
    *(bytes([it]) for it in b'{}[]",:\\ \n\r\t\x80\xff'),
    *(
        b"\\u",
        b"\\ud83d",
        b"1e999",
        b"9" * 5000,
        b"[" * 1200,
        b'{"a":' * 40,
        b"\n" * 50,
        b"a" * 3000,
        b"FATAL",
        b" 503 ",
    ),
]
STEP = re.compile(r'\.?\[(\d+)\]|\.(\w+|"(?:[^"\\]|\\.)*")')


@pytest.fixture(autouse=True)
def small(monkeypatch):
    """So that a few kilobytes reach the code for many megabytes."""
    for module, name, value in [
        (document, "_LONGEST_ROW", 2000),
        (document, "_SINGLY", 2),
        (folding, "_FIRST_SORTED", 50),
        (folding, "_MOST_KINDS", 200),
        (shape, "MOST_COUNTED", 500),
    ]:
        monkeypatch.setattr(module, name, value)


def value(rng, scalars, depth=0):
    kind, count = rng.random() * (1 + depth), rng.choice([1, 2, 3, 3, 60 if depth < 2 else 2])
    if kind > 1.2 or depth > 3:
        return rng.choice(scalars)
    items = [value(rng, scalars, depth + 1) for _ in range(count)]
    return (
        items
        if kind < 0.5
        else {rng.choice(["name", f"k{n}", f"{rng.choice(TEXTS[:-3])}{n}"]): it for n, it in enumerate(items)}
    )


def written(rng, data):
    spacing = rng.choice([{}, {"indent": 2}, {"separators": ",:"}])
    return json.dumps(data, ensure_ascii=rng.random() < 0.5, **spacing).encode(errors="replace")


def chunks(rng, data):
    size = rng.choice([997, 4096, 50_000])
    return [data[at : at + size] for at in range(0, len(data), size)]


def leaves(data, path=()):
    if isinstance(data, dict | list):
        for step, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(item, (*path, step))
    else:
        yield path, data


def test_the_lines_of_fuzzed_json_hold_each_value_under_its_path():
    scalars = [it for it in SCALARS if it == it and it not in ("\n", "\\n", "\ud800")]
    laid_out = 0
    for rng in rounds(150):
        data, lines, found = [value(rng, scalars), value(rng, scalars)], Lines(), []
        blocks = [lines.feed(chunk) for chunk in (*chunks(rng, written(rng, data)), b"")]
        if not lines.document:  # its first chunk ended within a word
            continue
        for line in (line.decode() for block in blocks for line in block.lines()):
            path, at = [], int(line.startswith(".:"))
            while step := STEP.match(line, at):
                path.append(int(step[1]) if step[1] else json.loads(step[2]) if step[2][0] == '"' else step[2])
                at = step.end()
            found += leaves(json.loads(line[at + 2 :]), tuple(path))
        assert found == list(leaves(data)), rng.name
        laid_out += 1
    assert laid_out > 140


def test_fuzzed_output_has_a_small_digest_that_counts_the_lines_which_paging_finds():
    for rng in rounds(250):
        rows = [value(rng, SCALARS, rng.choice([0, 2])) for _ in range(rng.choice([1, 1, 8]))]
        data = b"\n".join(json.dumps(it).encode() for it in rows) if rows[1:] else written(rng, rows[0])
        data = mangled(rng, data, PIECES).decode(errors="replace").replace("\0", "␀").encode()
        digest, lines = Digest(), Lines()
        for chunk in chunks(rng, data):
            digest.feed(chunk), lines.feed(chunk)
        lines.feed(b"")
        text = digest.text("h")
        assert len(text.encode()) <= DIGEST_BYTES + 100 and f", {lines.count} line" in text, rng.name
        compact(data.decode()[:8000]).encode()


def test_one_fatal_line_in_a_fuzzed_log_is_shown_with_its_number():
    for rng in rounds(40):
        words = ["".join(rng.choices("ghijklmnop=:é", k=6)) for _ in range(rng.choice([5, 100, 3000]))]
        levels = rng.choice([["INFO"], ["INFO", "WARN", "ERROR"]])
        log = [f"{n} {rng.choice(levels)} {' '.join(rng.choices(words, k=5))}" for n in range(1500)]
        log[at := rng.randrange(len(log))] = "FATAL the ledger is gone"
        digest = Digest()
        for chunk in chunks(rng, rng.choice(["\n", "\r\n"]).join(log).encode()):
            digest.feed(chunk)
        assert f"\n{at + 1}: FATAL the ledger is gone" in digest.text("h"), rng.name


def test_lines_that_recur_are_counted_exactly_and_sampling_is_announced():
    digest = Digest()
    for _ in range(5):
        digest.feed(b"".join(b"job %d went to queue %s\n" % (n, b"xyz"[n % 2 :]) for n in range(100)))
    assert "queue xyz [x250, last 499]" in (text := digest.text("h")) and "sampled" not in text
    digest = Digest()
    digest.feed(b"".join(b"id=%s ok\n" % (b"x" * n) for n in range(200)) + b"<<reload>>\n" + b"id=y ok\n" * 9)
    assert "201: <<reload>>" in (text := digest.text("h")) and "from line 1 those that show no trouble" in text


def test_a_repeated_key_loses_no_member():
    lines = Lines()
    data = b"{" + b'"a":1,"b":2,' * 500 + b'"c":3}'
    assert (lines.feed(data).data + lines.feed(b"").data).count(b".a: 1\n") == 500
