"""Decides which calls run, which ask, and who may answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from midwatch.gate.gate import Gate, Judgement
    from midwatch.gate.refusals import sign_of_life

__all__ = ["Gate", "Judgement", "sign_of_life"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Loaded on first use, since `people` serves commands that load no tool."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{'refusals' if name == 'sign_of_life' else 'gate'}"), name)
