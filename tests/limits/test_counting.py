"""A file with too many values is refused before any of it is built."""

import pytest

from midwatch import MidwatchError
from midwatch.config import document


@pytest.mark.parametrize("line", ["- {id: a}\n", "- a\n", "- [a, b, c]\n"])
def test_values_are_counted_before_they_are_built(tmp_path, monkeypatch, line):
    monkeypatch.setattr(document._CoreLoader, "most_values", 100)
    (file := tmp_path / "tools.yaml").write_text(f"note: '{':' * 200}'\nall:\n{line * 20}")
    assert len(document.read_tool_file(file).data["all"]) == 20
    monkeypatch.setattr(document._CoreLoader, "get_single_node", lambda _: pytest.fail("It was built."))
    file.write_text(line * 101)
    with pytest.raises(MidwatchError, match="holds over 100 keys and values"):
        document.read_tool_file(file)
