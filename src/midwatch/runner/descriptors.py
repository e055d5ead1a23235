"""Room for the sockets and lock files of many turns at once."""

import logging
import resource

logger = logging.getLogger(__name__)

FILES_OF_A_TURN = 4
"""Its caller's connection, the model's, and the locks of its conversation and of its job."""


def make_room(turns: int) -> None:
    """Raise this process's soft limit on open files, which is 1,024 on most Linux systems and 256 on macOS."""
    needed, (soft, hard) = 1024 + FILES_OF_A_TURN * turns, resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    if allowed < needed:
        fix = "Raise `ulimit -Hn`, or lower limits.turns_at_once."
        logger.warning("%d turns at once need %d open files, and %d are allowed. %s", turns, needed, hard, fix)
