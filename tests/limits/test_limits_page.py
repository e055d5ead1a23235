"""Each number in the Limit column of docs/limits.md is the one that the code uses."""

import re
from importlib import import_module
from operator import attrgetter
from pathlib import Path

from midwatch.config.schema import Settings
from midwatch.tools.http.shapes import Request

PAGE = Path(__file__).parents[2] / "docs" / "limits.md"
UNITS = {"": 1, " KB": 2**10, " MB": 2**20, " GB": 2**30}
CONSTANTS = {
    "Alert webhooks that are being stored": "alerts.receiving MOST_PENDING_BYTES LEAST_BYTES",
    "A message, typed or piped": "intake MAX_MESSAGE_CHARS",
    "Its images": "intake MAX_IMAGES MAX_IMAGE_BYTES",
    "An attachment, or input piped beside a question": "tools.results MOST_BYTES",
    "An event from Slack over HTTP": "channels.slack.webhook MOST_BYTES",
    "Files in Slack": "channels.slack.files MOST_FILES MOST_TEXT_BYTES",
    "A file in Telegram": "channels.telegram.media FileSizeLimit.FILESIZE_DOWNLOAD",
    "A call's input, a `context`, a note's metadata": "plumbing.bounds MOST_LEVELS MOST_VALUES",
    "Alerts in a webhook": "alerts.reading MOST_ALERTS MOST_MAPPED",
    "An alert's labels and annotations": "alerts.reading MOST_FIELDS LABEL_CHARS TEXT_CHARS",
    "A model's reply, whatever `max_tokens` says": "models.provider MOST_REPLY_CHARS",
    "Calls in one reply": "engine.answers MOST_CALLS; engine.calls MOST_AT_ONCE",
    "A result that the model sees whole": "tools.results SHOWN_BYTES",
    "A result that is stored": "tools.results MOST_BYTES",
    "A result as `reply.data`": "tools.running MOST_DATA_BYTES; plumbing.bounds MOST_LEVELS",
    "An HTTP tool's answer": "plumbing.bounds MOST_LEVELS",
    "A message from an MCP server": "tools.mcp.wire MOST_MESSAGE_BYTES",
    "An MCP server's tools": "tools.mcp.connection MOST_TOOLS; tools.mcp.listing MOST_SCHEMA_BYTES",
    "An answer from Prometheus": "skills.prometheus.client MOST_BYTES",
    "A pod's log": "skills.kubernetes.reading MOST_LOG_BYTES",
    "A Kubernetes manifest": "skills.kubernetes.manifests MOST_CHARS",
    "A shell command": "skills.shell.tools MOST_CHARS",
    "A shell command that may run unasked": "skills.shell.syntax MOST_PARSED_CHARS MOST_PROGRAMS",
    "A table, or a chart's data": "skills.render.rows MOST_ROWS MOST_COLUMNS MOST_CELLS MOST_BYTES",
    "A jq filter, in a child process": "skills.results.query SECONDS MEMORY_BYTES",
    "Drawing a chart, in a child process": "render.charts SECONDS MEMORY_BYTES",
    "A CEL expression": "plumbing.conditions MOST_CHARS",
    "Evaluating it": "plumbing.conditions MOST_STEPS",
    "A JSON Schema": "tools.schemas MOST_BRANCHES",
    "A config, or a file of shell rules": "config.document MAX_BYTES MAX_VALUES",
    "A tool file, or an OpenAPI document in YAML": "config.document MAX_TOOL_FILE_BYTES MAX_TOOL_FILE_VALUES",
    "An OpenAPI document in JSON, a kubeconfig": "config.document MAX_TOOL_FILE_BYTES",
    "Nesting in midwatch's YAML files": "config.document MAX_DEPTH",
    "What their aliases expand to": "config.document MAX_ALIASED_VALUES MAX_TOOL_FILE_VALUES CHARS_A_VALUE",
    "Operations in one import": "tools.openapi.importing MOST_TOOLS",
    "A file of mithai's state": "importer.work MOST_BYTES",
    "A note": "memory.notes MOST_CHARS MOST_METADATA_BYTES",
    "The model's write to a memory file": "skills.memory.tools MOST_CHARS",
    "`MEMORY.md` in the prompt": "memory.standing MOST_CHARS",
    "A profile": "memory.profiles MOST_CHARS",
    "A lesson": "learning.drafts MOST_LESSON_CHARS",
    "Events in one request of the [loop](loop.md)": "learning.runs MOST_EVENTS",
    "A schedule's task": "timetable.timetable MOST_TASK_CHARS",
    "`heartbeat.md`": "unattended.heartbeat MOST_CHARS",
}


def in_code(input, limit):
    """The default of each setting that the row names, and then its constants."""
    for key in re.findall(r"`((?:limits|ui)\.\w+)`", limit):
        yield attrgetter(key)(Settings())
    for name in re.findall(r"`request\.(\w+)`", limit):
        yield Request.model_fields[name].default
    for module, *names in filter(None, map(str.split, CONSTANTS.get(input, "").split(";"))):
        yield from (attrgetter(name)(import_module(f"midwatch.{module}")) for name in names)


def on_the_page(limit):
    return [int(it.replace(",", "")) * UNITS[unit] for it, unit in re.findall(r"(\d[\d,]*)( [KMG]B)?", limit)]


def test_the_page_states_the_limits_that_the_code_has():
    rows = dict(re.findall(r"^\| (?!Input \|)([^|]+) \| ([^|]+) \| [^|]+ \|$", PAGE.read_text(), re.MULTILINE))
    assert rows.keys() >= CONSTANTS.keys()
    assert {it: on_the_page(rows[it]) for it in rows} == {it: [*in_code(it, rows[it])] for it in rows}
