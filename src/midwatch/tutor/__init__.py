"""Our own agent in the learning loop: `tutor` gives its turns lessons, and `hindsight` reports on them."""

from midwatch.tutor.tutor import SOURCE, Tutor

__all__ = ["SOURCE", "Tutor"]
