"""A tool file either compiles to tools that can be prepared, or is refused with its name and a code."""

import copy
import json
import re
from pathlib import Path

import pytest
import yaml
from support.fuzzing import mangled, rounds

from midwatch.errors import MidwatchError
from midwatch.tools.http.compiling import compile_file

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "examples/booking/rooms.yaml").read_text()
FILE = yaml.safe_load(TEXT)
MANUAL = [
    yaml.safe_load(it) for it in re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/http-tools.md").read_text(), re.S)
]
ODD = [
    *(None, True, 0, -1, 1.5, 10**30, 1e308, [], {}, [[]], [None], {"": None}, {"a": {"b": []}}, ["a", "a"]),
    *(
        "",
        " ",
        "\0",
        "\n",
        "é😀",
        "a" * 300,
        "{",
        "{a}",
        "{}",
        "${",
        "${UNSET}",
        "$ENV:",
        "$ENV:KEY",
        "$",
        "$.",
        "a.b",
    ),
    *("$[", "$.a[*]", "$..a", "a[0]", "a[" + "9" * 5000 + "]", "(", "~nobody/x", "#", "#/x", "²", "GET", "array"),
    *("http://[", "http://h:x/", "http://h:99999", "https://{a}/", "http://\u2100/", "https://h/{a}{a}?{b}", "//h"),
    *({"$ref": it} for it in ("#", "#/properties", "#/nope", "other.json", 1)),
    *({"type": "object", key: it} for key in ("properties", "required", "allOf") for it in (1, [1], {"a": True})),
]
SYNTAX = [*":-[]{},#&*!|>'\"%@? \t\n", "&a ", "*a ", "<<: ", "? [a]\n", "---\n", "\ufeff", "\x85", "9" * 5000]
SYNTAX += [
    f": !!{tag} " for tag in ("binary", "set", "omap", "timestamp", "int", "float", "bool", "python/none", "x")
]


def places(data):
    for key, item in list(data.items() if isinstance(data, dict) else enumerate(data)):
        yield data, key
        if isinstance(item, dict | list):
            yield from places(item)


PARTS = [(key, holder[key]) for holder, key in places([FILE, *MANUAL])]
NAMED = [part for part in PARTS if isinstance(part[0], str)]


class Everything(dict):
    def __contains__(self, name):
        return name != "UNSET"

    def __missing__(self, name):
        return "http://127.0.0.1:1"

    def get(self, name, default=None):
        return self[name]


def compiles(file):
    try:
        compiled = compile_file(file, Everything(a=""))
    except MidwatchError as error:
        for problem in getattr(error, "problems", [error]):
            assert problem.code.startswith("CONFIG_") and file.name in problem.cause
        return False
    for id, tool in compiled.definitions.items():
        assert re.fullmatch(r"[\w-]{1,64}", compiled.name_of(id), re.ASCII) and compiled.hash_of(id) and tool.host
        assert json.loads(json.dumps(tool.inputs.visible, allow_nan=False))["type"] == "object"
    return True


def test_a_file_with_fuzzed_values_compiles_or_says_why_not(tmp_path):
    outcomes, sound = set(), json.dumps(FILE)
    for rng in rounds(350):
        data = json.loads(sound)
        for _ in range(rng.randint(1, 2)):
            holder, key = rng.choice(list(places(data)))
            if (way := rng.random()) < 0.1:
                del holder[key]
            elif way < 0.3 and isinstance(holder, dict):
                holder.update([copy.deepcopy(rng.choice(NAMED))])
            else:
                holder[key] = copy.deepcopy(rng.choice(PARTS)[1] if way < 0.45 else rng.choice(ODD))
        (file := tmp_path / "rooms.yaml").write_text(json.dumps(data))
        try:
            outcomes.add(compiles(file))
        except Exception as error:
            pytest.fail(f"{rng.name}: {key}: {error!r}")
    assert outcomes == {True, False}


def test_a_file_with_fuzzed_text_compiles_or_says_why_not(tmp_path):
    outcomes = set()
    for rng in rounds(250):
        text = mangled(rng, TEXT, SYNTAX, 2)
        if rng.random() < 0.4:
            at = rng.choice([it.start() for it in re.finditer(": ", TEXT)])
            text = TEXT[:at] + rng.choice(SYNTAX[-9:]) + TEXT[at + 2 :]
        (file := tmp_path / "rooms.yaml").write_text(text)
        try:
            outcomes.add(compiles(file))
        except Exception as error:
            pytest.fail(f"{rng.name}: {error!r}")
    assert outcomes == {True, False}
