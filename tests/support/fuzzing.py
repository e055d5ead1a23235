"""Seeded fuzzing. `FUZZ_SEED=7 FUZZ_TIMES=100 pytest tests/limits -k fuzzed` goes further than CI does."""

import os
import random


def rounds(count):
    """A generator of its own for each round. Its `name` is its seed."""
    seed = os.environ.get("FUZZ_SEED", "0")
    for number in range(count * int(os.environ.get("FUZZ_TIMES", "1"))):
        rng = random.Random(f"{seed}/{number}")
        rng.name = f"{seed}/{number}"
        yield rng


def mangled(rng, text, pieces, most=3):
    """With a few of `pieces` put in, and a few stretches cut or repeated."""
    for _ in range(rng.randint(1, most)):
        at = rng.randint(0, len(text))
        end = at + rng.choice([0, 0, 0, 1, 2, 8])
        text = text[:at] + rng.choice([text[:0], text[at:end] * 2, *rng.choices(pieces, k=6)]) + text[end:]
    return text
