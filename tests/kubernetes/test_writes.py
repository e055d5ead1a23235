"""Each write with its preview, precondition, check and undo, on a real API server."""

import base64
import json

import pytest
from support.project import until
from support.workloads import api, eventually

MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: flags}\ndata:\n  rules: |\n    one\n    two\n"


async def card(agent, tool, **input):
    reply = await agent.invoke(f"kubernetes__{tool}", input, "c")
    assert reply.status == "needs_approval", reply.text
    return reply.pending[-1]


async def approve(agent, card):
    reply = await agent.approve(card.id, confirm=card.phrase)
    assert reply.status == "completed" and not reply.pending, reply.text
    return card


async def undo(agent, done):
    return await approve(agent, (await agent.undo(done.id)).pending[0])


async def checked(agent, clock, seconds):
    """Let the first try of a check end, and have it tried once more, `seconds` later."""

    async def idle():
        return not await agent.desk.store.holds.is_held("c")

    await until(idle)
    clock.advance(seconds)
    return await agent.recover()


async def reports(agent, clock, seconds=16):
    return "\n".join(each.text for each in await checked(agent, clock, seconds))


def replicas(shop):
    return shop.deployment()["spec"]["replicas"]


async def test_a_scale_between_preview_and_approval_runs_nothing_and_shows_the_new_diff(shop, agent):
    shop.deploy()
    first = await card(agent, "scale", name="web", replicas=5)
    assert first.preview.startswith(f"Context admin, namespace {shop.namespace}: scale deployment/web")
    assert "- spec.replicas: 2\n+ spec.replicas: 5" in first.preview
    where = {"context": "admin", "namespace": shop.namespace, "server": shop.cluster.url}
    assert first.target == {**where, "kind": "deployment", "name": "web", "verb": "scale"}
    shop.deploy(replicas=0)
    [anew] = (await agent.approve(first.id)).pending
    assert "- spec.replicas: 0\n+ spec.replicas: 5" in anew.preview and replicas(shop) == 0
    await approve(agent, anew)
    assert replicas(shop) == 5
    await undo(agent, anew)
    assert replicas(shop) == 0


async def test_a_rollback_outlasts_status_churn_and_is_verified_only_once_it_has_arrived(shop, agent, clock):
    pod = shop.bad_rollout()
    asked = await card(agent, "rollback", name="web")
    assert "revision 1" in asked.preview and "+ spec.template.spec.containers[app].image: web:1" in asked.preview
    version = shop.deployment()["metadata"]["resourceVersion"]
    for each in shop.pods(image="web:1"):
        shop.run(each, ready=False)
    eventually(lambda: shop.deployment()["metadata"]["resourceVersion"] != version)
    await approve(agent, asked)
    assert shop.image() == "web:1" and await reports(agent, clock) == ""
    shop.settle(since=0)
    assert await reports(agent, clock) == "", "a pod that has only just started may still crash"
    for each in shop.pods():
        shop.run(each)
    assert "Verified" in await reports(agent, clock) and pod not in shop.pods()


async def test_scaling_voids_a_rollout_unless_an_autoscaler_does_it(shop, agent):
    shop.deploy()
    first = await card(agent, "restart", name="web")
    shop.deploy(replicas=3)
    assert "Replaces its 3 pods" in (await agent.approve(first.id)).pending[0].preview
    shop.cluster.kubectl("autoscale", "deployment/web", "--max=9", "-n", shop.namespace)
    assert "autoscaler web" in (await card(agent, "scale", name="web", replicas=1)).preview
    [asked] = (await agent.invoke("kubernetes__restart", {"name": "web"}, "other")).pending
    shop.deploy(replicas=4)
    await approve(agent, asked)
    assert "restartedAt" in json.dumps(shop.deployment()["spec"]) and replicas(shop) == 4


async def test_a_rollout_that_never_arrives_says_why_and_offers_the_way_back(shop, agent, clock):
    shop.deploy(args=["a && b <ü>"])
    shop.settle()
    before = shop.deployment()["spec"]
    await approve(agent, await card(agent, "set_container", name="web", image="web:3", limits={"memory": "1Gi"}))
    shop.fail_to_pull(*eventually(lambda: shop.pods(image="web:3")))
    [report] = await checked(agent, clock, 301)
    assert "NOT verified" in report.text and "1 pod ImagePullBackOff" in report.text
    await approve(agent, report.pending[0])
    assert shop.deployment()["spec"] == before


async def test_someone_elses_rollout_does_not_pass_for_this_one(shop, agent, clock):
    shop.deploy(replicas=1)
    await approve(agent, await card(agent, "set_container", name="web", image="web:2"))
    shop.deploy(replicas=1, image="web:7")
    shop.settle()
    assert "has been changed since" in await reports(agent, clock, 301)


@pytest.mark.parametrize(("tool", "input"), [("scale", {"replicas": 5}), ("set_container", {"image": "web:2"})])
async def test_a_change_in_the_last_instant_is_caught_by_the_write_itself(
    shop, agent, before_the_write, tool, input
):
    shop.deploy()
    before_the_write(f'"$real" scale deployment/web --replicas=3 -n {shop.namespace} >/dev/null')
    [anew] = (await agent.approve((await card(agent, tool, name="web", **input)).id)).pending
    assert (replicas(shop), shop.image()) == (3, "web:1")
    assert "replicas: 3" in anew.preview or "its 3 pods" in anew.preview


async def test_a_new_object_of_the_same_name_is_not_deleted(shop, agent, before_the_write):
    shop.api("POST", "configmaps", {"metadata": {"name": "flags"}})
    before_the_write(
        "; ".join(f'"$real" {verb} configmap flags -n {shop.namespace}' for verb in ("delete", "create"))
    )
    asked = await card(agent, "delete", resource_type="cm", name="flags")
    assert (await agent.approve(asked.id, confirm=asked.phrase)).pending and shop.api("GET", "configmaps/flags")


@pytest.mark.parametrize("end", ["kill -9 $$", "echo 'Unable to connect to the server: EOF' >&2; exit 1"])
async def test_a_write_whose_kubectl_was_cut_off_is_uncertain(shop, agent, before_the_write, end):
    shop.deploy()
    before_the_write(f'"$real" "$@" >/dev/null; {end}')
    asked = await card(agent, "scale", name="web", replicas=3)
    await agent.approve(asked.id)
    assert [each.id for each in await agent.desk.calls(uncertain=True)] == [asked.id] and replicas(shop) == 3


async def test_a_refused_dry_run_is_a_failed_preview_and_nothing_is_sent(shop, agent):
    shop.deploy(env=[{"name": "DSN", "value": "only-in-the-spec"}])
    asked = await card(agent, "set_container", name="web", limits={"memory": "lots"})
    assert asked.preview.startswith("FAILED") and "quantities must match" in asked.preview
    assert "only-in-the-spec" not in asked.preview and len(asked.preview) < 500
    assert "Approving sends nothing" in asked.preview
    reply = await agent.approve(asked.id)
    assert reply.error.code == "KUBE_REFUSED" and reply.text.startswith("Nothing was sent")


async def test_the_card_names_the_object_that_kubectl_reads_from_a_manifest(agent):
    asked = await card(agent, "apply", manifest=MAP.replace("flags}", "flags, <<: {name: other}}"))
    assert f"create configmap/{asked.target['name']} " in asked.preview and asked.target["name"] == "other"


async def test_a_new_pod_is_verified_only_once_it_is_ready(shop, agent, clock):
    spec = {"containers": [{"name": "app", "image": "web:1"}]}
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}, "spec": spec}
    await approve(agent, await card(agent, "apply", manifest=json.dumps(manifest)))
    assert await reports(agent, clock) == ""
    shop.run(shop.api("GET", "pods/one"))
    assert "Verified" in await reports(agent, clock)


async def test_what_cannot_help_gets_an_answer_and_no_card(shop, agent):
    shop.deploy()
    for tool, input, said in [
        ("scale", {"name": "web", "replicas": 2}, "already so"),
        ("scale", {"name": "wbe", "replicas": 1}, '"wbe" not found'),
        ("rollback", {"name": "web"}, "no earlier revision"),
        ("set_container", {"name": "web", "container": "ap", "image": "x"}, 'Did you mean "app"'),
        ("apply", {"manifest": f"{MAP}---\n{MAP}"}, "one object"),
        ("apply", {"manifest": "a: [b"}, "no valid YAML"),
    ]:
        reply = await agent.invoke(f"kubernetes__{tool}", input)
        assert reply.status == "error" and said in reply.text


async def test_deleting_a_pod_takes_a_click_and_holds_once_it_is_replaced(shop, agent, clock):
    shop.deploy(replicas=1)
    shop.settle()
    asked = await approve(agent, await card(agent, "delete", name=shop.pods()[0]["metadata"]["name"]))
    assert asked.level == "approve" and await reports(agent, clock) == ""
    eventually(lambda: len(shop.pods()) == 2)
    shop.settle()
    assert "Verified" in await reports(agent, clock)


async def test_deleting_anything_else_takes_a_phrase_and_can_be_undone(shop, agent, clock):
    shop.deploy()
    before = shop.deployment()["spec"]
    asked = await card(agent, "delete", resource_type="deployments.v1.apps", name="web")
    assert (asked.level, asked.phrase) == ("confirm", f"delete admin {shop.namespace} deployment web")
    assert shop.deployment()
    await approve(agent, asked)
    assert shop.deployment() is None
    await reports(agent, clock)
    assert [each.verified for each in await agent.desk.calls() if each.id == asked.id] == [True]
    await undo(agent, asked)
    assert shop.deployment()["spec"] == before
    whole = await card(agent, "delete", resource_type="ns", name=shop.namespace, namespace="default")
    assert whole.target["namespace"] == shop.namespace and "Everything in it" in whole.preview


async def test_cordon(shop, agent):
    def cordoned():
        return api(shop.cluster, "GET", f"/api/v1/nodes/{shop.kubelet.name}")["spec"].get("unschedulable")

    asked = await card(agent, "cordon", node=shop.kubelet.name)
    shop.kubelet.report(pressure="DiskPressure")
    await approve(agent, asked)
    assert cordoned() and (asked.target["verb"], asked.target["namespace"]) == ("cordon", "")
    assert (await undo(agent, asked)).target["verb"] == "uncordon" and not cordoned()


async def test_apply_creates_changes_and_puts_back(shop, agent, clock):
    made = await approve(agent, await card(agent, "apply", manifest=MAP + "  old: x\n"))
    changed = await approve(agent, await card(agent, "apply", manifest=MAP.replace("two", "a && <ü>")))
    assert "-   two\n+   a && <ü>" in changed.preview and "- data.old: x" in changed.preview
    assert shop.api("GET", "configmaps/flags")["data"] == {"rules": "one\na && <ü>\n"}
    await reports(agent, clock)
    assert [each.verified for each in await agent.desk.calls() if each.id == changed.id] == [True]
    await undo(agent, changed)
    assert shop.api("GET", "configmaps/flags")["data"] == {"rules": "one\ntwo\n", "old": "x"}
    assert (await undo(agent, made)).level == "confirm" and shop.api("GET", "configmaps/flags") is None


async def test_a_service_gets_real_ports_and_not_those_of_the_dry_run(shop, agent):
    service = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {type: NodePort, ports: [%s]}"
    shop.cluster.kubectl("apply", "-n", shop.namespace, "-f-", input=service % "{name: a, port: 80}")
    before = shop.api("GET", "services/web")["spec"]
    await approve(agent, await card(agent, "apply", manifest=service % "{name: a, port: 80}, {name: b, port: 81}"))
    after = shop.api("GET", "services/web")["spec"]
    assert (after["clusterIP"], after["ports"][0]) == (before["clusterIP"], before["ports"][0])
    assert 30000 <= after["ports"][1]["nodePort"] <= 32767


async def test_no_value_of_a_secret_is_shown_or_stored(shop, agent, project):
    def secret(**fields):
        return json.dumps({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, **fields})

    shop.cluster.kubectl("apply", "-n", shop.namespace, "-f-", input=secret(stringData={"a": "correct horse"}))
    shop.deploy(env=[{"name": "DB_SECRET_NAME", "value": "db"}, {"name": "SIGNING_KEY", "value": "correct horse"}])
    said = [
        await agent.invoke(f"kubernetes__{tool}", input, tool + str(number))
        for number, (tool, input) in enumerate(
            [
                ("apply", {"manifest": secret(stringData={"a": "new"})}),
                ("apply", {"manifest": secret(type="kubernetes.io/tls")}),
                ("apply", {"manifest": secret(data={"b": "no base64"})}),
                ("delete", {"resource_type": "secret", "name": "db"}),
                ("describe_resource", {"resource_type": "secret", "name": "db"}),
                ("check", {"resource_type": "secret", "name": "db"}),
                ("describe_resource", {"resource_type": "deployment", "name": "web"}),
            ]
        )
    ]
    assert "- data.a: (hidden)\n+ data.a: (hidden)" in said[0].pending[0].preview
    assert "DB_SECRET_NAME:  db" in said[-1].text and "SIGNING_KEY: (hidden)" in said[-1].text
    await approve(agent, said[0].pending[0])
    shop.deploy(image="web:2")
    said.append(await agent.invoke("kubernetes__diagnose", {"name": "web"}))
    assert "env[SIGNING_KEY].value: (hidden)" in said[-1].text
    stored = project.stored()
    assert b"(hidden)" in stored
    for value in b"correct horse", base64.b64encode(b"correct horse")[:16]:
        assert value not in stored + repr(said).encode()


async def test_a_stateful_set_goes_back_to_a_revision(shop, agent):
    def template(image):
        return {"metadata": {"labels": {"app": "db"}}, "spec": {"containers": [{"name": "db", "image": image}]}}

    spec = {"selector": {"matchLabels": {"app": "db"}}, "template": template("db:2")}
    made = shop.api("POST", "statefulsets", {"metadata": {"name": "db"}, "spec": spec})
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": made["metadata"]["uid"]}
    for number in 1, 2:  # as its controller, which does not run here, would
        metadata = {"name": f"db-{number}", "labels": {"app": "db"}, "ownerReferences": [owner]}
        kept = json.loads(json.dumps(made["spec"]["template"]).replace("db:2", f"db:{number}"))
        data = {"spec": {"template": {"$patch": "replace", **kept}}}
        shop.api("POST", "controllerrevisions", {"metadata": metadata, "revision": number, "data": data})
    await approve(agent, await card(agent, "rollback", resource_type="sts", name="db"))
    assert shop.api("GET", "statefulsets/db")["spec"]["template"]["spec"]["containers"][0]["image"] == "db:1"
