"""Input that is made to exhaust us gets a quick refusal, in a process capped at 1 GB and 10 s of processor time."""

import json
import os
import resource
import struct
import zipfile

import h5py
import pytest

from ckptscope.formats import table
from ckptscope.formats.crc import crc32c, masked_bytes
from ckptscope.formats.schema import message_class
from ckptscope.formats.wire import varint
from tests.fuzz.mutations import as_table
from tests.support import run


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def capped(*arguments):
    done = run(*arguments, preexec_fn=cap, env={**os.environ, "OPENBLAS_NUM_THREADS": "1"})
    assert done.returncode in (0, 1, 2)
    assert "Traceback" not in done.stderr
    assert "out of memory" not in done.stderr
    return done.returncode, done.stdout + done.stderr


def stored(graph, path):
    path.write_bytes(graph.SerializeToString())
    return path


def test_a_constant_of_a_trillion_elements(tmp_path):
    def constant(value):
        graph = message_class("GraphDef")()
        node = graph.node.add(name="huge", op="Const")
        node.attr["dtype"].type = node.attr["value"].tensor.dtype = 1
        node.attr["value"].tensor.float_val.append(value)
        node.attr["value"].tensor.tensor_shape.dim.add(size=10**12)
        graph.node.add(name="out", op="Relu", input=["huge"]).attr["T"].type = 1
        return stored(graph, tmp_path / f"graph{value}.pb")

    path = constant(1.0)
    for arguments in (["show", path, "huge"], ["ls", path, "--sha256"], ["export", path, "-o", tmp_path / "out.npz"]):
        status, output = capped(*arguments)
        assert status
        assert "limit" in output
    assert "1,000,000,000,000" in capped("info", path)[1]
    assert capped("diff", path, constant(2.0))[0] == 1
    for command in ("graph", "verify", "sizes"):
        capped(command, path)


def test_a_snappy_block_that_inflates(tmp_path):
    block = varint(4_000_000_000) + bytes(20)
    encoded = bytearray(as_table(block))
    encoded[len(block) : len(block) + 5] = bytes([table.SNAPPY]) + masked_bytes(crc32c(block + bytes([table.SNAPPY])))
    (tmp_path / "m.index").write_bytes(encoded)
    status, output = capped("ls", tmp_path / "m")
    assert status == 2
    assert "inflates" in output


@pytest.mark.parametrize("member", ["model.weights.h5", "config.json"])
def test_a_zip_member_that_inflates(tmp_path, member):
    with zipfile.ZipFile(tmp_path / "m.keras", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("metadata.json", "{}")
        archive.writestr(member, bytes(257 << 20))
    status, output = capped("ls", tmp_path / "m.keras")
    assert status
    assert "limit" in output or "no member model.weights.h5" in output


def test_a_zip_member_that_lies_about_its_size(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.keras", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.weights.h5", bytes(8 << 20))
    data = (tmp_path / "m.keras").read_bytes()
    (tmp_path / "m.keras").write_bytes(data.replace(struct.pack("<I", 8 << 20), struct.pack("<I", 100)))
    assert "inflates past its stated size" in capped("ls", tmp_path / "m.keras")[1]


def test_a_recursive_function(tmp_path):
    graph = message_class("GraphDef")()
    function = graph.library.function.add(ret={"y": "again:y:0"})
    function.signature.name = "forever"
    function.signature.input_arg.add(name="x", type=1)
    function.signature.output_arg.add(name="y", type=1)
    function.node_def.add(name="first", op="forever", input=["x"])
    function.node_def.add(name="again", op="forever", input=["first:y:0"])
    graph.node.add(name="x", op="Placeholder").attr["dtype"].type = 1
    graph.node.add(name="y", op="forever", input=["x"])
    path = stored(graph, tmp_path / "graph.pb")
    assert "recursive" in capped("graph", path)[1]
    assert capped("diff", path, path)[0] == capped("compat", path)[0] == 0


@pytest.mark.parametrize("depth", [150, 100_000])
def test_a_deeply_nested_keras_config(tmp_path, depth):
    opening, closing = '{"class_name": "Sequential", "config": {"layers": [', "]}}"
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.attrs["model_config"] = opening * depth + closing * depth
    for command in ("info", "graph", "compat"):
        status, output = capped(command, tmp_path / "m.h5")
        assert status
        assert "nested" in output or command == "graph"


def test_a_cycle_of_hdf5_links(tmp_path):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file["layers/dense/vars/0"] = [1.0]
        file["layers/dense/hard"] = file["layers"]
        file["layers/a"], file["layers/b"] = h5py.SoftLink("/layers/b"), h5py.SoftLink("/layers/a")
    status, output = capped("ls", tmp_path / "m.h5", "--json")
    assert (status, [row["name"] for row in json.loads(output)["result"]["tensors"]]) == (0, ["layers/dense/vars/0"])
