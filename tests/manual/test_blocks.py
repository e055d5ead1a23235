"""Every block of the manual is checked. The model is scripted.

A block that a test takes with `quoted` is that test's to check, here or beside its feature. Any other is run in a
new project if it is `sh` or `python`, and loaded as a config if it is `yaml`. One of another kind fails.
The commands that cannot run here are in `support.reader.NOT_RUN`, and test_names.py parses them.
"""

import ast
import re

import pytest
from support.manual import PAGES, ROOT, blocks, execute, load


def unquoted():
    source = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    calls = re.findall(r"""quoted(\(\s*"[\w/.-]+",\s*(["']).*?\2\s*\))""", source)
    quotes = [ast.literal_eval(arguments) for arguments, _ in calls]
    every = (block for page in PAGES for block in blocks(page))
    return [it for it in every if not any(page == it.page and words in it.text for page, words in quotes)]


@pytest.mark.parametrize("block", unquoted(), ids=str)
def test_a_block_that_needs_no_preparation(block, project, request):
    match block.language:
        case "sh":
            request.getfixturevalue("reader").follow(block.text)
        case "yaml":
            load(project, block.text)
        case "python":
            request.getfixturevalue("reader")
            execute(block.text)
        case _:
            pytest.fail(f"Nothing checks {block}. Name its language, or take it with `quoted` in a test.")
