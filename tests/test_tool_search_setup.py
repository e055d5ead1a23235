"""The embedding model, the commands and the manual of the search for tools."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support.catalogue import crowd, encoder
from support.manual import quoted

from midwatch.config.search import Search

CASES = """
- {request: restart the web service, tools: ops__restart}
- {request: "status of ${HOST}, then ping it", tools: [ops__status, ops__ping]}
- {request: bounce the frontend, tools: [ops__restart]}
- {request: good morning, tools: []}
- {request: nice widgets, tools: []}
"""


async def test_a_model_in_a_folder_finds_by_meaning_and_a_restart_adds_no_vector(project):
    from huggingface_hub import try_to_load_from_cache

    encoder()
    shutil.copytree(Path(try_to_load_from_cache(Search().model, "tokenizer.json")).parent, project.folder / "model")
    crowd(project, semantic=True, model="model")
    saved = []
    for _ in range(2):
        async with project.open(background=True) as agent:
            (match,) = await agent.search_tools("reboot", limit=1)
        assert (match.name, match.words) == ("ops__restart", 0)
        saved.append([file.read_bytes() for file in project.folder.glob(".midwatch/search/default/vectors-*")])
    assert saved[0] == saved[1] and any(saved[0])


@pytest.mark.parametrize("content", [None, "not a model"])
async def test_a_model_that_cannot_be_had_is_reported_once_and_words_go_on(project, caplog, content):
    if content:
        project.write("models/mini/model.onnx", content)
    async with crowd(project, semantic=True, model="./models/mini").open() as agent:
        for _ in range(2):
            assert (await agent.search_tools("restart"))[0].name == "ops__restart"
    assert caplog.text.count("searched by their words alone") == 1
    assert "models/mini cannot be had" in caplog.text and "Set search.model" in caplog.text


def test_search_explains_its_scores(project):
    crowd(project).configure(tools={"config": {"ops__ping": {"hints": "is it alive"}}})
    (head, first, *_) = project.cli("tools", "search", "web: is it alive?", "--explain").stdout.splitlines()
    assert head.split() == ["TOOL", "SCORE", "WORDS", "MEANING", "HINTS", "LEARNED"]
    name, score, *parts = first.split()
    assert (name, parts[2]) == ("ops__ping", "0.300")
    assert float(score) == pytest.approx(sum(map(float, parts)), abs=0.002)
    assert [match["name"] for match in project.json("tools", "search", "restart", "--limit", 1)] == ["ops__restart"]


def test_eval_measures_a_catalogue_and_can_fail_a_build(project):
    crowd(project).write("cases.yaml", CASES)
    done = project.cli("tools", "eval", "cases.yaml", "--min-recall", "0.9", "--json")
    report = json.loads(done.stdout)
    assert [round(report[key], 2) for key in ("first", "recall", "no_match", "false_match")] == [
        0.67,
        0.67,
        0.33,
        0.5,
    ]
    assert [miss["request"] for miss in report["misses"]] == ["bounce the frontend", "nice widgets"]
    assert done.returncode == 1 and "below the 0.9" in done.stderr
    done = project.cli("tools", "eval", "cases.yaml")
    assert done.returncode == 0 and re.search(r"bounce the frontend +ops__restart +\(nothing\)", done.stdout)


def test_eval_names_each_wrong_case_by_its_line(project):
    project.write("cases.yaml", "- {request: a, tools: ops__statsu}\n- {request: b, tool: ops__ping}\n- c\n")
    said = project.cli("tools", "eval", "cases.yaml").stderr
    assert re.findall(r"cases.yaml:(\d)", said) == ["1", "2", "3"] and 'Did you mean "ops__status"' in said


def test_the_manuals_cases(project):
    crowd(project).write("cases.yaml", quoted("tool-search.md", "request: good morning"))
    assert project.json("tools", "eval", "cases.yaml")["cases"] == 3
