"""How much, and how often, a caller may send."""

import math

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from midwatch.desk import Desk
from midwatch.errors import Unavailable
from midwatch.store.rates import Debts, SharedDebts

_ROUNDING = 0.001


class Rates:
    """A caller may spend a minute's allowance at once, and earns it back evenly. Replicas count together."""

    def __init__(self, desk: Desk) -> None:
        self._clock, self._tidied_at = desk.clock, desk.clock()
        self._debts = SharedDebts(desk.store.database) if desk.store.shared else Debts()

    async def spend(self, caller: str, per_minute: int) -> None:
        now, cost = self._clock(), 60 / per_minute
        if now > self._tidied_at + 60:
            self._tidied_at = now
            await self._debts.forget(now)

        def wait(repaid_at: float) -> float:
            return repaid_at + cost - now - 60 - _ROUNDING

        was = await self._debts.change(caller, lambda at: at if wait(at) > 0 else max(at, now) + cost)
        if (seconds := math.ceil(wait(was))) > 0:
            cause = f"This caller is over its {per_minute:,} requests a minute."
            raise Unavailable("RATE_LIMITED", cause, f"Try again in {seconds} s.", seconds)


def capped(receive: Receive, declared: int, most: int) -> Receive:
    """Refuses a body over `most` bytes: at once if its length is `declared`, and else as it comes in."""
    received = 0

    def check(size: int) -> None:
        if size > most:  # FastAPI lets no other exception out of reading a body
            raise HTTPException(413, f"The body is over {most:,} bytes. Send less, or raise ui.max_body_bytes.")

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(declared)
    return counting
