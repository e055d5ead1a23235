"""Tells a turn from the journal: why it went as it did, and where its time and money went."""

from midwatch.explain.records import Explanation, Finding, Section, Step
from midwatch.explain.telling import explain

__all__ = ["Explanation", "Finding", "Section", "Step", "explain"]
