import struct
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from ckptscope.formats import event_file
from ckptscope.formats.crc import crc32c, masked_bytes
from ckptscope.formats.event_file import BadRange, EventRecord, read_events, starts_as_events
from ckptscope.storage.files import File
from tests.event_builders import framed, scalar
from tests.support import DATA

RECORDS = st.lists(
    st.builds(scalar, st.text(max_size=20), st.integers(0, 2**62), st.floats(width=32, allow_nan=False)),
    min_size=1,
    max_size=12,
)


def parse(data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "events"
        path.write_bytes(data)
        found = list(read_events(File(str(path), len(data))))
    ends = [item.offset + item.length for item in found]
    assert [item.offset for item in found] == [0, *ends][: len(found)]
    assert sum(item.length for item in found) == len(data)
    return found


def good(found):
    return [framed(item.event.SerializeToString()) for item in found if isinstance(item, EventRecord)]


def test_real_files_read_as_tensorflow_reads_them(tf):
    files = sorted(DATA.rglob("*tfevents*"))
    assert len(files) >= 4
    for path in files:
        ours = [(r.event.step, r.event.wall_time, r.event.WhichOneof("what")) for r in parse(path.read_bytes())]
        theirs = tf.compat.v1.train.summary_iterator(str(path))
        assert ours == [(event.step, event.wall_time, event.WhichOneof("what")) for event in theirs]


@given(RECORDS, st.data())
def test_a_cut_keeps_every_whole_record(records, data):
    whole = b"".join(records)
    cut = data.draw(st.integers(0, len(whole)))
    found = parse(whole[:cut])
    kept = [record for n, record in enumerate(records) if len(b"".join(records[: n + 1])) <= cut]
    assert good(found) == kept
    assert [item.cause for item in found if isinstance(item, BadRange)] == ["cut short"] * (len(b"".join(kept)) < cut)


@given(RECORDS, st.data())
def test_a_flipped_bit_loses_one_record(records, data):
    victim = data.draw(st.integers(0, len(records) - 1))
    damaged = bytearray(records[victim])
    damaged[data.draw(st.integers(0, len(damaged) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    found = parse(b"".join([*records[:victim], damaged, *records[victim + 1 :]]))
    assert good(found) == records[:victim] + records[victim + 1 :]


@given(RECORDS, RECORDS, st.integers(1, 20), st.binary(max_size=40), st.integers(0, 9000))
def test_reading_resumes_after_a_torn_record_junk_and_zeros(before, after, torn, junk, zeros):
    found = parse(b"".join([*before, scalar("torn", 1, 1.0)[:torn], junk, bytes(zeros), *after]))
    assert good(found) == before + after


@given(st.lists(st.binary(max_size=60), max_size=5), st.binary(max_size=60))
def test_any_bytes_are_tiled_even_behind_good_checksums(payloads, junk):
    found = parse(b"".join(map(framed, payloads)) + junk)
    assert bool(found) == bool(payloads or junk)


def test_a_record_past_the_limit_is_checked_but_not_parsed(monkeypatch):
    monkeypatch.setattr(event_file, "MAX_RECORD_BYTES", 100)
    large = scalar("x" * 200, 1, 1.0)
    found = parse(large + large[:-1] + b"?" + scalar("loss", 2, 1.0))
    assert (found[0].event, found[1].cause, found[2].event.step) == (None, "checksum mismatch", 2)


def test_overlapping_headers_end_the_reading(monkeypatch):
    monkeypatch.setattr(event_file, "MAX_RECORD_BYTES", 100)
    length = struct.pack("<Q", 60_000)
    found = parse((length + masked_bytes(crc32c(length))) * 10_000)
    assert found[-1].cause == "too much damage"
    assert len(found) < 20


def test_a_data_set_is_no_event_file(tf, tmp_path):
    path = tmp_path / "train.tfrecord"
    with tf.io.TFRecordWriter(str(path)) as writer:
        writer.write(b"an example")
    assert not starts_as_events(File(str(path), path.stat().st_size))
    assert all(starts_as_events(File(str(p), p.stat().st_size)) for p in DATA.rglob("*tfevents*"))
