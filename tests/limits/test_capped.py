"""Input past a limit is refused, and input within it is taken, in 10 seconds of CPU and 1 GB of memory."""

import json
import subprocess
import sys

from support import capped


def test_each_oversized_input_ends_as_it_should_under_a_cap():
    printed = subprocess.run([sys.executable, "-P", capped.__file__], capture_output=True, text=True, check=True)
    endings = {name: (wanted, got) for name, wanted, got, *_ in map(json.loads, printed.stdout.splitlines())}
    assert list(endings) == list(capped.CASES)
    assert {name: got for name, (wanted, got) in endings.items() if wanted not in got} == {}
