"""Decides which calls run, which ask, and who may answer."""

from midwatch.gate.gate import Gate, Judgement
from midwatch.gate.refusals import sign_of_life

__all__ = ["Gate", "Judgement", "sign_of_life"]
