"""Who advances a conversation, and when."""

from midwatch.runner.runner import Runner
from midwatch.runner.switchboard import Switchboard
from midwatch.runner.tasks import Tasks

__all__ = ["Runner", "Switchboard", "Tasks"]
