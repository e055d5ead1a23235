"""What the engine needs of a model."""

from abc import ABC, abstractmethod

from midwatch.errors import MidwatchError
from midwatch.messages import Completion, Request
from midwatch.progress import ModelWatcher

CONTEXT_OVERFLOW = "MODEL_CONTEXT_OVERFLOW"
"""The request does not fit. The engine compacts and asks again."""

STALE_THINKING = "MODEL_STALE_THINKING"
"""The provider rejects a replayed thinking block. The engine starts a new epoch and asks again."""


class ModelError(MidwatchError):
    """`retry` says that the same request may succeed later; `retry_after` is the server's word on when."""

    def __init__(
        self, code: str, cause: str, fix: str = "", *, retry: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(code, cause, fix)
        self.retry, self.retry_after = retry, retry_after


class Model(ABC):
    """Subclass this and pass it as `midwatch.open(model=...)` to use a model of your own."""

    name: str = "custom"
    window: int = 128_000
    """The tokens that a request may take, with the room for its answer already left out."""
    unpriced: tuple[str, ...] = ()
    """The names of the models behind this one whose price is unknown. Their use counts as free."""
    reflects: bool = True
    """Whether it may be asked, in the background, what the agent's conversations teach."""

    @abstractmethod
    async def complete(self, request: Request, watch: ModelWatcher) -> Completion:
        """Answer once, passing text to `watch` as `Token`s while it arrives. Fail with a `ModelError`."""

    async def aclose(self) -> None:  # noqa: B027
        """Release connections."""
