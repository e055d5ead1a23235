"""The manual's pages, and the code in them."""

import ast
import asyncio
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

from midwatch import app
from midwatch.alerts.routes import Routes
from midwatch.tools.toolbox import load_toolbox

ROOT = Path(__file__).parents[2]
PAGES = {
    str(path.relative_to(ROOT)).removeprefix("docs/"): path
    for pattern in ("*.md", "docs/*.md", "examples/**/*.md")
    for path in sorted(ROOT.glob(pattern))
}


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse(PAGES[page].read_text())


def blocks(page):
    fences = (it for it in _tokens(page) if it.type in ("fence", "code_block"))
    return [Block(page, it.map[0] + 1, it.info, it.content) for it in fences]


def spans(page):
    """The code within its sentences and tables."""
    return [it.content for token in _tokens(page) for it in token.children or () if it.type == "code_inline"]


def quoted(page, words):
    """The text of the page's one block that holds these words.

    Give both as literals: manual/test_blocks.py then leaves that block to your test.
    """
    found = [it.text for it in blocks(page) if words in it.text]
    assert len(found) == 1, f"{len(found)} blocks of {page} hold {words!r}"
    return found[0]


def shows(shown, printed):
    """Each line that the manual shows is in what was printed, in order. Numbers, spacing and `…` match any."""
    at = 0
    for line in filter(str.strip, shown.splitlines()):
        pattern = re.sub(r"(\d|,\d|\\\.\d)+", r"[\\d,.]+", r"\s+".join(map(re.escape, line.split())))
        found = re.compile(pattern.replace("…", ".*?")).search(printed, at)
        assert found, f"The manual shows\n{line}\nwhich is not in its place in\n{printed}"
        at = found.end()


def execute(code, **names):
    """Runs Python as a script that may await at its top, and then the tests that it defines. Gives its names."""
    if script := eval(compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names):
        asyncio.run(script)
    for test in [it for name, it in names.items() if name.startswith("test_")]:
        asyncio.run(test())
    return names


def load(project, text):
    """As the project's config, with its variables set. It must cause no warning."""
    values = {"URL": "postgresql://127.0.0.1:1/none", "": "123456789:a-value-for-the-manual"}
    names = re.findall(r"\$\{(\w+)\}", text)
    project.write(".env", "".join(f"{it}={next(v for k, v in values.items() if k in it)}-{it}\n" for it in names))
    config = app.load_project(project.write("config.yaml", text))
    toolbox = load_toolbox(config)
    assert [*config.warnings, *toolbox.warnings, *toolbox.broken] == []
    Routes(config)
    return config
