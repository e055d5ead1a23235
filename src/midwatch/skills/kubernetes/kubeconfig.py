"""The contexts in kubeconfig files, merged as kubectl merges them. The shell skill reads them here too."""

import errno
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from midwatch.config.document import MAX_TOOL_FILE_BYTES
from midwatch.errors import MidwatchError


@dataclass(frozen=True)
class Entry:
    server: str = ""
    user: str = ""
    namespace: str = "default"


@dataclass(frozen=True)
class Kubeconfig:
    current: str = ""
    contexts: dict[str, Entry] = field(default_factory=dict)


def read(files: Sequence[Path]) -> Kubeconfig:
    """The first file to name a thing wins, and one that is not there is skipped."""
    current, contexts, servers = "", dict[str, Any](), dict[str, str]()
    for file in files:
        try:
            if file.stat().st_size > MAX_TOOL_FILE_BYTES:
                raise OSError(errno.EFBIG, f"it is over {MAX_TOOL_FILE_BYTES:,} bytes")
            found = yaml.load(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
            current = current or str(found.get("current-context") or "")
            contexts = {str(it["name"]): dict(it["context"] or {}) for it in found.get("contexts") or ()} | contexts
            clusters = found.get("clusters") or ()
            servers = {str(it["name"]): str((it["cluster"] or {}).get("server") or "") for it in clusters} | servers
        except FileNotFoundError:
            continue
        except (OSError, yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
            # Not in the parser's words, which may quote a credential.
            why = error.strerror if isinstance(error, OSError) else "it is malformed"
            cause = f"The kubeconfig {file} cannot be read: {why}."
            raise MidwatchError(
                "KUBE_BAD_KUBECONFIG", cause, "Mend it until `kubectl config view` works."
            ) from None
    entries = {
        name: Entry(
            servers.get(str(it.get("cluster")), ""),
            str(it.get("user") or ""),
            str(it.get("namespace") or "default"),
        )
        for name, it in contexts.items()
    }
    return Kubeconfig(current, entries)
