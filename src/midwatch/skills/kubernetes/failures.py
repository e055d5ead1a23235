"""Makes one clear error of what kubectl prints when it fails."""

import re

from midwatch.errors import MidwatchError

NOT_FOUND, REFUSED, UNREACHABLE, UNANSWERED = "KUBE_NOT_FOUND", "KUBE_REFUSED", "KUBE_UNREACHABLE", "KUBE_NO_ANSWER"
FORBIDDEN, MOVED = "KUBE_FORBIDDEN", "KUBE_MOVED"

_LOG_LINE = re.compile(r"^(?:[EWI]\d{4} |Warning: ).*\n?", re.MULTILINE)
_RBAC = re.compile(r'User "(.*?)" cannot (\w+) resource "(.*?)" in API group "(.*?)"(?: in the namespace "(.*?)")?')
_ANSWER = re.compile(r"Error from server(?: \((\w+)\))?: ")
_PATCHED = re.compile(r'patch: Invalid value: "(?:[^"\\]|\\.)*+": ')
_NO_VERDICT = ("Timeout", "ServerTimeout", "InternalError", "ServiceUnavailable", None)
_REJECTED = re.compile(
    r"\AThe .* is invalid|\AThe request is invalid|denied the request|failed calling webhook|error validating"
    r"|doesn't have a resource type|no matches for kind|does not match the namespace|error parsing|is not valid for"
)
_NOT_LOGGED_IN = re.compile(
    r"must be logged in|Unauthorized|getting credentials|provide credentials|enter Username"
)
_NEVER_SENT = re.compile(r"was refused|dial tcp|x509:|tls: failed to verify|TLS handshake")


def explain(printed: str, context: str, server: str) -> MidwatchError:
    """After any code but `UNANSWERED`, it is certain that nothing was changed."""
    text = _LOG_LINE.sub("", printed).strip().removeprefix("error: ")
    # An error may quote the whole object or patch, with the values of its variables and annotations.
    text = _PATCHED.sub("", text)
    if (last := text.rfind("}")) - (first := text.find("{")) > 40 and first >= 0:
        text = f"{text[:first]}{{…}}{text[last + 1 :]}"
    answer = _ANSWER.match(text)
    said = " ".join(text[answer.end() if answer else 0 :].split()).rstrip(".") or "kubectl ended without a word"
    if rbac := _RBAC.search(text):
        user, verb, resource, group, namespace = rbac.groups()
        where = f"in namespace {namespace}" if namespace else "across the cluster"
        role = f"a {'Role there' if namespace else 'ClusterRole'} that allows {verb} on {resource}"
        cause = f"RBAC in context {context} does not let {user} {verb} {resource} {where}."
        return MidwatchError(FORBIDDEN, cause, f"Bind that user to {role}{group and f' (API group {group})'}.")
    if answer and answer[1] == "NotFound":
        return MidwatchError(NOT_FOUND, f"In context {context}: {said}.", "Check the name and the namespace.")
    if (answer and answer[1] not in _NO_VERDICT) or _REJECTED.search(text):
        return MidwatchError(REFUSED, f"Context {context} refused it: {said}.", "Correct what it names.")
    if not answer and _NOT_LOGGED_IN.search(text):
        fix = "Renew them. A credential plugin sees only the variables named in `skills.config.kubernetes.env`."
        return MidwatchError("KUBE_UNAUTHORIZED", f"Context {context} has no valid credentials: {said}.", fix)
    if not answer and _NEVER_SENT.search(text):
        return unreachable(context, server, said)
    fix = "Check the cluster's health: `midwatch doctor` tries each context."
    return MidwatchError(UNANSWERED, f"kubectl failed in context {context}: {said}.", fix)


def unreachable(context: str, server: str, why: str, code: str = UNREACHABLE) -> MidwatchError:
    cause = f"Context {context} cannot reach {server}: {why}."
    return MidwatchError(code, cause, "Check the network, and that context's server in the kubeconfig.")
