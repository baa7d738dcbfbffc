import json
import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.errors import AccessError
from ckptscope.fleet import examine
from tests.servers import failure_of
from tests.support import FORMATS, SHARD, copy_checkpoint

COUNT = 7


def filled(root):
    for step in range(COUNT - 1):
        copy_checkpoint(FORMATS / "tf222_k3_manager" / "ckpt-2", root / "run" / f"ckpt-{step}")
    os.remove(root / "run" / f"ckpt-0{SHARD}")
    shutil.copytree(FORMATS / "tf222_module" / "saved", root / "saved")
    return root


@pytest.fixture
def root(tmp_path):
    return filled(tmp_path / "root")


@pytest.fixture
def opened(monkeypatch):
    names, open_location = [], examine.open_location
    monkeypatch.setattr(examine, "open_location", lambda at: names.append(at.name) or open_location(at))
    return names


def interrupt(done, total):
    if done == 3:
        raise KeyboardInterrupt


def test_a_resumed_scan_does_the_rest_and_gives_the_same_report(root, opened):
    expected, journal = ckptscope.scan(root, verify=True), root / "progress.jsonl"
    with pytest.raises(KeyboardInterrupt):
        ckptscope.scan(root, verify=True, resume=journal, progress=interrupt)
    opened.clear()
    calls = []
    assert ckptscope.scan(root, verify=True, resume=journal, progress=lambda *call: calls.append(call)) == expected
    assert len(opened) == COUNT - 3 and calls[-1] == (COUNT, COUNT)


def test_only_what_is_new_or_changed_is_examined_again(root, opened, tmp_path):
    ckptscope.scan(root, resume=tmp_path / "progress")
    os.utime(root / "saved" / "variables" / f"variables{SHARD}", (1, 1))
    os.truncate(root / "run" / f"ckpt-2{SHARD}", 9)
    os.rename(root / "run" / "ckpt-3.index", root / "run" / "ckpt-30.index")
    opened.clear()
    resumed = ckptscope.scan(root, resume=tmp_path / "progress")
    assert sorted(opened) == ["ckpt-2", "ckpt-3", "ckpt-30", "saved"]
    assert resumed == ckptscope.scan(root)


def test_what_was_out_of_reach_is_tried_again(root, tmp_path, monkeypatch):
    def dropped(location):
        raise AccessError(location.path, "dropped", code="connection-lost")

    with monkeypatch.context() as patch:
        patch.setattr(examine, "open_location", dropped)
        assert f"{COUNT} could not be read" in ckptscope.scan(root, resume=tmp_path / "progress").result.summary
    assert ckptscope.scan(root, resume=tmp_path / "progress") == ckptscope.scan(root)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    report = ckptscope.scan(filled(folder / "root"), resume=folder / "progress")
    return folder, report, (folder / "progress").read_bytes()


@given(st.data())
def test_a_cut_or_spoiled_file_loses_only_time(finished, data):
    folder, report, stored = finished
    header = stored.index(b"\n")
    spoiled = bytearray(stored)
    spoiled[data.draw(st.integers(header + 1, len(stored) - 1))] = data.draw(st.sampled_from(b'07"\n\0\xff'))
    (folder / "progress").write_bytes(spoiled[: data.draw(st.integers(header, len(stored)))])
    assert ckptscope.scan(folder / "root", resume=folder / "progress") == report


def test_a_file_that_an_editor_saved_again(finished, opened):
    folder, report, stored = finished
    (folder / "edited").write_bytes(b"\xef\xbb\xbf" + stored.replace(b"\n", b"\r\n\r\n"))
    assert ckptscope.scan(folder / "root", resume=folder / "edited") == report
    assert not opened


def test_the_file_has_a_version_and_belongs_to_one_scan(finished, tmp_path):
    folder, _, stored = finished
    root, journal = folder / "root", tmp_path / "progress"
    assert json.loads(stored.splitlines()[0]) == {
        "format": "ckptscope-scan",
        "version": 1,
        "root": str(root),
        "checks": {"verify": False, "audit": False, "target_tf": None},
    }
    for text, scanned, options, cause in [
        (stored.replace(b'"version": 1', b'"version": 2'), root, {}, "of version 2"),
        (stored, root / "run", {}, f"belongs to a scan of {root}"),
        (stored, root, {"verify": True}, "other checks"),
        (b"my notes", root, {}, "is not a resume file"),
    ]:
        journal.write_bytes(text)
        assert cause in failure_of(ckptscope.scan, scanned, resume=journal, **options).cause
        assert journal.read_bytes() == text
    assert failure_of(ckptscope.scan, root, resume=tmp_path).code == "bad-output"
