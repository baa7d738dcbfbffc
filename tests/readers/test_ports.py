"""TFLite, ONNX, TF.js, safetensors and npz, against their own packages."""

import json
import shutil
import zipfile

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper, numpy_helper
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

import ckptscope
from ckptscope.readers.ports import npz
from tests.servers import contents, failure_of, serving
from tests.support import FORMATS, LFS_POINTER, PORTS, codes

CONVERTED = ["float32.tflite", "float16.tflite", "int8.tflite", "model.onnx", "tfjs_layers", "tfjs_graph"]
SHAPES = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)
NUMBERS = arrays.arrays(st.sampled_from(["f2", "f4", "f8", "i1", "u1", "i2", "i4", "i8", "u8", "?"]), SHAPES)
WEIGHTS = st.dictionaries(st.text("abé/.:", min_size=1).map("w{}x".format), NUMBERS, min_size=1, max_size=4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ports")


def assert_holds(path, expected):
    artifact = ckptscope.open(path)
    assert (set(artifact.tensors), artifact.findings, artifact.byte_map.overlaps) == (set(expected), [], [])
    for name, values in expected.items():
        assert_array_equal(artifact.tensors[name].read(), values, strict=True)
    assert sum(span.length for span in artifact.byte_map.spans) == sum(file.size for file in artifact.location.files)
    return artifact


def dequantized(tensor):
    scales, zero_points, axis = tensor.quantization
    along = [-1 if number == axis else 1 for number in range(len(tensor.shape))]
    return (tensor.read() - np.reshape(zero_points, along)) * np.reshape(scales, along)


def onnx_model(nodes, initializers):
    output = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["batch", 2])
    return helper.make_model(helper.make_graph(nodes, "g", [], [output], initializers))


@given(WEIGHTS)
def test_safetensors_reads_as_its_library_does(folder, weights):
    save_file(weights, folder / "renamed.bin")
    assert_holds(folder / "renamed.bin", load_file(folder / "renamed.bin"))


def test_sharded_safetensors_are_one_artifact(tmp_path):
    weights = {"a": np.arange(3.0), "b": np.ones((2, 2), "f4")}
    for name, values in weights.items():
        save_file({name: values}, tmp_path / f"model-{name}.safetensors")
    listed = {"metadata": {}, "weight_map": {name: f"model-{name}.safetensors" for name in weights}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(listed))
    assert_holds(tmp_path, weights)
    report = ckptscope.scan(tmp_path, verify=True)
    assert ([row.kind for row in report.result.artifacts], report.exit_status()) == (["safetensors"], 0)
    (tmp_path / "model-b.safetensors").unlink()
    assert (list(ckptscope.open(tmp_path).tensors), codes(ckptscope.info(tmp_path))) == (["a"], {"missing-shard"})


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-1], lambda data: data + b"\0", lambda data: data.replace(b"[3]", b"[2]")]
)
def test_safetensors_that_its_library_refuses_are_damaged(tmp_path, damage):
    save_file({"a": np.arange(3.0), "b": np.arange(4.0)}, path := tmp_path / "m.safetensors")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(SafetensorError):
        load_file(path)
    assert ckptscope.verify(path).exit_status() == 1


@given(WEIGHTS, st.sampled_from([np.savez, np.savez_compressed]), st.sampled_from("CF"), st.sampled_from("<>"))
def test_npz_reads_as_numpy_does(folder, weights, save, order, endian):
    save(folder / "m.npz", **{n: w.astype(w.dtype.newbyteorder(endian), order=order) for n, w in weights.items()})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(npz, "_TRANSPOSED_AT_ONCE", 16)
        assert_holds(folder / "m.npz", weights)


def test_npz_gives_strings_and_never_unpickles(tmp_path):
    np.savez(tmp_path / "m.npz", text=["é", ""], raw=[b"ab", b"c"], pickled=np.array([{}, None]))
    tensors = ckptscope.open(tmp_path / "m.npz").tensors
    assert [list(tensors[name].strings()) for name in ("text", "raw")] == [["é".encode(), b""], [b"ab", b"c"]]
    assert failure_of(tensors["pickled"].read).code == "unsupported"


def test_a_changed_array_fails_its_checksum_and_the_others_do_not(tmp_path):
    np.savez(path := tmp_path / "m.npz", a=np.full(9, 0x41, "u1"), b=np.arange(3))
    path.write_bytes(path.read_bytes().replace(b"A" * 9, b"ABCABCABC"))
    tensors = ckptscope.open(path).tensors
    assert (failure_of(tensors["a"].read).code, tensors["b"].read().tolist()) == ("checksum-mismatch", [0, 1, 2])
    assert ckptscope.verify(path).exit_status() == 1


@given(WEIGHTS, st.sampled_from(["raw", "listed", "external", "constant"]))
def test_onnx_reads_as_its_library_does(folder, weights, form):
    def stored(name, values):
        if form != "listed":
            return numpy_helper.from_array(values, name)
        return helper.make_tensor(name, helper.np_dtype_to_tensor_dtype(values.dtype), values.shape, values.ravel())

    tensors = [stored(*item) for item in weights.items()]
    expected = {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}
    nodes = [helper.make_node("Constant", [], [tensor.name], value=tensor) for tensor in tensors]
    model = onnx_model(nodes, []) if form == "constant" else onnx_model([], tensors)
    (folder / "m.data").unlink(missing_ok=True)
    onnx.save(model, folder / "m.onnx", save_as_external_data=form == "external", location="m.data", size_threshold=0)
    assert_holds(folder / "m.onnx", expected)


def test_onnx_gives_scales_uses_packed_values_and_subgraphs(tmp_path):
    inner = helper.make_graph([], "then", [], [], [helper.make_tensor("text", onnx.TensorProto.STRING, [1], [b"a"])])
    nodes = [
        helper.make_node("DequantizeLinear", ["q", "scale"], ["w"], axis=0),
        helper.make_node("Gemm", ["x", "w"], ["y"], transB=1),
        helper.make_node("If", ["c"], ["z"], then_branch=inner),
    ]
    quantized = helper.make_tensor("q", onnx.TensorProto.INT4, [3, 1], [-8, 7, -1])
    onnx.save(onnx_model(nodes, [quantized, numpy_helper.from_array(np.float32([1, 2, 4]), "scale")]), tmp_path / "m")
    artifact = ckptscope.open(tmp_path / "m")
    assert dequantized(artifact.tensors["q"]).ravel().tolist() == [-8, 14, -4]
    assert artifact.tensors["q"].uses == (("Gemm", 1, 1, (("transB", 1),)),)
    assert (list(artifact.tensors["text"].strings()), artifact.port.outputs) == ([b"a"], (("y", "float32", (None, 2)),))


def test_external_data_outside_the_folder_is_never_read(tmp_path):
    (tmp_path / "secret").write_bytes(b"hush")
    (tmp_path / "model").mkdir()
    for location in ("../secret", str(tmp_path / "secret")):
        tensor = onnx.TensorProto(name="w", dims=[4], data_type=onnx.TensorProto.UINT8, data_location="EXTERNAL")
        tensor.external_data.add(key="location", value=location)
        (tmp_path / "model/m.onnx").write_bytes(onnx_model([], [tensor]).SerializeToString())
        artifact = ckptscope.open(tmp_path / "model/m.onnx")
        assert {failure_of(artifact.tensors["w"].read).code} == codes(artifact) == {"outside-path"}


def test_what_tf2onnx_wrote():
    model = onnx.load(PORTS / "model.onnx")
    assert_holds(PORTS / "model.onnx", {t.name: numpy_helper.to_array(t) for t in model.graph.initializer})
    assert ckptscope.info(PORTS / "model.onnx").result.producer == "tf2onnx 1.17.0"  # it stores a commit of None


@pytest.mark.parametrize("name", CONVERTED[:3])
def test_tflite_reads_as_the_interpreter_does(tf, name):
    interpreter = tf.lite.Interpreter(str(PORTS / name))
    details = {detail["name"]: detail for detail in interpreter.get_tensor_details()}
    artifact = ckptscope.open(PORTS / name)
    assert_holds(PORTS / name, {key: interpreter.get_tensor(details[key]["index"]) for key in artifact.tensors})
    for key, tensor in artifact.tensors.items():
        stated = details[key]["quantization_parameters"]
        expected = tuple(stated["scales"]), tuple(stated["zero_points"])
        assert (tensor.quantization or ((), ()))[:2] == expected
    uses = [tensor.uses[0][:2] for tensor in artifact.tensors.values()]
    assert uses == [("CONV_2D", 1), ("CONV_2D", 2), ("RESHAPE", 1), ("FULLY_CONNECTED", 1), ("FULLY_CONNECTED", 2)]


@pytest.mark.parametrize("name", CONVERTED[4:])
def test_tfjs_reads_as_its_converter_does(name):
    truth, artifact = json.loads((PORTS / "tfjs_truth.json").read_text())[name], ckptscope.open(PORTS / name)
    assert {key: list(t.shape) for key, t in artifact.tensors.items()} == {key: t["shape"] for key, t in truth.items()}
    for key, tensor in artifact.tensors.items():
        if tensor.quantization or tensor.dtype == "float16":
            values = dequantized(tensor) if tensor.quantization else tensor.read().astype("f4")
            assert_allclose(np.abs(values).sum(), truth[key]["sum"], rtol=1e-5)
        else:
            assert tensor.sha256() == truth[key]["sha256"]


@pytest.mark.parametrize("shard", [1, 2, 3])
@pytest.mark.parametrize("damage", [lambda data: data[:1024], lambda data: LFS_POINTER, None])
def test_a_bad_tfjs_shard_never_shifts_the_values_behind_it(tmp_path, shard, damage):
    copy = shutil.copytree(PORTS / "tfjs_layers", tmp_path / "copy")
    path = copy / f"group1-shard{shard}of3.bin"
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    good = {row.name: row.sha256 for row in ckptscope.ls(PORTS / "tfjs_layers", sha256=True).result.tensors}
    read = {row.name: row.sha256 for row in ckptscope.ls(copy, sha256=True).result.tensors}
    assert read != good and all(read[name] in (None, good[name]) for name in good)
    assert ckptscope.verify(copy).exit_status() == 1


@pytest.mark.parametrize("name", CONVERTED)
def test_commands_work_on_a_port(tmp_path, name):
    path = PORTS / name
    assert ckptscope.verify(path).exit_status() == ckptscope.diff(path, path).exit_status() == 0
    assert ckptscope.report(path, tmp_path / "page.html").exit_status() == 0
    sizes = ckptscope.sizes(path).result
    assert sum(item.bytes for item in sizes.items) == sizes.total_bytes
    ckptscope.export(path, tmp_path / "out.safetensors")
    assert max(values.size for values in load_file(tmp_path / "out.safetensors").values()) == 128 * 9
    with serving(PORTS) as server:
        assert contents(f"{server.url}/{name}{'/model.json' if path.is_dir() else ''}") == contents(path)


@pytest.mark.parametrize("name", CONVERTED[:4])
def test_no_cut_goes_unnoticed(tmp_path, name):
    data = (PORTS / name).read_bytes()
    for length in range(97, len(data) - 8, 97):
        (tmp_path / name).write_bytes(data[:length])
        try:
            assert not ckptscope.open(tmp_path / name).is_whole, length
        except ckptscope.DamagedError:
            continue


def test_an_export_beside_a_model_does_not_hide_it(tmp_path):
    shutil.copy(FORMATS / "tf222_k3_formats/model.h5", tmp_path)
    shutil.copy(PORTS / "int8.tflite", tmp_path)
    assert ckptscope.open(tmp_path).kind == "keras_h5"


def test_a_pytorch_file_gets_the_line_that_converts_it(tmp_path):
    with zipfile.ZipFile(tmp_path / "it's.pt", "w") as archive:
        archive.writestr("archive/data.pkl", b"\x80\x02not a pickle")
    error = failure_of(ckptscope.open, tmp_path / "it's.pt")
    assert error.code == "foreign-format" and "weights_only=True" in error.cause
    assert error.cause.endswith("s.safetensors'")
