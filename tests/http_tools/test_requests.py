"""What is sent for an input, and what is shown of the answer. Where there is a model, it is scripted."""

import json
import uuid
from email import message_from_bytes

import pytest
from support.http_tools import approved, declare, mocked, tool
from support.project import told

from midwatch.testing import ScriptedModel, call

TEXT = {"type": "string"}
SPEC = {
    "type": "object",
    "required": ["size"],
    "properties": {"size": {"type": "integer", "title": "Disk size"}, "zone": TEXT, "fast": {"default": False}},
}
UUID = {"source": "generated", "generator": "uuid"}


async def test_each_source_reaches_its_place(project):
    fields = {"name": TEXT, "tags": {"type": "array"}, "filter[x]": TEXT, "by": {"type": "object"}, "note": TEXT}
    query = {"tag": "$.tags", "csv": {"source": "tool-input", "path": "$.tags", "join": ","}, "by": "$.by"}
    map = {
        "path": {"name": "$.name", "team": {"source": "session", "path": "$.teams.0"}},
        "query": {**query, "filter[x]": '$["filter[x]"]', "dry": True, "note": "$.note"},
        "headers": {"X-Trace": UUID},
        "body": {
            "source": "$.name",
            "spec": {"tags": "$.tags", "id": UUID},
            "meta": {"note": "$.note"},
            "no": None,
        },
    }
    declare(project, tool("put", "/{team}/{name}?dry=no&v=%41", "PUT", fields, request={"map": map}))
    input = {"name": "a b?#%é", "tags": ["x&y", 2.0], "filter[x]": "1", "by": {"age": 3}, "note": None}
    async with mocked(project) as (agent, api):
        api.on("PUT", "/pay/a b?#%é", status=204)
        assert (await agent.invoke("api__put", input)).error.code == "INPUT_MAPPING_MISSING"
        reply = await approved(agent, "api__put", input, context={"teams": ["pay"]})
    [sent] = api.requests
    assert (reply.status, reply.data) == ("completed", None)
    assert sent.url.endswith(
        "/pay/a%20b%3F%23%25%C3%A9?v=%41&tag=x%26y&tag=2&csv=x%26y%2C2&by%5Bage%5D=3&filter%5Bx%5D=1&dry=true"
    )
    id = sent.json["spec"]["id"]
    assert sent.json == {"source": input["name"], "spec": {"tags": ["x&y", 2], "id": id}, "no": None}
    assert uuid.UUID(id) != uuid.UUID(sent.headers["x-trace"])


async def sent_as(project, content_type, body, value):
    request = {"content_type": content_type, "map": {"body": body}}
    declare(project, tool("x", None, "POST", {"it": {}}, request=request, behavior={"effect": "read-only"}))
    async with mocked(project) as (agent, api):
        api.on("POST", "/x")
        assert (await agent.invoke("api__x", {"it": value})).status == "completed"
    return api.requests[0]


@pytest.mark.parametrize(
    ("content_type", "body", "value", "content"),
    [
        ("application/x-www-form-urlencoded", {"a": {"b": "$.it"}}, ["1 &", 2], b"a%5Bb%5D=1+%26&a%5Bb%5D=2"),
        ("application/merge-patch+json", "$.it", {"gone": None}, b'{"gone":null}'),
        ("application/json-patch+json", [{"value": "$.it"}], 3, b'[{"value":3}]'),
        ("application/json", "$.it", {}, b"{}"),
        ("application/json", "$.it", "up", b'"up"'),
        ("text/plain", "$.it", "up 1\n", b"up 1\n"),
    ],
)
async def test_a_post_that_only_reads_sends_any_kind_of_body_unasked(project, content_type, body, value, content):
    sent = await sent_as(project, content_type, body, value)
    assert (sent.headers["content-type"], sent.body) == (content_type, content)


async def test_a_multipart_field_cannot_become_two(project):
    value = {'a"\r\nb': "one\r\n--two"}
    sent = await sent_as(project, "multipart/form-data", "$.it", value)
    message = message_from_bytes(f"Content-Type: {sent.headers['content-type']}\r\n\r\n".encode() + sent.body)
    assert [part.get_payload() for part in message.get_payload()] == ["one\r\n--two"]


@pytest.mark.parametrize(
    ("input", "code", "words"),
    [
        *(({"id": id}, "INPUT_PATH_INVALID", "{id}") for id in ("", "..", "a/b", "a\\b", "a\nb")),
        ({"id": "a", "note": "a\r\nX-Admin: 1"}, "INPUT_HEADER_INVALID", "X-Note"),
        ({"id": "a", "colour": "red"}, "INPUT_SCHEMA_VIOLATION", "its fields are id, note, day, spec"),
        ({"id": 7}, "INPUT_SCHEMA_VIOLATION", '$.id: the value is not of type "string"'),
        ({"day": "friday"}, "INPUT_SCHEMA_VIOLATION", '$.day: the value is not a "date"'),
    ],
)
async def test_bad_or_invented_input_sends_nothing(project, input, code, words):
    fields = {"id": TEXT, "note": TEXT, "day": {**TEXT, "format": "date"}, "spec": SPEC}
    map = {"path": {"id": "$.id"}, "headers": {"X-Note": "$.note"}}
    declare(project, tool("x", "/{id}", fields=fields, required=["id"], request={"map": map}))
    async with mocked(project) as (agent, api):
        error = (await agent.invoke("api__x", input)).error
    assert (error.code, api.requests) == (code, []) and words in error.message


async def test_a_model_that_breaks_the_schema_is_told_how_and_tries_again(project):
    declare(project, tool("x", fields=["name"]))
    model = ScriptedModel(call("api__x", nmae="db"), call("api__x", name="db"), "Done.")
    async with mocked(project, model) as (agent, api):
        api.on("GET", "/x", "ok")
        assert (await agent.chat("go")).text == "Done." and len(api.requests) == 1
    assert "its fields are name" in told(model.requests[1])


@pytest.mark.parametrize("name, spelt", [("spec", "spec"), ("a disk/spec", "a%20disk~1spec")])
async def test_missing_fields_defaults_and_nulls_work_at_any_depth(project, name, spelt):
    fields = {"spec": {"$ref": f"#/definitions/{spelt}"}}
    entry = tool("x", None, "POST", fields, ["spec"], {"map": {"body": "$.spec"}})
    entry["tool"]["input_schema"]["definitions"] = {name: SPEC}
    declare(project, entry)
    async with mocked(project) as (agent, api):
        for input in ({}, {"spec": {"size": None}}):
            reply = await agent.invoke("api__x", input)
            assert (reply.status, reply.missing) == ("needs_input", ["spec.size"]) and "Disk size" in reply.text
        await approved(agent, "api__x", {"spec": {"size": 5, "zone": None}})
    assert api.requests[0].json == {"size": 5, "fast": False}


async def test_private_fields_of_any_tool_are_taken_out_and_masked(project):
    declare(project, tool("x"), tool("y", response={"private_fields": ["card"]}))
    answer = {
        "rows": [
            {
                "card": {"no": "4111-99", "bin": "4111", "end": "1-99x"},
                "note": "paid by 4111-99x",
                "session": "s1",
                "slot_token": "t1",
            }
        ]
    }
    async with mocked(project) as (agent, api):
        api.on("GET", "/x", answer).on("GET", "/x", answer, status=422)
        reply, refusal = await agent.invoke("api__x"), await agent.invoke("api__x")
    assert reply.data == {"rows": [{"note": "paid by [private]", "session": "[REDACTED]", "slot_token": "t1"}]}
    assert "4111" not in reply.text + refusal.text and "paid by" in refusal.text


async def test_the_model_gets_its_view_and_a_program_gets_all(project):
    view = {"max_items": 2, "include": ["n", "$.meta.up"]}
    declare(project, tool("x", response={"items_path": "$.rows", "model_view": view, "instructions": "Be brief."}))
    rows = [{"n": n, "meta": {"up": True, "noise": "…"}} for n in range(5)]
    model = ScriptedModel(call("api__x"), "Two.")
    async with mocked(project, model) as (agent, api):
        api.on("GET", "/x", {"rows": rows})
        await agent.chat("list")
        assert (await agent.invoke("api__x")).data == {"rows": rows}
    text, *notes = told(model.requests[-1]).split("\n\n")
    assert json.loads(text) == [{"n": 0, "meta": {"up": True}}, {"n": 1, "meta": {"up": True}}]
    assert notes == ["These are the first 2 of 5 items.", "How to present this: Be brief."]


async def test_with_no_view_a_large_answer_is_stored_and_digested(project):
    declare(project, tool("x"))
    rows = [{"name": f"pod-{n}", "phase": "Running"} for n in range(5000)]
    async with mocked(project) as (agent, api):
        api.on("GET", "/x", rows)
        reply = await agent.invoke("api__x")
    assert reply.data == rows and len(reply.text) < 9000 and reply.handle in reply.text


@pytest.mark.parametrize(
    ("answer", "code", "words"),
    [
        ({"json": {"count": "many"}}, "TOOL_OUTPUT_SCHEMA_VIOLATION", "$.count: the value is not of type"),
        (
            {"text": "{", "headers": {"Content-Type": "application/json"}},
            "TOOL_RESPONSE_MALFORMED",
            "not valid JSON",
        ),
        ({"json": json.loads("[" * 101 + "]" * 101)}, "TOOL_RESPONSE_MALFORMED", "up to 100 levels"),
        ({"text": "x" * 301}, "TOOL_OUTPUT_LIMIT", "raise request.max_response_bytes"),
    ],
)
async def test_an_unfit_answer_is_an_error_that_does_not_hide_that_a_write_ran(project, answer, code, words):
    response = {"output_schema": {"properties": {"count": {"type": "integer"}}}}
    declare(project, tool("x", method="POST", request={"max_response_bytes": 300}, response=response))
    async with mocked(project) as (agent, api):
        api.on("POST", "/x", **answer)
        error = (await approved(agent, "api__x")).error
    assert error.code == code and words in error.message and "accepted this call" in error.message


@pytest.mark.parametrize(
    ("paging", "more", "queries"),
    [
        ({"type": "cursor", "param": "after", "next_path": "$.next"}, "c1", ["", "after=c1"]),
        ({"type": "link", "next_path": "$.next"}, "/x?p=2", ["", "p=2"]),
        ({"type": "link"}, None, ["", "h=2"]),
        ({"type": "page", "param": "page"}, None, ["", "page=2"]),
        ({"type": "offset", "param": "skip"}, None, ["", "skip=2"]),
    ],
)
async def test_pages_are_joined(project, paging, more, queries):
    declare(project, tool("x", request={"paging": {"items_path": "$.rows", **paging}}))
    async with mocked(project) as (agent, api):
        api.on("GET", "/x", {"rows": [1, 2], "next": more}, headers={"Link": '</x?h=2>; rel="next"'})
        api.on("GET", "/x", {"rows": [3], "next": ""})
        assert (await agent.invoke("api__x")).data == {"rows": [1, 2, 3], "next": ""}
    assert [sent.url.partition("?")[2] for sent in api.requests] == queries


async def test_paging_ends_at_its_limit_at_a_repeat_and_at_another_server(project):
    pages = {"type": "page", "param": "page", "max_pages": 2, "send_in": "body"}
    search = tool("x", method="POST", request={"paging": pages}, behavior={"effect": "read-only"})
    declare(project, search, tool("y", request={"paging": {"type": "link"}}))
    async with mocked(project) as (agent, api):
        api.on("POST", "/x", [1]).on("POST", "/x", [2])
        api.on("GET", "/y", [1], headers={"Link": '<https://127.0.0.1:2/y>; rel="next"'})
        reply = await agent.invoke("api__x")
        assert (
            reply.data == [1, 2] and "More pages may remain" in reply.text and api.requests[1].json == {"page": 2}
        )
        assert "same page twice" in (await agent.invoke("api__x")).error.message
        assert (await agent.invoke("api__y")).error.code == "TOOL_URL_UNSAFE" and len(api.requests) == 5


async def test_a_404_past_the_last_numbered_page_ends_the_list(project):
    declare(project, tool("x", request={"paging": {"type": "page", "param": "page", "items_path": "$.0.rows"}}))
    async with mocked(project) as (agent, api):
        api.on("GET", "/x", [{"rows": [1]}]).on("GET", "/x", [{"rows": [2]}]).on("GET", "/x", status=404)
        assert (await agent.invoke("api__x")).data == [{"rows": [1, 2]}]
        assert (await agent.invoke("api__x")).error.code == "TOOL_CLIENT_ERROR"


@pytest.mark.parametrize(("fails", "code"), [("refused", "TOOL_NETWORK_ERROR"), ("disconnect", "CALL_UNCERTAIN")])
async def test_the_mock_fails_as_a_network_does(project, fails, code):
    declare(project, tool("x", method="POST"))
    async with mocked(project) as (agent, api):
        api.on("POST", "/x", fails=fails)
        assert (await approved(agent, "api__x")).error.code == code


async def test_a_request_that_the_mock_does_not_know_goes_nowhere(project):
    declare(project, tool("x"))
    async with mocked(project) as (agent, _):
        assert 'Add api.on("GET", "/x"' in (await agent.invoke("api__x")).error.message
