"""A wait as one viewer sees it. The gate says what they may do; this only asks it beforehand."""

from dataclasses import dataclass

from midwatch.channels.cards import decided
from midwatch.console.view import View
from midwatch.errors import MidwatchError
from midwatch.gate import people
from midwatch.records import PENDING_KINDS, Wait
from midwatch.store.ledger import WaitRow

MOST_CARDS = 200


@dataclass(frozen=True)
class Card:
    view: View
    row: WaitRow

    @property
    def wait(self) -> Wait:
        return self.row.wait

    @property
    def outcome(self) -> str | None:
        return decided(self.row) if self.row.decision else None

    @property
    def tally(self) -> str | None:
        ayes = self.row.decided_by
        return people.tally(self.wait, ayes) if ayes and not self.row.decision else None

    @property
    def no_say(self) -> str | None:
        """Why they may not even refuse it."""
        return self._objection(approving=False)

    @property
    def no_yes(self) -> str | None:
        if self.view.caller.principal.identity in (by.identity for by in self.row.decided_by):
            return "You have approved it."
        return self._objection(approving=True)

    @property
    def is_mine(self) -> bool:
        """Whether it waits for them."""
        return bool(self.wait.choice) or not self.no_yes

    def _objection(self, approving: bool) -> str | None:
        if not self.view.caller.is_approver:
            return "It waits for an approver."
        try:
            people.authorise(self.view.caller.principal, self.wait, approving)
        except MidwatchError as error:
            return str(error)
        return None


async def open_cards(view: View, past: int = 0) -> list[Card]:
    """Uncertain calls first, then those that wait for this viewer. Within each, the oldest first.

    Uncertain calls apart, it takes `MOST_CARDS`, after the oldest `past`.
    """
    await view.desk.settle()
    ledger, span = view.desk.store.ledger, slice(past, past + MOST_CARDS)
    rows = await ledger.oldest_open(span, *PENDING_KINDS, asker=view.audience)
    uncertain = await ledger.open_waits("reconciliation") if view.caller.is_approver and not past else []
    return [Card(view, row) for row in uncertain] + sorted(
        (Card(view, row) for row in rows), key=lambda card: not card.is_mine
    )


def is_full(cards: list[Card]) -> bool:
    """Whether `open_cards` may have left some out."""
    return sum(card.wait.kind in PENDING_KINDS for card in cards) == MOST_CARDS
