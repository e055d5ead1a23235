"""Reads a command's text as argv lists, if that is all that bash would make of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from midwatch.showing import cut

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MOST_PROGRAMS = 20
MOST_PARSED_CHARS = 2_000
"""The parser holds the interpreter, and on malformed text its time grows with the square of the length."""

_REDIRECT = re.compile(r"2>&1|[12&]?> ?/dev/null")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\$`]|\\.|\$(?=[") |]))*\"""")
_GROUPS = ("program", "list", "pipeline", "redirected_statement", "command", "command_name")
_WORDS = ("word", "number", "string", "raw_string", "concatenation")
_OPERATORS = ("|", "&&", "||", ";")

_SUBSTITUTES = "the shell would substitute a variable or a command's output"
_UNCLEAR = "this shell syntax is not understood"
_IN_A_WORD = {
    r"[$`]": _SUBSTITUTES,
    r"[*?\[]": "the shell would expand it to file names (quoted, it would not)",
    r"\{.*(,|\.\.)": "the shell would expand its braces",
    r"(^|[=:])~": "the shell would expand ~ to a home folder",
    r"^#|[^\w@%+=:,./^!#~{}\]-]": _UNCLEAR,
}
_CONSTRUCTS = {
    **dict.fromkeys(
        ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion"), _SUBSTITUTES
    ),
    "process_substitution": "it runs a command in the place of a file",
    "file_redirect": "it redirects to or from a file",
    "heredoc_redirect": "it feeds text to a program",
    "herestring_redirect": "it feeds text to a program",
    "variable_assignment": "it sets a variable, which can change what a program does",
    "comment": "a comment can hide what runs",
    "&": "it leaves a program running in the background",
}


class Ask(Exception):
    """A person must decide. The message names the part, and says why."""

    def __init__(self, part: str, why: str) -> None:
        super().__init__(f"`{cut(part, 80)}`: {why}")


@dataclass(frozen=True)
class Program:
    argv: tuple[str, ...]
    redirects: tuple[str, ...] = ()
    """In order, each one of `2>&1`, `1>`, `2>` and `&>`. The last three lead to /dev/null."""


@dataclass(frozen=True)
class Pipeline:
    after: str
    """The `;`, `&&` or `||` before it."""
    programs: tuple[Program, ...]


Script = tuple[Pipeline, ...]


def parse(command: str) -> Script:
    """Raises `Ask` for all but literal words, pipes, `&&`, `||`, `;` and redirects that write nothing."""
    command = command.rstrip("\n")
    if odd := re.search(r"[^\t -~]", command):
        what = "more than one line" if odd[0] == "\n" else f"the character U+{ord(odd[0]):04X}, which may mislead"
        raise Ask(ascii(command[max(0, odd.start() - 20) : odd.end() + 20])[1:-1], f"it has {what}")
    if len(command) > MOST_PARSED_CHARS:
        raise Ask(command, f"it is over {MOST_PARSED_CHARS:,} characters, too long to judge")
    # Grouped here, since the grammar binds `a && b 2>&1 | c` in another way than bash does.
    script: list[Pipeline] = []
    programs: list[Program] = []
    argv: list[str] = []
    redirects: list[str] = []
    after = ";"
    tokens = list(_tokens(command))
    for token in tokens if tokens[-1:] == [";"] else [*tokens, ";"]:
        if _REDIRECT.fullmatch(token):
            redirects.append(token if token == "2>&1" else f"{token.partition('>')[0] or 1}>")
        elif token not in _OPERATORS:
            argv.append(_literal(token))
        elif not argv:
            raise Ask(command, _UNCLEAR)
        else:
            programs.append(Program(tuple(argv), tuple(redirects)))
            argv, redirects = [], []
            if token != "|":
                script.append(Pipeline(after, tuple(programs)))
                after, programs = token, []
    if sum(len(pipeline.programs) for pipeline in script) > MOST_PROGRAMS:
        raise Ask(command, f"it starts more than {MOST_PROGRAMS} programs")
    return tuple(script)


def _tokens(command: str) -> Iterator[str]:
    """Words, redirects and operators. Between them they account for every character but blanks."""
    end, previous = 0, ";"
    for node in _leaves(command):
        token, gap = command[node.start_byte : node.end_byte], command[end : node.start_byte]
        if not (node.type in _WORDS or node.type in _OPERATORS or _REDIRECT.fullmatch(token)):
            raise Ask(token, _CONSTRUCTS.get(node.type, _UNCLEAR))
        if gap.strip() or not (gap or (token in _OPERATORS) != (previous in _OPERATORS) or end == 0):
            raise Ask(previous + gap + token, _UNCLEAR)
        end, previous = node.end_byte, token
        yield token
    if command[end:].strip():
        raise Ask(command[end:], _UNCLEAR)


def _leaves(command: str) -> Iterator["Node"]:
    from tree_sitter import Parser

    root = Parser(_bash()).parse(command.encode()).root_node
    if root.has_error:
        raise Ask(command, _UNCLEAR)
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in _GROUPS:
            waiting += reversed(node.children)
        else:
            yield node


def _literal(word: str) -> str:
    bare = _QUOTED.sub("_", word)
    for pattern, why in _IN_A_WORD.items():
        if re.search(pattern, bare):
            raise Ask(word, why)
    return _QUOTED.sub(_unquoted, word)


def _unquoted(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] == '"':
        return re.sub(r'\\([$`"\\])', r"\1", text[1:-1])
    return text[1] if text[0] == "\\" else text[1:-1]


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())
