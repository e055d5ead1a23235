"""Looking up and settling, with no skills or model loaded. `recall` searches, and `forgetting` deletes."""

from midwatch.desk.desk import Desk
from midwatch.desk.opening import exported, load_project, open_desk

__all__ = ["Desk", "exported", "load_project", "open_desk"]
