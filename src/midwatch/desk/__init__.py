"""Looking up and settling, with no skills or model loaded. `recall` searches, and `forgetting` deletes."""

from midwatch.desk.desk import Desk

__all__ = ["Desk"]
