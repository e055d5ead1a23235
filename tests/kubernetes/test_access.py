"""When the skill loads, which contexts it may use, and what it says when it cannot get through."""

import json
import os

import pytest
from support.servers import free_port

from midwatch.doctor.examination import examine


async def findings(project):
    return [each async for each in examine(str(project.config), seconds=60) if each.name == "kubernetes"]


async def test_without_a_cluster_it_costs_no_prompt_anything(project, monkeypatch):
    async def diagnose():
        async with project.open() as agent:
            return await agent.invoke("kubernetes__diagnose", {})

    absent = await diagnose()
    assert absent.error.code == "TOOL_UNKNOWN" and "no kubeconfig" in absent.text
    monkeypatch.setenv("KUBECONFIG", str(project.write("kubeconfig", "")))
    assert (await diagnose()).error.code != "TOOL_UNKNOWN"


@pytest.mark.parametrize(
    ("fault", "code", "said"),
    [
        ("kubectl", "PROGRAM_MISSING", "no program kubectl"),
        ("context", "KUBE_CONTEXT_UNKNOWN", 'Did you mean "admin"?'),
        ("rbac", "KUBE_FORBIDDEN", "RBAC in context nobody"),
        ("server", "KUBE_UNREACHABLE", "cannot reach https://127.0.0.1:"),
        ("token", "KUBE_UNAUTHORIZED", "no valid credentials"),
        ("file", "KUBE_NO_KUBECONFIG", "nowhere"),
        ("yaml", "KUBE_BAD_KUBECONFIG", "it is malformed"),
    ],
)
async def test_each_fault_gives_one_clear_message_which_doctor_finds_first(
    shop, project, configure, kubeconfig, monkeypatch, fault, code, said
):
    closed = [{"name": "test", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}]
    {
        "kubectl": lambda: monkeypatch.setenv("PATH", str(project.folder)),
        "context": lambda: configure(context="admn"),
        "rbac": lambda: configure(context="nobody"),
        "server": lambda: configure(kubeconfig=kubeconfig(clusters=closed)),
        "token": lambda: configure(kubeconfig=kubeconfig(users=[{"name": "admin", "user": {"token": "expired"}}])),
        "file": lambda: configure(kubeconfig="nowhere"),
        "yaml": lambda: configure(kubeconfig=str(project.write("kubeconfig", "a: [b"))),
    }[fault]()
    [problem] = [each for each in await findings(project) if each.status != "ok"]
    assert (problem.status, problem.code) == ("problem", code) and said in f"{problem.message} {problem.fix}"
    async with project.open() as agent:
        for tool, input in ("diagnose", {}), ("get_logs", {"pod": "web-0"}):
            error = (await agent.invoke(f"kubernetes__{tool}", input)).error
            assert error.code == code and said in error.message and "\n" not in error.message
        write = await agent.invoke("kubernetes__restart", {"name": "web"})
        assert said in (write.pending[0].preview if write.pending else write.text)


async def test_a_role_that_may_only_read_one_namespace_and_scale(shop, project, configure):
    shop.bad_rollout()
    for name, verbs, what in (
        ("read", "get,list", "pods,pods/log,events,deploy,rs"),
        ("scale", "get,patch", "deployments/scale"),
    ):
        shop.cluster.kubectl("create", "role", name, f"--verb={verbs}", f"--resource={what}", "-n", shop.namespace)
        shop.cluster.kubectl("create", "rolebinding", name, f"--role={name}", "--user=nobody", "-n", shop.namespace)
    configure(context="nobody")
    [_, warning] = await findings(project)
    assert warning.status == "warning" and "list nodes, patch deployments, delete pods" in warning.message
    async with project.open() as agent:
        text = (await agent.invoke("kubernetes__diagnose", {"name": "web"})).text
        assert "panic" in text and "does not let nobody list nodes" in text
        [refused] = (await agent.invoke("kubernetes__rollback", {"name": "web"})).pending
        assert refused.preview.startswith("FAILED") and "does not let nobody patch deployments" in refused.preview
        await agent.approve((await agent.invoke("kubernetes__scale", {"name": "web", "replicas": 1})).pending[0].id)
    assert shop.deployment()["spec"]["replicas"] == 1


async def test_only_the_listed_contexts_can_be_named(project, configure):
    async def pods():
        async with project.open() as agent:
            return await agent.invoke("kubernetes__get_pods", {"context": "nobody"})

    assert (await pods()).error.code == "KUBE_CONTEXT_NOT_ALLOWED"
    configure(contexts=["admin", "nobody"])
    assert (await pods()).error.code == "KUBE_FORBIDDEN"
    assert [each.status for each in await findings(project)] == ["ok", "ok", "problem"]


async def test_a_change_to_the_kubeconfig_cannot_redirect_an_approved_write(shop, project, configure, kubeconfig):
    shop.deploy()
    configure(kubeconfig=kubeconfig(), context=None)
    assert (await findings(project))[-1].code == "KUBE_CONTEXT_UNPINNED"
    original = json.loads(shop.cluster.kubeconfig.read_text())
    [cluster], prod = original["clusters"], {**original["contexts"][0], "name": "prod"}
    elsewhere = {**cluster, "cluster": {**cluster["cluster"], "server": shop.cluster.url + "/"}}
    async with project.open() as agent:
        [card] = (await agent.invoke("kubernetes__scale", {"name": "web", "replicas": 5})).pending
        kubeconfig(clusters=[elsewhere])
        [card] = (await agent.approve(card.id)).pending
        kubeconfig(clusters=[elsewhere], contexts=[prod], **{"current-context": "prod"})
        [card] = (await agent.approve(card.id)).pending
    assert card.preview.startswith("Context prod") and shop.deployment()["spec"]["replicas"] == 2


async def test_no_input_becomes_a_flag_a_list_or_another_path(agent):
    for tool, input in [
        ("get_pods", {"namespace": "a/secrets?"}),
        ("get_logs", {"pod": "--help"}),
        ("get_logs", {"pod": "web", "container": "-f"}),
        ("describe_resource", {"resource_type": "pods,secrets", "name": "db"}),
        ("describe_resource", {"resource_type": "pod", "name": ""}),
        ("diagnose", {"name": "../secrets/db"}),
        ("delete", {"name": "--all"}),
        ("delete", {"resource_type": "--all", "name": "web"}),
        ("cordon", {"node": "-l=a"}),
    ]:
        assert (await agent.invoke(f"kubernetes__{tool}", input)).error.code == "TOOL_BAD_INPUT", input


async def test_kubectl_sees_only_the_variables_that_it_is_given(shop, project, configure, monkeypatch):
    seen = project.folder / "seen"
    project.write("bin/kubectl", f'#!/bin/sh\nenv > {seen}\nexec {shop.cluster.programs}/kubectl "$@"').chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    project.write(".env", "CLOUD_ROLE=reader\nOTHER=thing")
    configure(env=["CLOUD_ROLE"])
    async with project.open() as agent:
        assert (await agent.invoke("kubernetes__get_pods", {})).status == "completed"
    assert "CLOUD_ROLE=reader" in seen.read_text() and "OTHER" not in seen.read_text()


async def test_mithais_keys_load_and_a_context_outside_the_list_does_not(project):
    project.configure(skills={"config": {"kubernetes": {"timeout": 5, "alert_channel": "C1", "contexts": ["a"]}}})
    assert "has no effect" in project.cli("doctor").stdout
    project.configure(skills={"config": {"kubernetes": {"context": "b", "contexts": ["a"]}}})
    assert "should be one of `contexts`" in project.cli("tools", "list").stderr


async def test_a_rule_on_a_namespace_binds_a_list_of_all(shop, project):
    rule = {"tools": "kubernetes__*", "when": 'target.namespace == "payments"', "level": "deny"}
    project.configure(human={"rules": [rule]})
    async with project.open() as agent:
        checks = [await agent.check("kubernetes__get_pods", {"all_namespaces": it}) for it in (False, True)]
    assert [each.level for each in checks] == ["auto", "deny"]


@pytest.mark.parametrize(("tools", "codes"), [("kubernetes__*", ["KUBE_RULES_MISS_SHELL"]), ("*", [])])
async def test_doctor_warns_of_rules_that_the_shell_gets_around(shop, project, tools, codes):
    project.configure(human={"rules": [{"tools": tools, "quorum": 2}]})
    assert [each.code for each in await findings(project) if each.status != "ok"] == codes
