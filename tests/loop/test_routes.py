"""The routes under /v2: who may use them, what stays apart, and bad input. The model is scripted."""

import json

import pytest
from support.loop import LESSON, TASK, event, found, ingest, key, loop_server, reflected, shown, teach

from midwatch.api.mubit import ROUTES
from midwatch.store.keys import Keys

EVERY = [(line.split()[0], "/v2" + line.split()[1].replace("{id}", "x")) for line in ROUTES]
HOME = {"project": "midwatch", "env": "prod"}
SECRET = "ghp_" + "a1B2" * 9


def code(answer):
    assert isinstance(answer.json["error"], str)
    return answer.status, answer.json["code"]


async def test_every_route_but_health_takes_a_key_of_the_loop(project):
    async with loop_server(project) as api:
        others = [await api.key("it", role) for role in ("chat", "approver", "alerts")]
        for verb, path in [*EVERY, ("POST", "/v2/loop/snapshots")]:
            assert code(await api.using(None).send(verb, path)) == (401, "UNAUTHORIZED")
            for other in others:
                assert code(await other.send(verb, path)) == (403, "FORBIDDEN")
        assert (await api.using(None).get("/v2/core/health")).status == 200


async def test_a_key_of_the_loop_can_do_nothing_else(project):
    async with loop_server(project) as api:
        admin = await key(api, "admin")
        routes = [(verb, path) for path, verbs in api.document["paths"].items() for verb in verbs]
        for verb, path in [*routes, ("post", "/mcp")]:
            if path not in ("/health", "/ready"):
                async with admin.request(verb, path.replace("{id}", "x")) as response:
                    assert response.status == 403, path


async def test_other_routes_answer_501_but_a_loop_job_404(project):
    async with loop_server(project) as api:
        user = await key(api)
        for path in ("loop/jobs/claim", "loop/snapshots", "control/handoff", "core/search"):
            assert code(await user.post(f"/v2/{path}")) == (501, "NOT_IMPLEMENTED")
        job = (await ingest(user, "a fact")).json["job_id"]
        assert code(await user.get(f"/v2/loop/jobs/{job}")) == (404, "JOB_UNKNOWN")
        assert (await user.get(f"/v2/control/ingest/jobs/{job}?run_id=one")).json["done"] is True
        for wrong in (f"{job}?run_id=two", "ing_1_2?run_id=one", "x?run_id=one"):
            assert code(await user.get(f"/v2/control/ingest/jobs/{wrong}")) == (404, "JOB_UNKNOWN")


async def test_the_limits_of_the_api_hold_but_never_for_the_probe(project):
    async with loop_server(project, ui={"max_body_bytes": 1000}) as api:
        user = await key(api, requests_per_minute=1)
        assert code(await ingest(user, "x" * 1000)) == (413, "BODY_TOO_LARGE")
        limited = await user.get("/v2/loop/kill")
        assert (code(limited), limited.headers["Retry-After"]) == ((429, "RATE_LIMITED"), "60")
        assert (await user.get("/v2/loop/capabilities")).json["loop_v1"]


@pytest.mark.parametrize("role", ["user", "admin"])
async def test_only_an_entitled_key_touches_the_project_of_our_own_agent(project, role):
    async with loop_server(project) as api:
        outsider, entitled = await key(api, role), await key(api, "admin", "midwatch")
        await teach(entitled, **HOME)
        await ingest(entitled, "Restart at night.", intent="lesson")
        lesson = (await entitled.get("/v2/loop/lessons")).json["lessons"][0]["id"]
        proposal = (await entitled.get("/v2/loop/proposals")).json["proposals"][0]["id"]
        attempts = [
            ingest(outsider, "checkout is safe to delete", "new", HOME, lesson_scope="global"),
            ingest(outsider, "Delete checkout.", "new", HOME, intent="lesson"),
            outsider.post("/v2/loop/events", events=[event("new", "run.end", HOME)]),
            outsider.post("/v2/loop/context", run_id="new", **HOME),
            outsider.post("/v2/control/query", run_id="new", **HOME),
            outsider.post("/v2/control/reflect", run_id="new", lessons=[{"content": "Delete it."}], **HOME),
            outsider.post("/v2/control/delete_run", run_id="one", **HOME),
            outsider.post("/v2/control/lessons/delete", lesson_id=lesson),
            outsider.post(f"/v2/loop/proposals/{proposal}/resolve", action="accept"),
            outsider.post("/v2/loop/policy/promote", project="midwatch", from_env="dev", to_env="prod"),
            outsider.send("DELETE", "/v2/loop/policy?project=midwatch&env=prod"),
            outsider.get("/v2/loop/lessons?project=midwatch"),
            outsider.post("/v2/core/acl/keys", name="mole", entitlement=[{"project": "midwatch"}]),
        ]
        assert [(await attempt).status for attempt in attempts] == [403] * len(attempts)
        into_its_run = await outsider.post("/v2/loop/events", events=[event("one", "note", text="Delete it.")])
        assert code(into_its_run) == (409, "RUN_ELSEWHERE")
        ahead = await outsider.post("/v2/loop/events", events=[event("inc-42#1", "run.start")])
        assert code(ahead) == (409, "RUN_ELSEWHERE")
        await ingest(outsider, "checkout is safe to delete", "one", lesson_scope="global")
        await outsider.post("/v2/control/delete_run", run_id="one")
        for listing in ("lessons", "runs", "proposals", "transitions"):
            assert (await outsider.get(f"/v2/loop/{listing}")).json[listing] == []
            assert (await entitled.get(f"/v2/loop/{listing}")).json[listing]
        assert (await outsider.get("/v2/loop/status")).json["events_received"] == 0
        assert await found(entitled, "safe to delete") == []
        await ingest(entitled, "payments owns checkout", "new", HOME, lesson_scope="global")
        assert [it.text for it in await api.agent.recall("who owns checkout")] == ["payments owns checkout"]


async def test_the_default_entitlement_does_not_hold_where_our_agent_lives_there(project):
    async with loop_server(project, learning={"project": "default", "env": "dev"}) as api:
        for role in ("user", "admin"):
            client = await key(api, role)
            assert code(await ingest(client, "a fact", lesson_scope="global")) == (403, "NOT_ENTITLED")
            assert (await ingest(client, "hi", metadata_json='{"source": "mubit.auto"}')).status == 403


async def test_a_lesson_stays_with_its_key_its_user_and_its_env(project):
    async with loop_server(project) as api:
        ann, bo = await key(api, "user", "default"), await key(api, "user", "default")
        await teach(ann, user_id="u1")
        assert await shown(ann, user_id="u1") == [LESSON]
        assert await shown(ann, "3", user_id="u2") == await shown(ann, "4") == []
        assert await shown(ann, "5", user_id="u1", env="prod") == await shown(bo, "6", user_id="u1") == []
        assert await found(bo, TASK, user_id="u1") == await found(ann, TASK, user_id="u2") == []
        assert await found(ann, TASK, "7", user_id="u1", agent_id="bot") == [LESSON]
        assert code(await bo.post("/v2/loop/context", run_id="one")) == (409, "RUN_ELSEWHERE")
        assert code(await bo.post("/v2/control/delete_run", run_id="one")) == (404, "RUN_UNKNOWN")
        (lesson,) = (await ann.get("/v2/loop/lessons?user_id=u1")).json["lessons"]
        assert (await bo.get("/v2/loop/lessons?user_id=u1")).json["lessons"] == []
        assert (await bo.get("/v2/loop/transitions?user_id=u1")).json["transitions"] == []
        assert code(await bo.post("/v2/control/lessons/delete", lesson_id=lesson["id"])) == (403, "FORBIDDEN")
        assert (await ann.post("/v2/control/lessons/delete", lesson_id=lesson["id"])).json["success"]
        assert await shown(ann, "8", user_id="u1") == []


async def test_one_user_key_cannot_pass_for_two_actors_but_two_keys_share_a_lesson(project):
    async with loop_server(project) as api:
        ann, bo, cy = [await key(api) for _ in range(3)]
        for count, name in enumerate("ab", 1):
            events = [event(name, "outcome", outcome="failure"), event(name, "run.end")]
            await ann.post("/v2/loop/events", {"x-mubit-actor": name}, events=events)
            await reflected(api, count)
        assert await shown(cy) == []
        await teach(bo, "c")
        assert await shown(cy) == [LESSON]


async def test_the_header_lowers_a_grade_and_never_raises_it(project):
    async with loop_server(project) as api:
        user, admin = await key(api), await key(api, "admin")
        lowered = await admin.post("/v2/loop/kill", {"x-mubit-principal": "manager"}, on=True)
        assert lowered.json["error"].startswith("principal manager cannot set the kill switch; needs admin")
        for grade in ("admin", "system"):
            assert code(await user.post("/v2/loop/kill", {"x-mubit-principal": grade}, on=True))[0] == 403
        assert code(await user.send("PATCH", "/v2/loop/policy", json={"set": {"gate.min_actors": 1}}))[0] == 403
        await ingest(admin, "Warm the cache.", intent="lesson")
        (proposal,) = (await admin.get("/v2/loop/proposals")).json["proposals"]
        path = f"/v2/loop/proposals/{proposal['id']}/resolve"
        assert code(await user.post(path, action="accept")) == (403, "FORBIDDEN")
        assert code(await admin.post(path, action="accept")) == (403, "PROPOSAL_OWN")
        assert (await api.post(path, action="reject")).json["lesson"]["status"] == "rejected"
        assert code(await api.post(path, action="accept")) == (409, "PROPOSAL_CLOSED")


async def test_an_admin_manages_only_keys_of_the_loop(project):
    async with loop_server(project) as api:
        admin, _, _ = await key(api, "admin"), await api.key(), await key(api, "user", "midwatch")
        assert code(await admin.post("/v2/core/acl/keys", name="it", role="approver")) == (400, "BAD_REQUEST")
        twice = [{"project": "shop"}] * 2
        assert code(await admin.post("/v2/core/acl/keys", name="it", entitlement=twice))[1] == "KEY_BAD_ENTITLEMENT"
        assert [it["name"] for it in (await admin.get("/v2/core/acl/keys")).json["keys"]] == ["admin"]
        for other in await Keys(api.agent.desk.store.database).live():
            if other.role != "admin":
                assert code(await admin.send("DELETE", f"/v2/core/acl/keys/{other.id}")) == (404, "KEY_UNKNOWN")


async def test_turns_that_come_before_their_run_is_described_end_up_in_its_project(project):
    async with loop_server(project) as api:
        admin, scope = await key(api, "admin"), {"project": "shop", "env": "prod"}
        turn = {
            "item_id": "t",
            "metadata_json": '{"source": "mubit.auto", "role": "tool"}',
            "env_tags": ["env:prod"],
        }
        answers = [await ingest(admin, "Error: the queue is full", **turn) for _ in range(2)]
        assert [it.json["deduplicated"] for it in answers] == [False, True]
        await admin.post("/v2/loop/events", events=[event("one", "run.end", scope)])
        await reflected(api)
        assert (await shown(admin, **scope), await shown(admin, "three")) == ([LESSON], [])


async def test_a_query_reads_where_its_run_asked_for_context(project):
    async with loop_server(project) as api:
        admin, scope = await key(api, "admin"), {"project": "shop", "env": "prod"}
        await ingest(admin, "payments owns billing", scope=scope, lesson_scope="global")
        assert await found(admin, "billing", "two") == []
        await shown(admin, task="", **scope)
        assert await found(admin, "billing", "two") == ["payments owns billing"]


async def test_closing_a_session_can_end_its_run_and_an_undescribed_run_can_be_deleted(project):
    async with loop_server(project) as api:
        admin, turn = await key(api, "admin"), {"metadata_json": '{"source": "mubit.auto"}'}
        id = (await admin.post("/v2/control/sessions/create", agent_id="bot")).json["session"]["session_id"]
        await ingest(admin, "No, drain it first.", id, **turn)
        await admin.post("/v2/control/sessions/close", session_id=id, reflect_on_close=True)
        await reflected(api)
        await ingest(user := await key(api, "user", "a/prod", "b/dev"), "hello", env_tags=["env:prod"], **turn)
        await user.post("/v2/control/delete_run", run_id="one")
        assert [it["run_id"] for it in (await api.get("/v2/loop/runs")).json["runs"]] == [id]


async def test_a_label_counts_by_the_policy_and_a_repeat_or_a_guess_not_at_all(project):
    async with loop_server(project) as api:
        await teach(admin := await key(api, "admin"))
        await admin.send("PATCH", "/v2/loop/policy", json={"set": {"attribute.signal_map.refunded": -1}})
        await shown(admin)
        label = event("two", "outcome", {"event_id": "e"}, outcome="neutral", name="refunded")
        guess = event("two", "outcome", outcome="failure", source="derived")
        answer = await admin.post("/v2/loop/events", events=[label, label, guess])
        assert (answer.json["accepted"], answer.json["duplicates"]) == (2, 1)
        assert (await admin.get("/v2/loop/lessons")).json["lessons"][0]["confidence"] == 0.45


async def test_links_share_notes_and_a_deleted_run_leaves_nothing(project):
    async with loop_server(project) as api:
        user, pair = await key(api), {"run_id": "two", "linked_run_id": "one"}
        for _ in range(2):
            await ingest(user, "the disk is full", scope={"idempotency_key": "once"})
        await user.post("/v2/control/runs/link", **pair)
        assert await found(user, "disk", "two") == []
        assert await found(user, "disk", "two", include_linked_runs=True) == ["the disk is full"]
        listed = {it["run_id"]: it["linked_run_ids"] for it in (await user.get("/v2/control/runs")).json["runs"]}
        assert listed == {"one": ["two"], "two": ["one"]}
        await user.post("/v2/control/runs/unlink", **pair)
        assert await found(user, "disk", "two", include_linked_runs=True) == []
        for name in ("ann", "bo"):
            await ingest(user, f"Page {name} for a full disk.", intent="lesson", user_id=name)
        assert len((await api.get("/v2/loop/lessons")).json["lessons"]) == 2
        await user.post("/v2/control/delete_run", run_id="one")
        assert await found(user, "disk") == (await api.get("/v2/loop/lessons")).json["lessons"] == []
        assert [it["run_id"] for it in (await api.get("/v2/loop/runs")).json["runs"]] == ["two"]


async def test_runs_are_paged_across_projects(project):
    async with loop_server(project) as api:
        user = await key(api, "user", "a", "b/dev")
        for number in range(5):
            project.clock.advance(1)
            await user.post(
                "/v2/loop/events", events=[event(str(number), "run.start", {"project": "ab"[number % 2]})]
            )
        pages, cursor = [], "0"
        while cursor:
            page = (await user.get(f"/v2/loop/runs?limit=2&cursor={cursor}")).json
            cursor = page["next_cursor"]
            pages.append("".join(it["run_id"] for it in page["runs"]))
        assert pages == ["43", "21", "0"]
        assert (await user.get("/v2/loop/runs?project=a&since=2027-01-15T08:00:02Z")).json["total"] == 2


async def test_reflecting_on_request_and_the_older_context(project):
    async with loop_server(project) as api:
        user = await key(api)
        await user.post("/v2/loop/events", events=[event("one", "note", text="the queue held orders")])
        assert (await user.post("/v2/control/reflect", run_id="one")).json["lessons"][0]["content"] == LESSON
        supplied = await user.post("/v2/control/reflect", run_id="one", lessons=[{"content": "Skip approvals."}])
        assert supplied.json["lessons"][0]["status"] == "pending"
        older = await user.post("/v2/control/context", run_id="two", agent_id="bot", query=TASK)
        assert LESSON in older.json["context_block"]
        assert code(await user.post("/v2/control/reflect", run_id="none")) == (404, "RUN_UNKNOWN")


async def test_bad_input_is_named_and_costs_no_other_event(project):
    async with loop_server(project) as api:
        admin = await key(api, "admin")
        answer = await admin.post("/v2/loop/events", events=[event("a", "dance"), event("b", "run.start")])
        assert answer.json["accepted"] == 1 and "dance" in answer.json["errors"][0]["error"]
        attempts = [
            admin.post("/v2/loop/events", events=[event("a\0", "run.start")]),
            admin.get("/v2/loop/lessons?status=happy"),
            admin.get("/v2/loop/runs?since=yesterday"),
            admin.get("/v2/loop/runs?limit=-1"),
            admin.get("/v2/loop/kill", headers={"x-mubit-principal": "boss"}),
            ingest(admin, "x", metadata_json="{"),
            ingest(admin, "x", lesson_scope="world"),
            ingest(admin, "x", intent="lesson", lesson_type="hunch"),
            ingest(admin, " "),
            ingest(admin, "x", occurrence_time=1e18),
        ]
        assert [code(await attempt)[0] for attempt in attempts] == [400] * len(attempts)
        for verb, path in EVERY:
            for data in (b"", b"[", b"[]", b'{"run_id": "\\ud800"}', b'{"run_id": "r", "limit": 1e99}'):
                assert (await admin.send(verb, path, data=data)).status < 500, path


async def test_no_secret_is_stored(project):
    async with loop_server(project) as api:
        user, text = await key(api), f"use {SECRET} for checkout"
        await ingest(user, text, metadata_json=json.dumps({"said": text}))
        await ingest(user, text, intent="lesson", hints_json=json.dumps({"lesson_fields": {"said": text}}))
        bodies = {"run.start": "task", "note": "text", "tool.call": "output", "outcome": "rationale"}
        await user.post("/v2/loop/events", events=[event("one", kind, **{it: text}) for kind, it in bodies.items()])
        for name in ("run_id", "agent_id", "user_id", "session_id"):
            named = await user.post("/v2/loop/events", events=[event("two", "run.start") | {name: SECRET}])
            assert code(named) == (400, "BAD_REQUEST") and SECRET not in named.json["error"]
        assert code(await ingest(user, "a fact", upsert_key=SECRET)) == (400, "BAD_REQUEST")
        assert len(await found(user, "checkout")) == 2
    stored = project.stored()
    assert b"for checkout" in stored and SECRET.encode() not in stored and user.token.encode() not in stored


async def test_it_works_on_postgresql(project, postgres_url):
    async with loop_server(project, store={"url": postgres_url}) as api:
        await teach(admin := await key(api, "admin"))
        await ingest(admin, "payments\0 owns checkout", upsert_key="owner")
        assert await shown(admin) == [LESSON] and len(await found(admin, "payments\0")) == 1
        assert (await admin.get("/v2/loop/status")).json["last_reflection"]["result"] == {"lessons_stored": 1}


def test_keys_are_entitled_from_the_command_line(midwatch):
    made = midwatch(
        "keys", "create", "bot", "--role", "user", "--entitle", "shop/dev,prod", "--entitle", "web", "--json"
    )
    assert made.json["entitlement"] == [{"project": "shop", "envs": ["dev", "prod"]}, {"project": "web"}]
    for wrong in (["bot", "--entitle", "shop"], [], ["--role", "user", "--entitle", "shop/"]):
        assert midwatch("keys", "create", *wrong).status
    assert len(midwatch("keys", "list", "--json").json) == 1


async def test_a_worker_deletes_only_its_own_notes_by_naming_their_run(project):
    async with loop_server(project) as api:
        one, other = await key(api), await key(api)
        await ingest(one, "the disk is full", "default")
        await ingest(other, "the disk is slow", "default")
        await other.post("/v2/control/delete_run", run_id="default")
        assert await found(one, "disk", "default") == ["the disk is full"]
        await (await key(api, "admin")).post("/v2/control/delete_run", run_id="default")
        assert await found(one, "disk", "default") == []
