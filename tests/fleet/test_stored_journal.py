import os
import shutil

import pytest

import ckptscope
from ckptscope.fleet import examine
from tests.support import DATA, SAMPLES, codes


@pytest.mark.parametrize("stored", sorted(DATA.glob("stored/*/scan_journal.jsonl")), ids=lambda path: path.parent.name)
def test_a_stored_journal_resumes_without_examining_anything(stored, tmp_path, monkeypatch):
    for file in shutil.copytree(SAMPLES / "damaged", tmp_path / "damaged").iterdir():
        os.utime(file, (1_700_000_000, 1_700_000_000))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "journal").write_text(stored.read_text().replace("/srv/samples/stored", str(tmp_path)))
    monkeypatch.setattr("ckptscope.fleet.journal.version", lambda name: stored.parent.name + ".0")
    monkeypatch.setattr(examine, "open_location", lambda location: pytest.fail(f"{location.path} was examined"))
    report = ckptscope.scan("damaged", verify=True, workers=1, resume="journal")
    assert (len(report.result.artifacts), report.exit_status()) == (2, 1)
    assert "examination-failed" not in codes(report)
