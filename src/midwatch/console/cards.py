"""A wait as one viewer sees it. The gate says what they may do; this only asks it beforehand."""

from dataclasses import dataclass

from midwatch.channels.cards import decided
from midwatch.console.view import View
from midwatch.errors import MidwatchError
from midwatch.gate import people
from midwatch.records import Wait
from midwatch.store.ledger import WaitRow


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


async def open_cards(view: View) -> list[Card]:
    """Uncertain calls first, then those that wait for this viewer. Within each, the oldest first."""
    rows = [row for row in await view.desk.approvals() if view.sees(row)]
    uncertain = await view.desk.store.ledger.open_waits("reconciliation") if view.caller.is_approver else []
    return [Card(view, row) for row in uncertain] + sorted(
        (Card(view, row) for row in rows), key=lambda card: not card.is_mine
    )
