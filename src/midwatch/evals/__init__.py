"""Plays scenario files against the model, through the real engine and gate, with recorded results for tools."""
