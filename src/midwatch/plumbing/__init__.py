"""Small jobs that know nothing of agents."""
