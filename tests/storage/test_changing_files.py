"""Reading beside a job that writes, and from servers with habits of their own."""

import errno
import ntpath
import os
import shutil
import time
import zipfile
from types import SimpleNamespace

import pytest

import ckptscope
from ckptscope.errors import ChangedError
from ckptscope.fleet import examine
from ckptscope.readers import state
from ckptscope.storage import failures
from ckptscope.storage.files import find_file
from ckptscope.storage.scanning import peeking
from tests.servers import WebHandler, contents, failure_of, serving
from tests.support import FORMATS, SHARD, codes, copy_checkpoint

KERAS = FORMATS / "tf222_k3_formats"
MANAGER = FORMATS / "tf222_k3_manager"


def save_again(path):
    """Other bytes of the same length, a second later."""
    later = path.stat().st_mtime + 1
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, (later, later))


@pytest.mark.parametrize(("change", "code"), [(save_again, "changed-while-read"), (os.remove, "removed-while-read")])
def test_two_saves_are_never_mixed(tmp_path, change, code):
    path = shutil.copyfile(KERAS / "model.h5", tmp_path / "model.h5")
    artifact = ckptscope.open(path)
    tensor = next(iter(artifact.tensors.values()))
    tensor.read()
    artifact.require_unchanged()
    change(path)
    assert failure_of(tensor.read).code == failure_of(artifact.require_unchanged).code == code
    with pytest.raises(ChangedError), peeking(tensor.pieces[0].file) as peek:
        peek(0, 8)


def test_a_member_of_a_replaced_archive_is_not_read(tmp_path):
    def pack(data):
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            archive.writestr("member", data)
        return find_file(f"zip://member::{tmp_path}/a.zip")

    old = pack(b"old")
    assert pack(b"newer").read(0, 3) == b"new"
    assert failure_of(old.read, 0, 3).code == "changed-while-read"


def test_an_event_file_may_grow(tmp_path):
    source = next((FORMATS / "tf115_estimator").glob("*tfevents*"))
    file = ckptscope.open(shutil.copy(source, tmp_path)).location.files[0]
    with open(file.path, "ab") as log:
        log.write(b"more")
    assert file.read(0, file.size) == source.read_bytes()


def test_scan_does_not_call_a_rotated_checkpoint_damaged(tmp_path, monkeypatch):
    for step in (1, 2):
        copy_checkpoint(MANAGER / "ckpt-2", tmp_path / f"ckpt-{step}")
    opening = examine.open_location

    def rotate_then_open(location):
        (tmp_path / f"ckpt-1{SHARD}").unlink(missing_ok=True)
        return opening(location)

    monkeypatch.setattr(examine, "open_location", rotate_then_open)
    report = ckptscope.scan(tmp_path, workers=1)
    assert [(row.step, row.health) for row in report.result.artifacts] == [(2, "whole")]
    assert [(finding.code, finding.severity) for finding in report.findings] == [("removed-while-read", "note")]


def test_the_twins_that_macos_leaves_are_no_artifacts(tmp_path):
    copy_checkpoint(MANAGER / "ckpt-2", tmp_path / "ckpt-2")
    for name in [*os.listdir(tmp_path), "model.h5"]:
        (tmp_path / f"._{name}").write_bytes(b"\0\5\x16\7\0\2\0\0Mac OS X".ljust(4096, b"\0"))
    report = ckptscope.scan(tmp_path)
    assert ([row.health for row in report.result.artifacts], report.result.other_files) == (["whole"], 3)
    assert ckptscope.open(tmp_path).location.name == "ckpt-2"


class Habits(WebHandler):
    SIGNATURE = "Sig=a%2Fb%3D%7E"

    def answer(self, status, body=b"", **headers):
        super().answer(status, body, **headers, **self.server.extra_headers)

    def do_GET(self):
        habit, (path, _, query) = self.server.habit, self.path.partition("?")
        if habit == "redirect" and query != self.SIGNATURE:
            self.answer(403) if query else self.answer(302, Location=f"{path}?{self.SIGNATURE}")
        elif habit in (200, 404) and self.command == "HEAD":
            self.answer(habit)
        elif habit == "busy":
            self.server.habit = None
            self.answer(429, Retry_After="7")
        else:
            super().do_GET()


@pytest.mark.parametrize("habit", ["redirect", 200, 404, "busy"])
def test_a_server_with_a_habit_gives_the_same_file(habit, monkeypatch):
    pauses = []
    monkeypatch.setattr(failures, "time", SimpleNamespace(sleep=pauses.append))
    with serving(KERAS, Habits, habit=habit, extra_headers={}) as server:
        assert contents(f"{server.url}/model.keras") == contents(KERAS / "model.keras")
    assert pauses == ([7] if habit == "busy" else [])


@pytest.mark.parametrize(
    ("header", "old", "new"),
    [("ETag", '"1"', '"2"'), ("Last_Modified", "Mon, 01 Jan 2024 00:00:00 GMT", "Mon, 01 Jan 2024 00:00:09 GMT")],
)
def test_a_file_that_is_replaced_between_ranges_is_refused(header, old, new):
    with serving(KERAS, Habits, habit=None, extra_headers={header: old}) as server:
        file = find_file(f"{server.url}/model.h5")
        assert file.read(0, 4) == b"\x89HDF"
        server.extra_headers = {header: new}
        assert failure_of(file.read, 100, 4).code == "changed-while-read"


def test_a_server_that_dates_every_answer_anew_is_believed():
    class Now(Habits):
        def answer(self, status, body=b"", **headers):
            super().answer(status, body, **headers, Last_Modified=self.date_time_string())

        def date_time_string(self, timestamp=None):
            return super().date_time_string(time.time() + 60 * len(self.server.sent))

    with serving(KERAS, Now, habit=None, extra_headers={}) as server:
        assert contents(f"{server.url}/model.h5") == contents(KERAS / "model.h5")


def test_a_refused_shard_is_not_a_missing_one():
    with serving(MANAGER, refusal=lambda request: 403 if SHARD in request.path else None) as server:
        error = failure_of(ckptscope.verify, f"{server.url}/ckpt-2")
    assert (error.code, error.file) == ("access-denied", f"{server.url}/ckpt-2{SHARD}")


def test_the_vocabulary_of_a_keras_folder_is_found_without_a_listing(tf, tmp_path):
    lookup = tf.keras.layers.IntegerLookup()
    lookup.adapt([4, 2])
    model = tf.keras.Sequential([tf.keras.Input((1,), dtype="int64"), lookup])
    model.save(tmp_path / "model", zipped=False)
    model.save(tmp_path / "model.keras")
    with serving(tmp_path) as server:
        assert contents(f"{server.url}/model") == contents(tmp_path / "model")
        for path in (f"{server.url}/model", tmp_path / "model.keras"):
            assets = {name: read() for name, read in ckptscope.open(path).keras.assets.items()}
            assert assets == {
                "layers/integer_lookup/vocabulary.txt": next(tmp_path.rglob("vocabulary.txt")).read_bytes()
            }


def test_a_shard_pattern_opens_where_the_system_refuses_question_marks(monkeypatch):
    real = os.stat

    def as_windows(path, **options):
        if "?" in str(path):
            raise OSError(errno.EINVAL, "The filename, directory name, or volume label syntax is incorrect")
        return real(path, **options)

    monkeypatch.setattr(os, "stat", as_windows)
    assert ckptscope.verify(FORMATS / "tf112_v1_sharded/model.ckpt-3-?????-of-00004").result.intact


@pytest.mark.parametrize(
    ("stored", "expected"), [(r"c:\Runs\A\ckpt-1", True), ("C:/runs/a/ckpt-1", True), (r"D:\runs\a\ckpt-1", False)]
)
def test_a_state_path_on_windows_may_differ_in_case(monkeypatch, stored, expected):
    monkeypatch.setattr(state, "os", SimpleNamespace(path=ntpath, sep="\\"))
    assert state._leads_back(stored, r"C:\runs\a") is expected


def test_a_state_path_through_a_link_is_not_stale(tmp_path):
    copy_checkpoint(MANAGER / "ckpt-2", tmp_path / "real" / "ckpt-2")
    (tmp_path / "link").symlink_to(tmp_path / "real")
    (tmp_path / "real" / "checkpoint").write_text(f'model_checkpoint_path: "{tmp_path}/link/ckpt-2"\n')
    assert codes(ckptscope.open(tmp_path / "real")) == {"absolute-state-path"}
