"""A job that saves and removes checkpoints while they are read, and folders with very much damage."""

import numpy as np
import pytest

import ckptscope
from ckptscope.analyzers.verify import sweep
from ckptscope.formats import bundle
from ckptscope.formats.bundle_writer import encode_index
from ckptscope.formats.crc import crc32c, mask
from ckptscope.storage.files import File
from tests.support import codes


def save(prefix, seed, shards=1, elements=4096):
    entries, random = [], np.random.default_rng(seed)
    for number in range(shards):
        data = random.standard_normal(elements, np.float32).tobytes()
        prefix.with_name(prefix.name + bundle.shard_suffix(number, shards)).write_bytes(data)
        entries.append(
            bundle.Entry(b"w%05d" % number, "float32", (elements,), number, 0, len(data), mask(crc32c(data)))
        )
    prefix.with_name(prefix.name + ".index").write_bytes(encode_index(bundle.Header(shards), entries))


def removing(folder, name, call=1):
    """A progress callback that removes one checkpoint at its nth call."""
    calls = []

    def progress(done, total):
        calls.append(done)
        for file in folder.glob(f"{name}.*") if len(calls) == call else ():
            file.unlink()

    return progress


@pytest.fixture
def run(tmp_path):
    for step in (1, 2, 3):
        save(tmp_path / f"ckpt-{step}", step)
    return tmp_path


@pytest.mark.parametrize(("call", "steps", "found"), [(1, [2, 3], {"checkpoint-removed"}), (2, [1, 2, 3], set())])
def test_history_beside_a_job_that_rotates(run, call, steps, found):
    report = ckptscope.history(run, progress=removing(run, "ckpt-1", call))
    assert [(row.step, row.readable) for row in report.result.checkpoints] == [(step, True) for step in steps]
    assert codes(report) == found


def test_verify_beside_a_job_that_rotates(run):
    report = ckptscope.verify(run, every=True, progress=removing(run, "ckpt-1", 2))
    assert [row.status for row in report.result.checkpoints] == ["good", "good", "removed"]
    assert {finding.severity for finding in report.findings} == {"note"}


def test_mismatched_shards_are_read_once(tmp_path, monkeypatch):
    save(tmp_path / "c", 0, shards=40)
    index = (tmp_path / "c.index").read_bytes()
    save(tmp_path / "c", 1, shards=40)
    (tmp_path / "c.index").write_bytes(index)
    lengths, read, checksum = [], File.read, sweep.crc32c
    monkeypatch.setattr(File, "read", lambda file, offset, size: lengths.append(size) or read(file, offset, size))
    monkeypatch.setattr(sweep, "crc32c", lambda data, *crc: lengths.append(len(data)) or checksum(data, *crc))
    assert len(ckptscope.verify(tmp_path / "c").result.damaged) == 40
    assert 1 <= sum(lengths) / (40 * 4 * 4096) < 1.5
