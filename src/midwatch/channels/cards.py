"""Waits as cards. A card is drawn from what is stored, so it is as true after a restart as before."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from midwatch.channels.contract import Button, Card, Channel, File, Item, Notice
from midwatch.channels.markdown import start_of
from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.gate import people
from midwatch.records import Wait, when
from midwatch.showing import GRANT_NOTES, clip, exact, numbered, pairs
from midwatch.store.ledger import WaitRow

MOST_ITEMS = 5
MOST_BUTTONS = 10
"""Later options are chosen by typing their number."""
_HEAD_CHARS, _ITEM_CHARS = 900, 1000
"""The most that a card's own words, and an item's beside its detail, can take."""

_TITLES = {
    "approval": ("Approval needed", "Approval"),
    "proposal": ("Proposed change to standing instructions", "Proposal"),
    "selection": ("Choose one", "Choice"),
    "reconciliation": ("Uncertain: did this run?", "Uncertain call, resolved"),
}
_AFTERWARDS = {
    "waiting": "It is about to run.",
    "running": "It is running.",
    "ok": "It ran.",
    "failed": "It ran and failed.",
    "uncertain": "It was cut off, and may or may not have run.",
    "ran": "It was cut off, and found to have run.",
}


@dataclass(frozen=True)
class Cards:
    config: Config
    channel: Channel

    def group(self, rows: Sequence[WaitRow]) -> Iterator[list[WaitRow]]:
        """The waits of one reply share a card, as far as it has room for them whole."""
        for _, batch in groupby(rows, lambda row: (row.wait.call.batch, row.wait.kind)):
            card: list[WaitRow] = []
            for row in batch:
                size = sum(_ITEM_CHARS + self.channel.size(_detail(each.wait)) for each in (*card, row))
                if card and (len(card) == MOST_ITEMS or _HEAD_CHARS + size > self.channel.card_room):
                    yield card
                    card = []
                card.append(row)
            yield card

    def overflow(self, wait: Wait) -> File | None:
        """All that will run, if that is more than a card holds. It is posted before the card."""
        if self.channel.size(detail := _detail(wait)) <= self._detail_room:
            return None
        return File(f"{wait.id}.txt", detail.encode(), "text/plain", f"All of {wait.call.tool} ({wait.id})")

    def in_parts(self, file: File, error: MidwatchError) -> Iterator[Card]:
        """In place of an `overflow` that the platform would not take."""
        text, parts = file.data.decode(), []
        at, why = 0, f"It could not be attached. {clip(error.cause, 200)}"
        while at < len(text):
            parts.append(start_of(text[at : at + self._detail_room], self._detail_room, self.channel.size))
            at += len(parts[-1])
        for number, part in enumerate(parts, 1):
            yield Card(file.name, (why,), (Item(file.title, part, (f"Part {number} of {len(parts)}.",)),))

    def draw(self, rows: Sequence[WaitRow], now: float) -> Card:
        """A wait that has no deadline yet is drawn as if its card were delivered `now`."""
        first, open = rows[0].wait, [row.wait for row in rows if not row.decision]
        asked = f": “{clip(first.question, 200)}”" if first.question else "."
        notes = [f"Asked by {clip(str(first.call.asker), 100)}{asked}"]
        if open and not first.choice and not self.approvers(first, escalating=True):
            notes.append(_nobody_named(first))
        buttons = []
        if len(simple := [wait for wait in open if wait.kind == "approval" and not wait.verdict.phrase]) > 1:
            buttons += [Button("Approve all", f"all:{first.id}", "go")] * (simple == open)
        if not open and any(row.decision == "expired" for row in rows) and not first.call.serves:
            buttons.append(Button("Ask again", f"again:{first.id}"))
        items = tuple(self._item(row, now) for row in rows)
        mentions = tuple(dict.fromkeys(id for wait in open if not wait.choice for id in self.approvers(wait)))
        return Card(_TITLES[first.kind][not open], tuple(notes), items, mentions, tuple(buttons))

    def reminder(self, wait: Wait) -> Notice:
        until = f", and expires at {when(wait.deadline)}" if wait.deadline else ""
        text = f"{wait.call.tool} ({wait.id}) still waits for a decision{until}."
        return Notice(text, self.approvers(wait, escalating=True))

    def approvers(self, wait: Wait, escalating: bool = False) -> tuple[str, ...]:
        """Those on this platform to call on."""
        asker, platform, later = wait.call.asker, self.channel.platform, wait.verdict.escalate_to
        names = [name for name in wait.verdict.approvers if escalating or name not in later]
        named = people.accounts(self.config.settings.people, names, platform)
        return tuple(dict.fromkeys([*named, *([asker.id] * (asker.approver and asker.platform == platform))]))

    @property
    def _detail_room(self) -> int:
        return self.channel.card_room - _HEAD_CHARS - _ITEM_CHARS

    def _item(self, row: WaitRow, now: float) -> Item:
        wait, detail = row.wait, _detail(row.wait)
        why, title = clip(wait.verdict.reason, 200), f"{wait.call.tool} ({wait.id})"
        notes = [f"Why it asks: {why}."] if wait.kind in ("approval", "proposal") else []
        if wait.choice:  # the question stands above its options
            title, notes = why, [f"For {title}."]
        if self.channel.size(detail) > self._detail_room:
            notes.append(f"This is only the start. Read all {len(detail):,} characters in {wait.id}.txt, above.")
            detail = f"{start_of(detail, self._detail_room - 1, self.channel.size)}…"
        if row.decision:
            undo = [Button("Undo…", f"undo:{wait.id}")] * row.can_undo
            return Item(title, detail, (*notes, decided(row)), tuple(undo))
        if wait.kind == "approval" and wait.verdict.needs:
            needs = f"It needs {' and '.join(wait.verdict.needs)}."
            notes.append(clip(people.tally(wait, row.decided_by) if row.decided_by else needs, 200))
        return Item(title, detail, (*notes, *_terms(wait, now)), _buttons(wait))


def _detail(wait: Wait) -> str:
    if wait.choice:
        return "\n".join(numbered(each.label for each in wait.choice.options))
    prepared = wait.prepared
    target = ["Target", *(f"  {line}" for line in pairs(prepared.target)), ""] if prepared.target else []
    preview = prepared.preview.rstrip("\n").split("\n") if prepared.preview else []
    shown = ["", "Preview", *(f"  {exact(line)}" for line in preview)] if preview else []
    return "\n".join([*target, *(pairs(prepared.input) or ["(no input)"]), *shown])


def _terms(wait: Wait, now: float) -> list[str]:
    if wait.kind == "reconciliation":
        return ["It was cut off. It will not be repeated, and is refused until someone has checked."]
    verdict = wait.verdict
    return [
        *([wait.choice.how] if wait.choice else []),
        *([f"To approve it, type: {verdict.phrase}"] if verdict.phrase else []),
        *([GRANT_NOTES[verdict.grant]] if verdict.grant else []),
        "Open for as long as the alert fires."
        if verdict.lasting and not wait.deadline
        else f"Expires at {when(wait.deadline or now + verdict.timeout)}.",
    ]


def _buttons(wait: Wait) -> tuple[Button, ...]:
    if wait.kind == "reconciliation":
        return Button("It ran", f"ran:{wait.id}"), Button("It did not run", f"unran:{wait.id}")
    if wait.choice:
        shown = enumerate(wait.choice.options[:MOST_BUTTONS], 1)
        return tuple(Button(clip(f"{at}: {each.label}", 40), f"pick {at}:{wait.id}") for at, each in shown)
    return (
        Button("Confirm…" if wait.verdict.phrase else "Approve", f"approve:{wait.id}", "go"),
        *([Button("Always", f"always:{wait.id}")] if wait.verdict.grant == "offered" else []),
        Button("Deny", f"deny:{wait.id}", "stop"),
        Button("Deny with a reason…", f"why:{wait.id}"),
    )


def decided(row: WaitRow) -> str:
    by = f" by {clip(', '.join(map(str, row.decided_by)), 200)}" if row.decided_by else ""
    at = when(row.decided_at or 0)
    match row.decision:
        case "approved":
            checked = {True: " Its check held.", False: " Its check did not hold.", None: ""}[row.verified]
            after = _AFTERWARDS.get(row.status, "It did not run after all.")
            if row.status == "failed" and row.wait.prepared.preview_failed:  # it may never have been sent
                after = "It failed, as its preview had."
            return f"Approved{by} at {at}. {after}{checked}"
        case "chosen":
            return f"Chosen{by} at {at}."
        case "ran" | "did_not_run":
            return f"Checked{by} at {at}: it {row.decision.replace('_', ' ')}."
    return f"{str(row.decision).capitalize()}{by} at {at}. It did not run."


def _nobody_named(wait: Wait) -> str:
    command = "calls resolve" if wait.kind == "reconciliation" else "approvals approve"
    return (
        "Nobody in this chat can decide, since human.approvers names no one here. The operator can name them, "
        f"or run: midwatch {command} {wait.id}"
    )
