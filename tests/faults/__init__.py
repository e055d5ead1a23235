"""Drives real `midwatch run` processes through faults, and checks their journal against what the world saw.

docs/faults.md has the method. `scripts/faults` is the command.
"""
