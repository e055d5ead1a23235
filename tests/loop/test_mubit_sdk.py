"""Mubit's own SDK, command and LangGraph adapter, unmodified, against a real server. The model is scripted."""

import asyncio
import json
import textwrap

from support.emulators import program
from support.loop import LESSON, REFLECTION, TASK, child, key, loop_server, reflected, teach
from support.manual import quoted

from midwatch.testing import ScriptedModel


async def pinned(client, name, *arguments, **variables):
    """With no endpoint the SDK would call its vendor."""
    assert client.host.url.startswith("http://127.0.0.1:")
    own = {"MUBIT_ENDPOINT": client.host.url, "MUBIT_TRANSPORT": "http", "MUBIT_API_KEY": client.token}
    return await child(program(name, "mubit"), *arguments, **variables, **own)


async def sdk(client, code, **variables):
    """What the code leaves in `result`, and its warnings."""
    source = f"import json, os, mubit\nTASK = {TASK!r}\n{textwrap.dedent(code)}\nprint(json.dumps(result))"
    status, out, err = await pinned(client, "python", "-c", source, **variables)
    assert status == 0, err
    return json.loads(out), err


async def mubit(client, *arguments):
    status, out, err = await pinned(client, "mubit", *arguments, "--json")
    return status, json.loads(out or json.dumps({"failed": err}))


async def test_doctor_accepts_the_key_that_the_command_prints_and_no_other(project):
    async with loop_server(project) as api:
        made = await asyncio.to_thread(project.json, "keys", "create", "--role", "admin")
        (status, report), (refused, why) = await asyncio.gather(
            mubit(api.using(made["key"]), "doctor"), mubit(api.using("mwk_wrong"), "doctor")
        )
    assert (status, report["warnings"], report["mode"], report["policy_version"]) == (0, [], "loop_v1", "starter@1")
    assert (refused, why["mode"]) == (1, "unauthorized")


WRAPPED = """
    from types import SimpleNamespace as N
    prompts = []

    def create(**request):
        prompts.append(request["messages"])
        message = N(role="assistant", content="Restarted it at once.", tool_calls=None)
        return N(choices=[N(message=message)], model="m", usage=None)

    mubit.init(agent="ops", instrument=False, on_error="raise")
    model = mubit.wrap_openai(N(chat=N(completions=N(create=create))), is_async=False)
"""


async def test_it_learns_from_a_captured_correction_in_run_one_and_gets_the_lesson_in_run_two(project):
    model, scope = ScriptedModel(REFLECTION), {"MUBIT_PROJECT": "shop", "MUBIT_ENV": "prod"}
    one = """
    with mubit.run() as run:
        said = "No, you should have drained the queue first."
        model.chat.completions.create(model="m", messages=[{"role": "user", "content": said}])
    result = run.run_id
    """
    two = """
    with mubit.run(task=TASK):
        model.chat.completions.create(model="m", messages=[{"role": "user", "content": TASK}])
        receipt = mubit.outcome(good=True)
    with mubit.run(env="dev", inject="manual"):
        elsewhere = mubit.context(TASK)
    result = [json.dumps(prompts), receipt.sent, elsewhere.units, elsewhere.scope["env"], elsewhere["empty_reason"]]
    """
    async with loop_server(project, model) as api:
        user = await key(api, "user", "shop", "billing")
        run, warnings = await sdk(user, WRAPPED + one, **scope)
        await reflected(api)
        assert "drained the queue first" in model.requests[0].messages[0].text and not warnings
        model.then = '{"lessons": []}'
        (prompts, *rest), _ = await sdk(user, WRAPPED + two, **scope)
        assert LESSON in prompts and "<memory_context" in prompts
        assert rest == [True, [], "dev", "no_lessons"]
        (_, status), (_, timeline) = await asyncio.gather(
            mubit(user, "status", "--agent", "ops"), mubit(user, "transitions", "--run-id", run)
        )
        (lesson,) = (await user.get("/v2/loop/lessons")).json["lessons"]
    assert (lesson["project"], lesson["env"], lesson["scope"], lesson["confidence"]) == (
        "shop",
        "prod",
        "session",
        0.55,
    )
    assert status["status"]["last_injection"]["unit_ids"] == [lesson["id"]]
    assert status["lessons"] == {"count": 1, "by_state": {"active": 1}}
    assert [it["reason"] for it in timeline["transitions"]] == ["distilled"]


async def test_its_langgraph_adapter_stores_and_finds_items(project):
    code = """
    from mubit_langgraph import MubitStore
    store = MubitStore(endpoint=os.environ["MUBIT_ENDPOINT"], api_key=os.environ["MUBIT_API_KEY"])
    ann, bo = ("memories", "ann"), ("memories", "bo")
    store.put(ann, "k1", {"text": "Ann owns the billing service", "team": "red"})
    store.put(ann, "k1", {"text": "Ann owns the checkout service", "team": "blue"})
    store.put(ann, "k2", {"text": "The pager rotates on Monday, says k1"})
    store.put(bo, "k1", {"text": "Bo owns the search service"})
    store.put(ann, "l", {"text": "Page Ann before a failover", "intent": "lesson"})
    store.put(bo, "l", {"text": "Page Bo before a failover", "intent": "lesson"})
    def texts(space, query):
        return [it.value["text"] for it in store.search(space, query=query)]
    found = texts(ann, "owns service")
    assert "billing" not in str(found) and "Bo" not in str(found)
    result = [found[:1], texts(bo, "owns service"), texts(bo, "failover"), store.get(ann, "k1").value]
    """
    async with loop_server(project) as api:
        result, _ = await sdk(await key(api), code)
    assert result == [
        ["Ann owns the checkout service"],
        ["Bo owns the search service"],
        ["Page Bo before a failover"],
        {"text": "Ann owns the checkout service", "metadata": {"team": "blue"}},
    ]


async def test_its_helpers_remember_and_recall_in_the_env_of_their_run(project):
    code = """
    mubit.init(agent="ops", instrument=False, on_error="raise", project="shop", env="prod")
    def texts(**options):
        return [it["content"] for it in mubit.recall("who owns checkout", **options)["evidence"]]
    with mubit.run() as one:
        job = mubit.remember("payments owns checkout", visibility="global", lane="owners")
        mubit.remember("Sam owns checkout tonight")
        both = sorted(texts())
    with mubit.run():
        result = [job["done"], both, texts(), texts(lane="other"), sorted(texts(run_id=one.run_id)) == both]
    """
    async with loop_server(project) as api:
        result, _ = await sdk(await key(api, "user", "shop/prod"), code)
    both = ["Sam owns checkout tonight", "payments owns checkout"]
    assert result == [True, both, both[1:], [], True]


async def test_its_client_manages_the_loop_and_knows_each_refusal(project):
    code = """
    def refusal(work):
        try:
            work()
        except mubit.MubitError as error:
            return error
    admin = mubit.Client()
    made = admin.keys.create(name="shop bot", entitlement="shop/prod")
    user = mubit.Client(api_key=made["api_key"])
    place = {"project": "shop", "env": "prod"}
    job = user.memory.remember("Warm the cache after a deploy.", kind="lesson", run_id="r", **place)
    (proposal,) = admin.proposals.list(**place)
    lesson = admin.proposals.resolve(proposal["id"], "accept")["lesson"]["id"]
    outside = refusal(lambda: user.memory.remember("x", run_id="q", project="shop", env="dev"))
    result = {
        "job": user.jobs.get(job["job_id"], run_id="r").done,
        "outside": [type(outside).__name__, outside.project, outside.env, outside.grants],
        "kill": str(refusal(lambda: user.kill.set(on=True))),
        "condition": type(refusal(lambda: user.lessons.create("x", run_id="r", lesson_condition="(("))).__name__,
        "keys": "gate.mode" in refusal(lambda: admin.policy.set({"gate.mood": "x"})).valid_keys,
        "mode": admin.policy.set({"gate.mode": "propose"}, **place)["effective"]["gate"]["mode"],
        "diff": admin.policy.diff(from_env="dev", to_env="prod", project="shop")["added"],
        "promoted": admin.policy.promote("prod", "dev", project="shop")["lessons_copied"],
        "credit": user.outcomes.record(run_id="r", reference_id=lesson, outcome="success")["updated_confidence"],
        "runs": [it["run_id"] for it in user.runs.history(project_id="shop")["runs"]],
        "unserved": type(refusal(lambda: admin.memory.health(run_id="r"))).__name__,
        "deleted": [user.runs.delete("r")["success"], admin.lessons.list(**place)],
        "revoked": [admin.keys.delete(made.id)["deleted"], refusal(lambda: user.kill.get()).status_code],
    }
    """
    async with loop_server(project) as api:
        result, _ = await sdk(await key(api, "admin"), code)
    assert "principal worker cannot set the kill switch; needs admin" in result.pop("kill")
    assert result == {
        "job": True,
        "outside": ["EntitlementError", "shop", "dev", ["shop/prod"]],
        "condition": "LessonRejected",
        "keys": True,
        "mode": "propose",
        "diff": {"gate.mode": "propose"},
        "promoted": 1,
        "credit": 0.6,
        "runs": ["r"],
        "unserved": "UnsupportedFeatureError",
        "deleted": [True, []],
        "revoked": [True, 401],
    }


async def test_it_gives_the_reason_for_a_kill_switch_and_for_a_wrong_key(project):
    code = """
    mubit.init(agent="bot", instrument=False)
    with mubit.run(inject="manual"):
        result = [(it.reason, it.units) for it in (mubit.context(TASK), mubit.context(TASK))]
        result.append(mubit.outcome(good=False).sent)
    """
    async with loop_server(project) as api:
        await teach(admin := await key(api, "admin"))
        assert (await mubit(admin, "kill", "on", "--reason", "bad deploy"))[1]["on"]
        (killed, said), (rejected, told) = await asyncio.gather(sdk(admin, code), sdk(api.using("wrong"), code))
    assert (killed, said.count("bad deploy")) == ([["killed", []]] * 2 + [True], 1)
    assert (rejected, told.count("rejected by")) == ([["unauthorized", []]] * 2 + [False], 1)


async def test_a_recall_whose_env_cannot_be_told_is_refused_and_reads_no_other(project):
    code = """
    def texts():
        try:
            return [it["content"] for it in mubit.recall("who owns checkout")["evidence"]]
        except mubit.MubitError as error:
            return "--entitle" in str(error)
    mubit.init(agent="ops", instrument=False, on_error="raise")
    result = []
    for env in ("dev", "prod"):
        with mubit.run(env=env, inject="manual"):
            mubit.remember(f"{env} owns checkout", visibility="global")
            result.append(texts())
    for env in ("prod", "dev"):
        with mubit.run(env=env, inject="manual"):
            result.append(texts())
            mubit.context("nothing alike")
            result.append(texts())
    with mubit.run(inject="manual"):
        mubit.remember("the pager rotates")
        result.append(texts()[:1])
    """
    async with loop_server(project) as api:
        result, _ = await sdk(await key(api, "admin"), code)
    dev, prod = ["dev owns checkout"], ["prod owns checkout"]
    assert result == [dev, prod, True, prod, True, dev, dev]


def test_the_manuals_commands(reader):
    reader.install("mubit", program("mubit", "mubit"))
    reader.follow("midwatch run")
    assert "loop_v1" in reader.follow(quoted("loop.md", "mubit doctor"))[-1].out
