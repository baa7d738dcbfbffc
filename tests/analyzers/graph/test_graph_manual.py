import re

from tests.support import ROOT


def test_the_example_saves_a_text_graph_and_measures_it(tmp_path, monkeypatch, capsys):
    page = (ROOT / "docs" / "graph.md").read_text(encoding="utf-8")
    code, shown = re.search(r"```python\n(.*?)```\s+```text\n(.*?)```", page, re.DOTALL).groups()
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out == shown
    assert (tmp_path / "classifier").read_text().startswith("node {")
