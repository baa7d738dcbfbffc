import hashlib
import tempfile
from pathlib import Path
from urllib.parse import unquote

import ml_dtypes
import numpy as np
import pytest
import safetensors
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.formats.bundle_writer import BundleWriter
from ckptscope.formats.dtypes import item_size, numpy_dtype
from tests.support import FORMATS, codes, truth_rows

CODES = {
    "bool": "BOOL", "int8": "I8", "int16": "I16", "int32": "I32", "int64": "I64", "uint8": "U8", "uint16": "U16",
    "uint32": "U32", "uint64": "U64", "float16": "F16", "bfloat16": "BF16", "float32": "F32", "float64": "F64",
    "complex64": "C64", "float8_e4m3fn": "F8_E4M3", "float8_e5m2": "F8_E5M2",
}  # fmt: skip
DTYPES = [*(set(CODES) - {"bool"}), "qint8", "quint16", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e4m3b11fnuz"]
NAMES = st.text(min_size=1, max_size=12).filter(lambda name: name[0] != "\0") | st.sampled_from(
    ["a", "a.npy", "__metadata__", "../up", "/root", "C:\\x", "a\0b", "not \udcff utf-8"]
)


@st.composite
def tensors(draw):
    dtype, shape = draw(st.sampled_from(sorted(DTYPES))), tuple(draw(st.lists(st.integers(0, 3), max_size=3)))
    size = int(np.prod(shape)) * item_size(dtype)
    return dtype, np.frombuffer(draw(st.binary(min_size=size, max_size=size)), numpy_dtype(dtype)).reshape(shape)


def load(path):
    """By the format's own library."""
    if path.suffix == ".npz":
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    dtypes = {code: numpy_dtype(dtype) for dtype, code in CODES.items()}
    stored = safetensors.deserialize(path.read_bytes())
    return {key: np.frombuffer(t["data"], dtypes[t["dtype"]]).reshape(t["shape"]) for key, t in stored}


@pytest.mark.parametrize("suffix", [".npz", ".safetensors"])
@given(st.dictionaries(NAMES, tensors(), min_size=1, max_size=5))
def test_any_names_shapes_and_bits_come_back(suffix, saved):
    with tempfile.TemporaryDirectory() as folder:
        with BundleWriter(f"{folder}/in") as writer:
            for name, (dtype, array) in saved.items():
                writer.add(name.encode("utf-8", "surrogateescape"), dtype, array.shape, [array.tobytes()])
        output = Path(folder, "out" + suffix)
        report = ckptscope.export(f"{folder}/in", output)
        loaded = load(output)
    assert len(loaded) == len(report.result.tensors) == len(saved)
    for row in report.result.tensors:
        array, back = saved[row.name][1], loaded[row.key]
        assert row.key == row.name or unquote(row.key, errors="surrogateescape") == row.name
        assert back.shape == array.shape
        if back.dtype == array.dtype:
            assert back.tobytes() == array.tobytes()
        else:
            assert "dtype-replaced" in codes(report)
            np.testing.assert_array_equal(back, array.astype(np.float32))


@pytest.mark.parametrize("cast", ["float16", "bfloat16", "float64"])
@given(st.lists(st.floats(-60_000, 60_000, width=32) | st.sampled_from([np.nan, np.inf]), max_size=20))
def test_a_cast_rounds_as_numpy_does_and_spares_integers(cast, values):
    array = np.array(values, "f4")
    with tempfile.TemporaryDirectory() as folder:
        with BundleWriter(f"{folder}/in") as writer:
            writer.add(b"w", "float32", array.shape, [array.tobytes()])
            writer.add(b"step", "int64", (), [np.int64(2**40 + 1).tobytes()])
        report = ckptscope.export(f"{folder}/in", f"{folder}/out.safetensors", cast=cast)
        loaded = load(Path(folder, "out.safetensors"))
    expected = array.astype(getattr(ml_dtypes, cast, cast))
    assert loaded["w"].tobytes() == expected.tobytes()
    assert loaded["step"] == 2**40 + 1
    assert ("cast-underflow" in codes(report)) == bool(((expected.astype("f4") == 0) & (array != 0)).any())


@given(st.lists(st.binary(max_size=6), max_size=5))
def test_strings_come_back_unpickled_or_are_reported(strings):
    with tempfile.TemporaryDirectory() as folder:
        with BundleWriter(f"{folder}/in") as writer:
            writer.add(b"w", "int8", (), [b"\1"])
            writer.add_strings(b"words", (len(strings),), strings)
        report = ckptscope.export(f"{folder}/in", f"{folder}/out.npz")
        loaded = load(Path(folder, "out.npz"))
    if any(string.endswith(b"\0") for string in strings):
        assert (set(loaded), codes(report)) == ({"w"}, {"tensor-left-out"})
    else:
        assert loaded["words"].tolist() == strings


FOLDERS = ("tf222_dtypes", "tf112_v1_sharded", "tf222_max_shard", "derived_big_endian", "tf222_k3_formats")


@pytest.mark.parametrize("suffix", [".npz", ".safetensors"])
def test_every_tensor_has_tensorflows_values_or_is_reported(tmp_path, suffix):
    rows = [row for row in truth_rows(FORMATS) if row["path"].startswith(FOLDERS) and row.get("tensors")]
    assert len(rows) >= len(FOLDERS)
    for number, row in enumerate(rows):
        output = tmp_path / f"{number}{suffix}"
        report = ckptscope.export(FORMATS / row["path"], output)
        loaded, reported = load(output), {name for finding in report.findings for name in finding.subjects}
        for name, truth in row["tensors"].items():
            assert name in loaded or name in reported
            if name in loaded and truth.get("sha256") and truth["dtype"] != "string":
                original = loaded[name].astype(numpy_dtype(truth["dtype"]))
                assert hashlib.sha256(original.tobytes()).hexdigest() == truth["sha256"], name
