"""The manual's commands and output, on a real API server. The kubelet is a stand-in."""

import json

from support.manual import quoted, shows


def test_a_diagnosis_a_card_and_the_rules(shop, project, reader):
    reader.install("kubectl", shop.cluster.programs / "kubectl")
    shop.bad_rollout(log="starting web\npanic: DATABASE_URL is not set\n")
    reader.fills["shop"] = shop.namespace

    def ours(shown):
        names = {"shop": shop.namespace, "prod": "admin", "web-5dd8b6bb45-b99nc": "web-…", "node-2": "…", "4m": "…"}
        for theirs, name in names.items():
            shown = shown.replace(theirs, name)
        return shown

    assert "CrashLoopBackOff" in reader.follow(quoted("kubernetes.md", "midwatch doctor"))[-1].out
    told = reader.midwatch("tools", "call", "kubernetes__diagnose", json.dumps({"name": "web"})).out
    shows(ours(quoted("kubernetes.md", "CrashLoopBackOff")), told)
    [card] = reader.midwatch("tools", "call", "kubernetes__rollback", '{"name": "web"}', "--json").json["pending"]
    shows(ours(quoted("kubernetes.md", "dry run")), card["preview"])
    assert "approve" in reader.follow(quoted("rules.md", "rules replay"))[0].out
