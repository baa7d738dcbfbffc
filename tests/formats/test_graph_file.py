import tracemalloc

import pytest
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st

from ckptscope.errors import DamagedError, TruncatedError
from ckptscope.formats import graph_file
from ckptscope.formats.graph_outline import outline
from ckptscope.formats.schema import message_class
from ckptscope.model.graph import graphs_of
from ckptscope.storage.files import File
from tests.support import FORMATS

HELD = 40
# Lengths on both sides of the threshold, and of the points where a length takes another byte.
CONTENTS = st.sampled_from([0, 1, 32, HELD - 1, HELD, 100, 127, 128, 200, 16383, 16384]).flatmap(
    lambda size: st.binary(min_size=4, max_size=4).map(lambda unit: (unit * size)[:size])
)
CONSTANTS = st.lists(st.tuples(st.text(max_size=5), CONTENTS, st.booleans()), max_size=5)
KINDS = st.sampled_from(["GraphDef", "MetaGraphDef", "SavedModel"])
UNKNOWN_FIELD = b"\xfa\x7f\x03new"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Writes a file. Small constants count as large meanwhile."""
    path = tmp_path_factory.mktemp("graphs") / "graph"

    def write(data):
        path.write_bytes(data)
        return File(str(path), len(data))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(graph_file, "HELD_BYTES", HELD)
        patch.setattr(graph_file, "_READ_WHOLE_BYTES", 0)
        yield write


def graph_of(root):
    root = root.meta_graphs[0] if root.DESCRIPTOR.name == "SavedModel" else root
    return getattr(root, "graph_def", root)


def build(kind, constants, extra=b""):
    root = message_class(kind)(**{"meta_graphs": [{}]} if kind == "SavedModel" else {})
    graph = graph_of(root)
    for name, content, is_in_function in constants:
        node = (graph.library.function.add().node_def if is_in_function else graph.node).add(name=name, op="Const")
        node.attr["value"].tensor.tensor_content = content
        node.MergeFromString(extra)
    return root


@given(KINDS, CONSTANTS)
def test_large_constants_stay_in_the_file_and_come_back(stored, kind, constants):
    data = build(kind, constants, UNKNOWN_FIELD).SerializeToString(deterministic=True)
    read = graph_file.read_binary(stored(data), kind)
    graph = graph_of(read.root)
    tensors = [n.attr["value"].tensor for n in [*graph.node, *(f.node_def[0] for f in graph.library.function)]]
    held = [file.read(0, file.size) for tensor in tensors if (file := read.held_content(tensor))]
    assert sorted(held) == sorted(content for _, content, _ in constants if len(content) >= HELD)
    assert b"".join(read.encode()) == data


@given(KINDS, CONSTANTS, st.text(max_size=200), st.integers(0, 4))
def test_an_edited_copy_encodes_as_the_library_would(stored, kind, constants, device, removed):
    def edit(root):
        nodes = graph_of(root).node
        del nodes[removed : removed + 1]
        for node in list(nodes):
            node.device = device
            graph_of(root).library.function.add().node_def.append(node)

    expected = build(kind, constants, UNKNOWN_FIELD)
    data = expected.SerializeToString(deterministic=True)
    read = graph_file.read_binary(stored(data), kind)
    copy = read.copy()
    edit(copy.root)
    edit(expected)
    assert b"".join(copy.encode()) == expected.SerializeToString(deterministic=True)
    assert b"".join(read.encode()) == data


@given(KINDS, CONSTANTS)
def test_text_round_trips(stored, kind, constants):
    root = build(kind, [(name, content[:200], inside) for name, content, inside in constants])
    text = b"".join(graph_file.GraphFile(File("", 0), root, is_text=True).encode())
    assert graph_file.read_text(stored(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")), kind).root == root


@given(KINDS, CONSTANTS, st.integers(0, 400), st.binary(max_size=3))
def test_damage_is_reported_or_parses_as_the_library_has_it(stored, kind, constants, place, noise):
    data = build(kind, constants).SerializeToString()
    data = data[:place] + noise + data[place + 1 :]
    try:
        read = graph_file.read_binary(stored(data), kind)
    except DamagedError:
        return
    assert message_class(kind).FromString(b"".join(read.encode())) == message_class(kind).FromString(data)


def test_a_cut_file_is_called_cut(stored):
    with pytest.raises(TruncatedError):
        graph_file.read_binary(
            stored(build("GraphDef", [("a", bytes(99), False)]).SerializeToString()[:-5]), "GraphDef"
        )
    with pytest.raises(TruncatedError):
        graph_file.read_text(stored(b'node { name: "a" attr {'), "GraphDef")


@pytest.mark.parametrize("name", ["frozen.pb", "frozen.pbtxt"])
def test_tensorflow_reads_the_same_graph(tf, stored, name):
    from google.protobuf import text_format

    data, is_text = (FORMATS / "tf115_graph_exports" / name).read_bytes(), name.endswith("txt")
    read = (graph_file.read_text if is_text else graph_file.read_binary)(stored(data), "GraphDef")
    old, new = (
        text_format.Parse(form, tf.compat.v1.GraphDef()) if is_text else tf.compat.v1.GraphDef.FromString(form)
        for form in (data, b"".join(read.encode()))
    )
    assert new == old
    assert len(graphs_of(read)[0].nodes) == len(old.node) > 0


@given(st.binary(min_size=1, max_size=40), st.text(min_size=1, max_size=20), st.booleans())
def test_long_strings_in_text_keep_every_byte(stored, content, device, is_one_line):
    root = build("GraphDef", [("a", content * (20_000 // len(content)), False)])
    root.node[0].device = device * (9_000 // len(device))
    text = text_format.MessageToString(root, as_one_line=is_one_line, as_utf8=True).encode()
    assert graph_file.read_text(stored(text + b" # it's \"all"), "GraphDef").root == root


def test_text_with_weights_takes_little_memory_and_keeps_its_line_numbers(stored):
    text = text_format.MessageToBytes(build("GraphDef", [("a", bytes(range(256)) * 4096, False)]))
    file = stored(text)
    tracemalloc.start()
    assert len(list(outline(graph_file.read_text(file, "GraphDef")).find("node", "attr", "value", "tensor"))) == 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * len(text)
    with pytest.raises(DamagedError, match=f"line {len(text.splitlines()) + 1}:"):
        graph_file.read_text(stored(text + b"version: x"), "GraphDef")
