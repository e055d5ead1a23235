"""Whether each request was read from the provider's cache, and why not."""

from collections.abc import Iterator

from midwatch import events as e
from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.explain.records import Finding
from midwatch.explain.turns import Request, Turn
from midwatch.messages import Usage
from midwatch.models.choice import describe_model
from midwatch.plumbing.times import HOUR
from midwatch.showing import duration

HIT = 0.8
"""A request is a hit if it read this share of the one before it."""
LEAST_TOKENS = 1024
"""No provider caches a shorter prompt, and some need four times that."""

USUAL_SECONDS = 300

_EPOCHS = {
    "idle": "the conversation had been idle for sessions.idle_seconds, so its prompt was built anew",
    "memory": "text was changed in MEMORY.md or taken out of it",
    "no_history": "the config keeps no history (sessions.max_history, sessions.keep_history)",
    "compaction": "the history was replaced by a summary",
    "stale_thinking": "the provider rejected its earlier thinking, which was taken out of the history",
    "lessons": "lessons that no longer apply were taken out of the history",
}


def findings(turn: Turn, config: Config) -> Iterator[Finding]:
    asked = [(it, it.usage) for it in turn.requests if it.usage and it.purpose.endswith("answer")]
    if not asked:
        return
    if not any(usage.tokens for _, usage in asked):
        yield Finding("note", "The model reports no token counts.")
        return
    read, sent = sum(usage.cache_read_tokens for _, usage in asked), sum(_sent(usage) for _, usage in asked)
    yield Finding("ok" if read else "note", f"{read:,} of {sent:,} input tokens were read from it.")
    missed: dict[tuple[str, str], list[str]] = {}
    for number, (request, usage) in enumerate(asked, 1):
        before = request.previous and request.previous.usage
        if not usage.cache_read_tokens or (before and usage.cache_read_tokens < HIT * _sent(before)):
            missed.setdefault(_why(request, usage, _setting(config)), []).append(str(number))
    for (cause, fix), numbers in missed.items():
        yield Finding("note", f"Request{'s' * (len(numbers) > 1)} {', '.join(numbers)} missed: {cause}.", fix)


def _why(request: Request, usage: Usage, setting: str) -> tuple[str, str]:
    previous, uncounted = request.previous, not (usage.cache_read_tokens or usage.cache_write_tokens)
    if uncounted and setting == "off":
        return "llm.cache is off", "Remove that key."
    if uncounted and _sent(usage) < LEAST_TOKENS:
        return f"a prompt under {LEAST_TOKENS:,} tokens is too short to be cached", ""
    if not previous:
        return "it was the conversation's first, and no other had just sent the same prefix", ""
    if previous.model != request.model:
        return f"the model changed from {previous.model} to {request.model}", ""
    if request.epochs:
        return " and ".join(_epoch(it, previous.prefix) for it in request.epochs), ""
    adapts = setting == "auto" and request.model.startswith("anthropic:")
    lasts = HOUR if setting == "1h" or (adapts and previous.slow) else USUAL_SECONDS
    if (gap := request.began - previous.began) > lasts:
        fix = "This conversation's later ones last an hour." if adapts else "Set llm.cache to 1h if that is usual."
        return f"{duration(gap)} had passed since the last, and the cache had expired", fix * (gap < HOUR)
    if uncounted:
        return "the provider counts no cached tokens: it has no cache, or needs a longer prompt for one", ""
    if previous.usage and not (previous.usage.cache_read_tokens or previous.usage.cache_write_tokens):
        return "the request before it was too short to be cached", ""
    return "nothing in the prompt changed, so the provider dropped the entry", ""


def _epoch(epoch: e.EpochStarted, old: e.Prefix | None) -> str:
    if epoch.reason in _EPOCHS or not old:
        return _EPOCHS.get(epoch.reason, "the prompt was built anew")
    was, now = ({tool.name: tool for tool in prefix.tools} for prefix in (old, epoch.prefix))
    changes = {
        "added": [name for name in now if name not in was],
        "removed": [name for name in was if name not in now],
        "changed": [name for name in now if was.get(name, now[name]) != now[name]],
    }
    if told := "; ".join(f"{verb} {', '.join(names[:5])}" for verb, names in changes.items() if names):
        return f"the tools changed ({told})"
    if old.instructions != epoch.prefix.instructions:
        return "the system prompt changed: bot.system_prompt, persona.md or a skill's prompt"
    return "the model or its window changed"


def _sent(usage: Usage) -> int:
    return usage.tokens - usage.output_tokens


def _setting(config: Config) -> str:
    try:
        return describe_model(config).options.cache
    except MidwatchError:  # the model was given in code, or its key is not in this shell
        return config.settings.llm.cache
