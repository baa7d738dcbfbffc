"""The checks of numbers, coverage and structure, and that intact files raise no alarm."""

import re

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.analyzers.verify import bits, sweep, verify_artifact, zeros
from ckptscope.formats import bundle
from ckptscope.formats.bundle_writer import BundleWriter, encode_index
from ckptscope.formats.dtypes import NUMBERS, is_float, numpy_dtype
from ckptscope.formats.schema import message_class
from ckptscope.storage.files import find_file
from ckptscope.storage.views import Patch, patched
from ckptscope.weights.extremes import scanner
from tests import damage as d
from tests.support import FORMATS, SHARD, codes, run, truth_rows

RANDOM = np.random.default_rng(0)
FLOATS = [name for name in NUMBERS if is_float(name)]


def save(prefix, **arrays):
    with BundleWriter(str(prefix)) as writer:
        for name, array in arrays.items():
            writer.add(name.replace("__", "/").encode(), array.dtype.name, array.shape, [array.tobytes()])
    return prefix


def weights(*shape):
    return RANDOM.standard_normal(shape, "f4")


def test_intact_samples_raise_no_alarm():
    for row in (row for row in truth_rows(FORMATS) if "_opt_" not in row["path"]):
        analysis = verify_artifact(ckptscope.open(FORMATS / row["path"]))
        expected = {"non-finite"} if "nonfinite" in row["tensors"] else set()
        assert codes(analysis) - {"stale-state-file"} == expected, row["path"]
        assert (analysis.result.intact, analysis.result.damaged) == (True, ())


@given(st.sampled_from(FLOATS), st.binary(max_size=64), st.booleans())
def test_a_tally_is_what_numpy_finds(dtype, data, big_endian):
    width = numpy_dtype(dtype).itemsize
    array = np.frombuffer(data[: len(data) // width * width], numpy_dtype(dtype))
    with np.errstate(invalid="ignore"):
        wide = array.astype("f8")
    finite = wide[np.isfinite(wide)]
    expected = finite.min(initial=0), finite.max(initial=0), np.isnan(wide).sum(), np.isinf(wide).sum()
    assert scanner(dtype, big_endian)((array.byteswap() if big_endian else array).tobytes()) == expected


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf, -np.inf])
def test_one_bad_value_in_a_weight_is_an_error(dtype, value, tmp_path):
    kernel = weights(40, 30).astype(numpy_dtype(dtype))
    kernel[-1, -1] = value
    report = ckptscope.verify(save(tmp_path / "m", kernel=kernel))
    assert (d.errors(report), report.result.intact) == ({"non-finite"}, True)
    assert report.result.suspicious[0].detail == f"1 {'NaN' if np.isnan(value) else 'Inf'} among 1,200 values"


def test_odd_numbers_are_warnings(tmp_path):
    prefix = save(
        tmp_path / "m",
        dead__kernel=np.zeros((8, 8), "f4"),
        dead__bias=np.zeros(64, "f4"),
        dense__lora_kernel_b=np.zeros((8, 8), "f4"),
        huge__kernel=weights(4, 4) * 1e20,
        norm__moving_mean=-np.ones(4, "f4"),
        norm__moving_variance=-np.ones(4, "f4"),
    )
    report = ckptscope.verify(prefix)
    assert {row.name: row.problem for row in report.result.suspicious} == {
        "dead/kernel": "all-zero-kernel",
        "huge/kernel": "absurd-magnitude",
        "norm/moving_variance": "negative-variance",
    }
    assert report.exit_status() == 0


def test_a_diverged_checkpoint_is_not_the_newest_good_one(tmp_path):
    save(tmp_path / "ckpt-9", kernel=weights(4, 4))
    save(tmp_path / "ckpt-10", kernel=weights(4, 4) * np.nan)
    result = ckptscope.verify(tmp_path).result
    assert ([row.status for row in result.checkpoints], result.newest_good) == (
        ["non_finite", "good"],
        str(tmp_path / "ckpt-9"),
    )


@pytest.mark.parametrize("threads", [1, 3])
def test_a_tensor_that_threads_share_is_checked_as_one(threads, tmp_path, monkeypatch):
    monkeypatch.setattr(sweep, "_JOB_BYTES", 1 << 20)
    large = weights(900_000)
    large[[5, -5]] = np.nan
    prefix = save(tmp_path / "m", a=weights(3), large=large, other=weights(700_000), z=weights(3))
    d.change(f"{prefix}{SHARD}", d.flipped(0.8))
    seen = []
    result = ckptscope.verify(prefix, threads=threads, progress=lambda *step: seen.append(step)).result
    assert [row[:1] + row[4:9] for row in result.damaged] == [
        ("other", "flipped-bit", True, f"{prefix}{SHARD}", 3_600_012, 2_800_000)
    ]
    assert [(row.name, row.detail) for row in result.suspicious] == [("large", "2 NaN among 900,000 values")]
    assert seen == sorted(seen)
    assert seen[-1] == (6_400_024, 6_400_024)


def test_every_flip_in_a_shard_is_located():
    prefix = FORMATS / "tf113_tables_iterator"
    artifact = ckptscope.open(prefix)
    shard = find_file(artifact.path + SHARD)
    for entry in bundle.read_index(find_file(artifact.path + ".index")).entries:
        for offset in range(entry.offset, entry.offset + min(entry.size, 24)):
            true = shard.read(offset, 1)
            flipped = patched(shard, [Patch(offset, bytes([true[0] ^ 1 << offset % 8]))])
            assert bits.in_entry(flipped, entry, False).patch == (offset, true)


def test_a_flip_beside_unused_rows_is_no_zeroing(tmp_path):
    embedding = weights(500, 64)
    embedding[[0, 7, 8]] = 0
    prefix = save(tmp_path / "m", embedding=embedding)
    d.change(f"{prefix}{SHARD}", d.flipped(0.5))
    assert d.errors(ckptscope.verify(prefix)) == {"flipped-bit"}


def test_random_bytes_are_not_another_save(tmp_path):
    prefix = save(tmp_path / "m", a=weights(100), b=weights(100), c=weights(100))
    d.change(f"{prefix}{SHARD}", lambda data: RANDOM.bytes(len(data)))
    assert d.errors(ckptscope.verify(prefix)) == {"checksum-mismatch"}


def test_pairs_that_a_converter_spared_are_found_tensor_by_tensor(tmp_path):
    def text(data):
        return np.frombuffer(data, "u1")

    arrays = {
        "a": b"1\n2\r\n3\n",
        "b": b"\r\n\n.\r",
        "c": b"\n4",
        "d": b"\r\n" * 3 + b"\n",
        "e": b"after\nthe lost one",
    }
    prefix = save(tmp_path / "m", **{name: text(data) for name, data in arrays.items()})
    original = d.values(prefix)
    d.change(f"{prefix}{SHARD}", d.crlf_sparing_pairs)
    saved = d.values(d.run_salvage_fix(d.finding(ckptscope.verify(prefix), "line-endings"))["output"])
    assert saved == {name: value for name, value in original.items() if name != "d"}


def test_crlf_turned_into_lf(tmp_path):
    prefix = save(tmp_path / "m", a=weights(10), b=weights(200_000), c=weights(10))
    d.change(f"{prefix}{SHARD}", lambda data: data.replace(b"\r\n", b"\n"))
    assert d.errors(ckptscope.verify(prefix)) == {"line-endings"}


def test_an_appended_byte_is_a_warning_but_alignment_is_not(tmp_path):
    prefix = save(tmp_path / "m", a=weights(4))
    d.change(f"{prefix}{SHARD}", d.appended)
    report = ckptscope.verify(prefix)
    assert (codes(report), report.exit_status()) == ({"trailing-bytes"}, 0)
    assert codes(ckptscope.verify(d.run_salvage_fix(report.findings[0])["output"])) == set()
    assert codes(verify_artifact(ckptscope.open(FORMATS / "tf222_aligned"))) == set()


def test_a_flip_in_the_footers_padding_is_harmless(tmp_path):
    prefix = save(tmp_path / "m", a=weights(4))
    d.change(f"{prefix}.index", d.flipped(-20))
    assert codes(ckptscope.verify(prefix)) == set()


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda a, b, c: [a, c], {"unreferenced-bytes"}),
        (lambda a, b, c: [a, b, c, b._replace(key=b"twin")], {"overlapping-tensors"}),
        (lambda a, b, c: [a, b._replace(shape=(9,)), c], {"malformed"}),
    ],
)
def test_records_that_do_not_tile_the_shard(edit, expected, tmp_path):
    prefix = save(tmp_path / "m", a=weights(3), b=weights(5), c=weights(3))
    index = bundle.read_index(find_file(f"{prefix}.index"))
    d.change(f"{prefix}.index", lambda data: encode_index(index.header, edit(*index.entries)))
    assert codes(ckptscope.verify(prefix)) == expected


def test_an_index_that_claims_the_same_bytes_over_and_over_is_refused(tmp_path):
    prefix = save(tmp_path / "m", a=weights(3))
    header, (entry,), *_ = bundle.read_index(find_file(f"{prefix}.index"))
    d.change(f"{prefix}.index", lambda data: encode_index(header, [entry._replace(key=b"%d" % n) for n in range(9)]))
    with pytest.raises(ckptscope.LimitError):
        ckptscope.verify(prefix)


def test_an_lfs_pointer_is_held_to_the_index(tmp_path):
    prefix = save(tmp_path / "m", a=weights(30864))
    d.change(f"{prefix}{SHARD}", d.lfs_pointer)
    assert "123,456 bytes, as the index does" in ckptscope.verify(prefix).findings[0].message


def test_a_flip_in_a_later_v1_block_spares_the_others(tf, tmp_path):
    arrays = {name: weights(70_000) for name in "abc"}
    tf.raw_ops.Save(filename=str(tmp_path / "v1"), tensor_names=list(arrays), data=list(arrays.values()))
    d.change(tmp_path / "v1", d.flipped(0.5))
    assert [(row.name, row.cause) for row in ckptscope.verify(tmp_path / "v1").result.damaged] == [("b", "flipped-bit")]
    for repair_bits, names in ((False, "ac"), (True, "abc")):
        ckptscope.salvage(tmp_path / "v1", tmp_path / names, repair_bits=repair_bits)
        assert [name for name, _ in tf.train.list_variables(str(tmp_path / names))] == list(names)
    np.testing.assert_array_equal(tf.train.load_variable(str(tmp_path / "abc"), "b"), arrays["b"])


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        (lambda at: d.zeroed(at + 100, 64), {"zero-run"}),
        (lambda at: d.flipped(at + 3, 0x40), {"absurd-magnitude"}),
        (lambda at: d.flipped(at, 1), set()),
        (lambda at: d.zeroed(at, 4 * 32), set()),  # a padding row
    ],
)
def test_hdf5_has_only_statistics(how, expected, tmp_path):
    with h5py.File(tmp_path / "m.weights.h5", "w") as file:
        offset = file.create_dataset("layers/dense/vars/0", data=weights(32, 32) / 10).id.get_offset()
    d.change(tmp_path / "m.weights.h5", how(offset))
    report = ckptscope.verify(tmp_path / "m.weights.h5")
    assert (codes(report), report.result.verified) == (expected, 0)
    assert "HDF5 has no checksums" in report.unchecked[0]


@given(
    st.lists(st.sampled_from([b"\0" * 7, b"\0" * 16, b"\0", b"x", b"xyz"]), max_size=20).map(b"".join),
    st.integers(1, 40),
)
def test_runs_of_zeros_do_not_depend_on_the_chunks(data, step):
    chunks = [data[start : start + step] for start in range(0, len(data), step)]
    assert list(zeros.zero_runs(chunks)) == [match.span() for match in re.finditer(rb"\0{16,}", data)]


def test_an_input_that_names_no_node(tmp_path):
    graph = message_class("GraphDef").FromString((FORMATS / "tf115_graph_exports/frozen.pb").read_bytes())
    graph.node[-1].input[0] = "nowhere:1"
    (tmp_path / "frozen.pb").write_bytes(graph.SerializeToString())
    assert "nowhere" in d.finding(ckptscope.verify(tmp_path / "frozen.pb"), "dangling-reference").message


def test_variables_of_another_export(tmp_path):
    folder = d.copy_sample("tf222_module", tmp_path / "run") / "saved"
    for file in (folder / "variables").iterdir():
        file.write_bytes((FORMATS / "tf23_module/saved/variables" / file.name).read_bytes())
    assert d.finding(ckptscope.verify(folder), "fingerprint-mismatch").subjects == (
        str(folder / "variables/variables.index"),
    )


@pytest.mark.parametrize(("how", "cause"), [(d.short(3), "cut-short"), (d.flipped(0.5), "checksum-mismatch")])
def test_event_files(how, cause, tmp_path):
    file = next(d.copy_sample("tf222_events", tmp_path / "run").rglob("events.*"))
    assert ckptscope.verify(file).result.intact
    d.change(file, how)
    assert d.errors(ckptscope.verify(file)) == {cause}


def test_the_command_leads_with_the_answer(tmp_path):
    prefix = save(tmp_path / "m", first=weights(4), second=weights(4))
    d.change(f"{prefix}{SHARD}", d.short(8))
    done = run("verify", "m", "--threads", "2", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stdout.startswith("m is damaged: a file cut short. 1 of 2 tensors is affected.")
    assert "second" in done.stdout
    assert "$ ckptscope salvage m -o m-salvaged" in done.stdout
