"""Small jobs that know nothing of agents, and that the standard library leaves undone."""
