"""What a tool asks for, made fit to store: what is shown is redacted, and the rest is sealed."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from midwatch.gate import asking
from midwatch.records import Call, Choice, Option, Prepared, Verdict, Wait, new_id
from midwatch.showing import clip
from midwatch.tools import Choose, Context, Needs
from midwatch.wording import fold

MOST_OPTIONS = 1000


def dependency(needs: Needs, ctx: Context) -> Call:
    return replace(
        ctx.call,
        id=new_id(),
        tool=needs.tool,
        input=ctx.project.redactor.data(dict(needs.input)),
        use_id=None,
        parent=ctx.call.id,
        serves=str(needs.key),
        given=None if needs.given is None else ctx.store.vault.seal(needs.given),
    )


def choice(choose: Choose, ctx: Context) -> Choice:
    clean, candidates = ctx.project.redactor.text, choose.candidates
    options = tuple(Option(clean(str(each.id)), clip(clean(str(each.label)), 200)) for each in candidates)
    if not 0 < len(options) <= MOST_OPTIONS:
        raise ValueError(f"a choice takes 1 to {MOST_OPTIONS} candidates")
    if _are_ambiguous(options):
        options = tuple(Option(new_id(), option.label) for option in options)
    values = tuple(ctx.store.vault.seal(each.value) for each in candidates)
    return Choice(new_id(), ctx.call.id, str(choose.key), options, values, choose.publish)


def selection(choice: Choice, ctx: Context, prepared: Prepared) -> Wait:
    timeout = asking.timeout(ctx)
    asks = Verdict("auto", ctx.project.redactor.text(ctx.plan.reason), timeout=timeout)
    deadline = min(prepared.deadline or math.inf, ctx.clock() + timeout)
    return Wait("selection", ctx.call, prepared, asks, deadline, "", choice)


def _are_ambiguous(options: Sequence[Option]) -> bool:
    """Whether an id could be taken for another option's id, as redacted ones can, or for its number or label."""
    places = {fold(option.id): at for at, option in enumerate(options)}
    names = ((name, at) for at, option in enumerate(options) for name in (str(at + 1), fold(option.label)))
    return len({it.id for it in options}) < len(options) or any(places.get(name, at) != at for name, at in names)
