"""Whatever the writer is given, TensorFlow and our reader get back."""

import itertools
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.formats.bundle import encode_variants
from ckptscope.formats.bundle_writer import BundleWriter
from ckptscope.formats.dtypes import numpy_dtype
from ckptscope.formats.slices import WHOLE_AXIS
from ckptscope.storage.output import Output
from tests.support import FORMATS, SHARD

DTYPES = [
    "bfloat16", "bool", "complex64", "complex128", "float16", "float32", "float64", "float8_e4m3fn", "float8_e5m2",
    "int8", "int16", "int32", "int64", "qint8", "uint8", "uint16", "uint32", "uint64", "string",
]  # fmt: skip
# A key that starts with a zero byte is a slice's.
KEYS = st.binary(min_size=1, max_size=12).filter(lambda key: key[0])


@st.composite
def tensors(draw, dtypes=tuple(DTYPES), sizes=(0, 1, 2, 3), least_rank=0):
    dtype = draw(st.sampled_from(dtypes))
    shape = tuple(draw(st.lists(st.sampled_from(sizes), min_size=least_rank, max_size=3)))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    count = int(np.prod(shape))
    if dtype == "string":
        values = np.empty(count, object)
        values[:] = [random.bytes(length) for length in random.choice([0, 1, 5, 127, 128, 300], count)]
    else:
        values = np.frombuffer(random.bytes(count * numpy_dtype(dtype).itemsize), numpy_dtype(dtype))
    return dtype, (values.view("u1") > 127 if dtype == "bool" else values).reshape(shape)


@pytest.fixture(scope="module")
def fresh_prefix(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("bundles"), itertools.count()
    return lambda: str(folder / f"ckpt-{next(numbers)}")


def add(writer, key, dtype, shape, values, box=None, step=7):
    if dtype == "string":
        writer.add_strings(key, shape, values.reshape(-1), box)
    else:
        data = values.tobytes()
        writer.add(key, dtype, shape, (data[start : start + step] for start in range(0, len(data), step)), box)


def contents(values):
    return np.shape(values), np.asarray(values, object).tolist() if isinstance(
        values, bytes
    ) or values.dtype == object else values.tobytes()


def restore(tf, prefix, key, dtype, spec=""):
    (found,) = tf.raw_ops.RestoreV2(
        prefix=prefix, tensor_names=[key], shape_and_slices=[spec], dtypes=[tf.as_dtype(dtype)]
    )
    return contents(found.numpy())


@given(saved=st.dictionaries(KEYS, tensors(), min_size=1, max_size=5), step=st.integers(1, 50))
def test_whole_tensors(tf, fresh_prefix, saved, step):
    with BundleWriter(prefix := fresh_prefix()) as writer:
        for key, (dtype, values) in saved.items():
            add(writer, key, dtype, values.shape, values, step=step)
    ours = {tensor.key: tensor for tensor in ckptscope.open(prefix).tensors.values()}
    assert ours.keys() == saved.keys()
    for key, (dtype, values) in saved.items():
        assert restore(tf, prefix, key, dtype) == contents(ours[key].read()) == contents(values)


@given(key=KEYS, tensor=tensors(["float32", "int8", "complex128", "string"], (1, 2, 70), least_rank=1), data=st.data())
def test_slices_in_any_order(tf, fresh_prefix, key, tensor, data):
    dtype, values = tensor
    if values.size > 5000:
        values = values[:, :2]
    axes = []
    for size in values.shape:
        cuts = sorted({0, size, *data.draw(st.lists(st.integers(0, size), max_size=2))})
        whole = len(cuts) == 2 and data.draw(st.booleans())
        axes.append([(0, WHOLE_AXIS)] if whole else [(start, end - start) for start, end in itertools.pairwise(cuts)])
    with BundleWriter(prefix := fresh_prefix()) as writer:
        for box in data.draw(st.permutations(list(itertools.product(*axes)))):
            place = tuple(slice(start, None if length == WHOLE_AXIS else start + length) for start, length in box)
            add(writer, key, dtype, values.shape, values[place], box, step=4096)
    (ours,) = ckptscope.open(prefix).tensors.values()
    assert contents(ours.read()) == contents(values)
    # TensorFlow joins slices of numbers only, and reads those of strings as they were stored.
    spec = " ".join(map(str, values.shape)) + " " + ":".join("-" if n == WHOLE_AXIS else f"{at},{n}" for at, n in box)
    assert restore(tf, prefix, key, dtype, spec) == contents(values[place])
    assert dtype == "string" or restore(tf, prefix, key, dtype) == contents(values)


@given(saved=st.dictionaries(KEYS, tensors(), min_size=1, max_size=4))
def test_the_shard_is_the_one_that_tensorflow_writes(tf, fresh_prefix, saved):
    with BundleWriter(ours := fresh_prefix()) as writer:
        for key, (dtype, values) in saved.items():
            add(writer, key, dtype, values.shape, values)
    keys, types = list(saved), [tf.as_dtype(dtype) for dtype, _ in saved.values()]
    restored = tf.raw_ops.RestoreV2(prefix=ours, tensor_names=keys, shape_and_slices=[""] * len(keys), dtypes=types)
    tf.raw_ops.SaveV2(
        prefix=(theirs := fresh_prefix()), tensor_names=keys, shape_and_slices=[""] * len(keys), tensors=restored
    )
    with open(ours + SHARD, "rb") as first, open(theirs + SHARD, "rb") as second:
        assert first.read() == second.read()


def test_an_index_of_several_blocks(tf, fresh_prefix):
    names = [f"{number:04d}/{'layer/' * 40}{number}" for number in range(2500)]
    with BundleWriter(prefix := fresh_prefix()) as writer:
        for number, name in enumerate(names):
            writer.add(name.encode(), "int32", (), [np.int32(number).tobytes()])
    assert os.path.getsize(prefix + ".index") > 512 << 10
    reader = tf.train.load_checkpoint(prefix)
    assert sorted(reader.get_variable_to_shape_map()) == names
    assert [reader.get_tensor(name) for name in names[::50]] == list(range(0, 2500, 50))


def test_variants_are_stored_as_tensorflow_stores_them():
    tensor = next(t for t in ckptscope.open(FORMATS / "tf222_stateful").tensors.values() if t.dtype == "variant")
    ((file, offset, length, crc, _),) = tensor.pieces
    assert encode_variants(tensor.strings()) == (file.read(offset, length), crc)


def test_a_tensor_that_fails_leaves_no_trace(tf, fresh_prefix):
    def failing():
        yield bytes(400)
        raise ckptscope.ChecksumError("input", "bad")

    with BundleWriter(prefix := fresh_prefix()) as writer:
        with pytest.raises(ckptscope.ChecksumError):
            writer.add(b"bad", "float32", (100,), failing())
        with pytest.raises(ValueError, match="do not make"):
            writer.add(b"short", "float32", (2,), [bytes(4)])
        with pytest.raises(ValueError, match="do not make"):
            writer.add_strings(b"few", (2,), [b"one"])
        writer.add(b"good", "int8", (), [b"\x05"])
        with pytest.raises(ValueError, match="written already"):
            writer.add(b"good", "int8", (), [b"\x06"])
        with pytest.raises(ValueError, match="written already"):
            writer.add(b"good", "int8", (2,), [b"\x06"], ((0, 1),))
    assert (tf.train.list_variables(prefix), os.path.getsize(prefix + SHARD)) == ([("good", [])], 1)


def test_an_interrupted_write_publishes_nothing(tmp_path):
    with (
        pytest.raises(KeyboardInterrupt),
        Output(tmp_path / "out", [], form="prefix").staged() as prefix,
        BundleWriter(str(prefix)) as writer,
    ):
        writer.add(b"first", "int8", (), [b"\x05"])
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
