"""The config as it was loaded, without its secrets."""

import asyncio
import re

import yaml
from fastapi import Response

from midwatch.config import Config
from midwatch.config.document import dotted
from midwatch.config.masking import MASK, masked
from midwatch.console.section import Section
from midwatch.console.view import Viewing

section = Section("/config", "Config", "config", "operator", group="Set-up", key=",")

MOST_LINES = 500
"""Of one block."""

_LINE = re.compile(r"([ -]*)([\w.*-]+:(?= |$))?(.*)", re.DOTALL)

Line = tuple[str, str, list[str]]
"""Its indent, its key, and the text around each secret."""


@section.router.get("")
async def show(view: Viewing) -> Response:
    config = view.desk.config
    clean = config.redactor.text
    return await view.page(
        "config.html",
        config=config,
        blocks=await asyncio.to_thread(_blocks, config),
        warnings=[clean(str(it)) for it in dict.fromkeys((*config.warnings, *view.agent.toolbox.warnings))],
        unset={clean(dotted(key)): name for key, name in config.document.unset.items()},
    )


def _blocks(config: Config) -> list[tuple[str, list[Line], int]]:
    """Each with how many of its lines are left out."""
    blocks = []
    for name, value in masked(config).items():
        text = yaml.dump(value, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=10**6)
        lines = text.removesuffix("...\n").replace(f"'{MASK}'", MASK).splitlines()
        parts = (match.groups("") for line in lines[:MOST_LINES] if (match := _LINE.fullmatch(line)))
        shown = [(indent, key, rest.split(MASK)) for indent, key, rest in parts]
        blocks.append((name, shown, len(lines) - len(shown)))
    return blocks
