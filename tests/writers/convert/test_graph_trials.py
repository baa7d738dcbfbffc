"""Training graphs that TensorFlow 1.15 and 2.8 wrote, frozen and served, and then run in the real TensorFlow.

scripts/graph_trials chose them. Their truth is what they computed in the session that built them.
"""

import tarfile

from scripts.graph_trials import converting, run, score
from tests.support import DATA


def test_both_copies_of_each_graph_give_its_outputs_in_every_loader(tmp_path, monkeypatch):
    with tarfile.open(DATA / "graph_trials.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)  # a graph names its vocabulary by a relative path
    groups = [path.name for path in tmp_path.iterdir()]
    count = len(score.cases(tmp_path, groups))
    converting.convert_cases(tmp_path, *groups)
    assert {path.parent.name: path.read_text() for path in tmp_path.glob("*/*/refused.txt")} == {}
    run.main(tmp_path, "try", "2.22", *(f"{group}-copies" for group in groups))
    loads = {(path, *how): error for path, errors in score.outcomes(tmp_path).items() for how, error in errors.items()}
    assert {load: error for load, error in loads.items() if error} == {}
    assert len(loads) == 3 * count > 30
