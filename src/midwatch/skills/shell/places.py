"""Where each program of a command acts, so that `human.rules` binds kubectl here too."""

from collections.abc import Mapping
from contextlib import suppress

from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.skills.kubernetes import argv, kubeconfig, needs
from midwatch.skills.shell.judge import Ruling

# Even where they write, these start no other program and talk to no cluster.
_LOCAL = {
    *("systemctl", "service", "supervisorctl", "journalctl", "sysctl", "kill", "pkill", "killall", "df", "du"),
    *("ls", "cat", "head", "tail", "grep", "wc", "jq", "echo", "tee", "rm", "rmdir", "mkdir", "mv", "cp", "ln"),
    *("touch", "truncate", "chmod", "chown", "chgrp", "gzip", "gunzip", "ping", "dig", "host", "nslookup", "sleep"),
}
_NO_CLUSTER = {"context": "", "namespace": "", "verb": ""}


def parts(ruling: Ruling, config: Config, env: Mapping[str, str]) -> list[dict[str, str]]:
    """One for each program. A key that cannot be told is left out."""
    merged = kubeconfig.Kubeconfig()
    others = [reads for words, reads in ruling.programs if words[0] != "kubectl"]
    # Another program that writes could write the kubeconfig first.
    if len(others) < len(ruling.programs) and all(others):
        default = f"{env.get('HOME', '~')}/.kube/config"
        with suppress(MidwatchError):  # kubectl will say what is wrong with it
            merged = kubeconfig.read(needs.kubeconfigs(config, env.get("KUBECONFIG") or default))

    def part(program: str, arguments: tuple[str, ...], reads: bool) -> dict[str, str]:
        if program == "kubectl":
            return argv.target(arguments, merged)
        return _NO_CLUSTER if program in _LOCAL or (reads and program != "helm") else {}

    return [part(words[0], words[1:], reads) for words, reads in ruling.programs] or [{}]


def shown(parts: list[dict[str, str]]) -> dict[str, str] | None:
    """For the card, where the command has one kubectl and nothing that cannot be told."""
    acting = [part for part in parts if part != _NO_CLUSTER]
    return {key: value for key, value in acting[0].items() if value} or None if len(acting) == 1 else None
