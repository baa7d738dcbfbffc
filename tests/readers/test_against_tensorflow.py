"""Generated tensors, written by TensorFlow, h5py or Keras and read back by us."""

import itertools
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import ckptscope
from ckptscope.readers import sliced
from tests.support import FORMATS, SAMPLES

DTYPES = ["float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "bool", "complex64"]
shapes = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=5)
numbers = arrays.arrays(st.sampled_from(DTYPES), shapes)
strings = st.lists(st.binary(max_size=200), min_size=1, max_size=6).map(lambda items: np.array(items, dtype=object))
names = st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1, max_size=12)
tensor_sets = st.dictionaries(names, numbers | strings, min_size=1, max_size=5)


@pytest.fixture(scope="module")
def new_path(tmp_path_factory):
    return lambda name="model": str(tmp_path_factory.mktemp("generated") / name)


def assert_holds(path, expected):
    tensors = ckptscope.open(path).tensors
    assert set(tensors) == set(expected)
    for name, values in expected.items():
        found = tensors[name].read()
        assert (found.dtype, found.shape) == (values.dtype, values.shape)
        assert found.tolist() == values.tolist() if values.dtype == object else found.tobytes() == values.tobytes()


@given(tensor_sets)
def test_bundles(tf, new_path, written):
    prefix = new_path()
    values = [tf.constant(array) for array in written.values()]
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=list(written), shape_and_slices=[""] * len(written), tensors=values)
    assert_holds(prefix, written)


@given(tensor_sets)
def test_v1_checkpoints(tf, new_path, written):
    path = new_path()
    tf.raw_ops.Save(filename=path, tensor_names=list(written), data=[tf.constant(array) for array in written.values()])
    assert_holds(path, written)


@given(arrays.array_shapes(max_dims=3, max_side=7), st.booleans(), st.booleans(), st.data())
def test_tensors_sliced_on_several_axes(tf, new_path, shape, is_v1, is_text, data):
    whole = np.arange(np.prod(shape), dtype="float32").reshape(shape)
    if is_text:
        whole = np.vectorize(lambda number: b"%d" % number, otypes=[object])(whole)
    cuts = [sorted({0, size, *data.draw(st.lists(st.integers(0, size), max_size=2))}) for size in shape]
    boxes = list(itertools.product(*(itertools.pairwise(cut) for cut in cuts)))
    specs = [" ".join(map(str, shape)) + " " + ":".join(f"{a},{b - a}" for a, b in box) for box in boxes]
    pieces = [tf.constant(whole[tuple(slice(*axis) for axis in box)]) for box in boxes]
    path, keys = new_path(), ["w"] * len(boxes)
    if is_v1:
        tf.raw_ops.SaveSlices(filename=path, tensor_names=keys, shapes_and_slices=specs, data=pieces)
    else:
        tf.raw_ops.SaveV2(prefix=path, tensor_names=keys, shape_and_slices=specs, tensors=pieces)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sliced, "CHUNK_BYTES", data.draw(st.sampled_from([4, 12, 64, 4096])))
        assert_holds(path, {"w": whole})


@given(st.lists(numbers | strings, min_size=1, max_size=4), st.booleans())
def test_the_constants_of_a_graph(tf, new_path, constants, as_text):
    with tf.Graph().as_default() as graph:
        nodes = [tf.constant(array).op for array in constants]
    path = new_path("graph")
    tf.io.write_graph(graph, *path.rsplit("/", 1), as_text=as_text)
    tensors = ckptscope.open(path).tensors
    for node in nodes:
        np.testing.assert_array_equal(tensors[node.name].read(), tf.make_ndarray(node.get_attr("value")), strict=True)
    sizes = ckptscope.sizes(path).result
    assert {item.name for item in sizes.items if item.kind == "tensor" and item.bytes} == set(tensors)
    assert sum(item.bytes for item in sizes.items) == sizes.total_bytes


@settings(max_examples=25)
@given(st.lists(numbers, min_size=1, max_size=3), st.sampled_from([None, "gzip"]), st.sampled_from([None, 0, 8]))
def test_hdf5_alone_and_zipped(new_path, values, compression, zip_method):
    path = new_path("model.weights.h5")
    written = {f"layers/dense/vars/{number}": array for number, array in enumerate(values)}
    with h5py.File(path, "w") as file:
        for name, array in written.items():
            file.create_dataset(name, data=array, compression=compression if array.ndim and array.size else None)
    if zip_method is not None:
        with zipfile.ZipFile(path + ".keras", "w", zip_method) as archive:
            archive.writestr("config.json", "{}")
            archive.write(path, "model.weights.h5")
        path += ".keras"
    assert_holds(path, written)
    assert not ckptscope.open(path).byte_map.overlaps


@pytest.mark.parametrize(
    "prefix", [SAMPLES / "growth/large/model.ckpt-200", FORMATS / "tf115_partitioned", FORMATS / "tf222_max_shard"]
)
def test_values_equal_those_of_tensorflows_reader(tf, prefix):
    artifact = ckptscope.open(prefix)
    reader = tf.train.load_checkpoint(artifact.path)
    assert set(artifact.tensors) == set(reader.get_variable_to_shape_map())
    for name, tensor in artifact.tensors.items():
        assert tensor.read().tolist() == np.asarray(reader.get_tensor(name), dtype=tensor.read().dtype).tolist()


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_both_work_in_one_process(order):
    path = str(SAMPLES / "growth/large/model.ckpt-200")
    uses = [
        f"import ckptscope; print(len(ckptscope.open({path!r}).graph.nodes))",
        f"import tensorflow as tf; stored = open({path + '.meta'!r}, 'rb').read()\n"
        "print(len(tf.compat.v1.MetaGraphDef.FromString(stored).graph_def.node))",
    ]
    program = "\n".join(uses[number] for number in order)
    first, second = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.split()
    assert first == second
