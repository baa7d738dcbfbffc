import json
import pickle
import shutil

import numpy as np
import pytest

import ckptscope
from ckptscope.errors import UnsupportedError, UsageError
from ckptscope.formats.schema import message_class
from ckptscope.graphs.body import function_stem
from tests.diff_builders import PAIRS, add_node, dense_graph, node_of, places, write_pair
from tests.support import FORMATS, SAMPLES, codes, run

TRUTH = json.loads((PAIRS / "expected.json").read_text())["cases"]


@pytest.mark.parametrize("name", TRUTH)
def test_lists_exactly_the_planted_changes(name):
    case = TRUTH[name]
    report = ckptscope.diff(PAIRS / case["a"], PAIRS / case["b"])
    found = {(c.function_a, c.function_b, c.node, c.field, c.a, c.b) for c in report.result.graph}
    keys = ("function_a", "function_b", "node", "field", "a", "b")
    assert found == {tuple(map(change.get, keys)) for change in case["differences"]}
    assert [tensor.name for tensor in report.result.tensors] == case["variables_differing"]
    assert report.exit_status() == bool(case["planted"])
    assert pickle.loads(pickle.dumps(report)) == report


def test_a_layers_setting_is_the_cause_and_its_nodes_follow():
    result = ckptscope.diff(PAIRS / "keras_base", PAIRS / "keras_changed").result
    causes = [(change.place, change.text) for change in result.changes if change.kind == "cause"]
    assert causes == [("rescale", "scale 0.5 → 0.25"), ("bn1", "epsilon 0.001 → 0.01")]
    assert sorted(change.places for change in result.changes if change.area == "graph") == [3, 5]


def test_twins_lead_with_the_one_layer():
    done = run("diff", SAMPLES / "twins/first", SAMPLES / "twins/second")
    assert done.returncode == 1
    assert done.stdout.startswith("The structure differs at bn2 (call argument training none → true); weights")
    assert len(done.stdout.splitlines()) <= 24


def test_noise_shows_only_with_all():
    report = ckptscope.diff(PAIRS / "tf1_base", PAIRS / "tf1_again")
    assert "_temp_" in report.to_text(everything=True)
    assert "_temp_" not in report.to_text()


@pytest.mark.parametrize("kind", ["tf1", "keras"])
def test_scope_narrows(kind):
    a, b = PAIRS / f"{kind}_base", PAIRS / f"{kind}_changed"
    assert {change.field for change in ckptscope.diff(a, b, scope="bn1/").result.graph} == {"attr:epsilon"}
    assert ckptscope.diff(a, b, scope="conv1").exit_status() == 0
    with pytest.raises(UsageError, match=r"nearest are .*bn1"):
        ckptscope.diff(a, b, scope="BN1")


def test_structure_only_leaves_values_out():
    a, b = PAIRS / "tf1_base", PAIRS / "tf1_weights"
    assert ckptscope.diff(a, b).result.summary.startswith("Same structure, weights differ")
    report = ckptscope.diff(a, b, structure_only=True)
    assert (report.exit_status(), report.result.same_values) == (0, None)


def test_a_frozen_graphs_weights_are_no_structure(tmp_path):
    pair = write_pair(tmp_path, dense_graph("fc"), dense_graph("fc", shift=1))
    result = ckptscope.diff(*pair).result
    assert (result.graph, [tensor.name for tensor in result.tensors]) == ((), ["fc/kernel"])
    pair = write_pair(tmp_path, dense_graph("fc"), dense_graph("fc", shift=1, scale=0.5001))
    assert places(ckptscope.diff(*pair, structure_only=True, atol=1)) == {("scale", "attr:value")}


def test_other_spellings_of_the_same_graph_are_equal(tmp_path):
    a, b = dense_graph("fc"), dense_graph("fc")
    node_of(b, "fc/MatMul").attr["transpose_a"].b = False
    node_of(b, "y").input[0] += ":0"
    node_of(a, "y").input.extend(["^x", "^scale"])
    node_of(b, "y").input.extend(["^scale", "^x"])
    node_of(a, "y").device, node_of(b, "y").device = "/gpu:0", "/device:GPU:0"
    kernel = node_of(b, "fc/kernel").attr["value"].tensor
    kernel.tensor_content = b""
    kernel.float_val.append(1.0)
    b.node.reverse()
    assert ckptscope.diff(*write_pair(tmp_path, a, b)).findings == ()


def test_each_kind_of_change_is_found(tmp_path):
    a, b = dense_graph("fc"), dense_graph("fc")
    node_of(b, "fc/MatMul").attr["transpose_a"].b = True
    node_of(b, "fc/MatMul").device = "/cpu:0"
    node_of(b, "fc/MatMul").input.append("^scale")
    node_of(b, "y").op = "Add"
    node_of(b, "y").input[0] = add_node(b.node, "relu", "Relu", "fc/MatMul").name
    assert {(c.node, c.field, c.a, c.b, c.kind) for c in ckptscope.diff(*write_pair(tmp_path, a, b)).result.graph} == {
        ("fc/MatMul", "attr:transpose_a", False, True, "cause"),
        ("fc/MatMul", "device", "", "/cpu:0", "cause"),
        ("fc/MatMul", "control", (), ("^scale",), "cause"),
        ("y", "op", "Mul", "Add", "cause"),
        ("relu", "node", None, "relu", "cause"),
        ("y", "input:0", "fc/MatMul", "relu", "consequence"),
    }


@pytest.mark.parametrize("names", [("dense_1", "dense_2"), ("tower/dense", "tower/dense_1"), ("first", "second")])
def test_a_change_is_found_among_renamed_nodes(tmp_path, names):
    a, b = dense_graph("dense", "dense_1"), dense_graph(*names)
    assert "under other names" in ckptscope.diff(*write_pair(tmp_path, a, b)).result.summary
    node_of(b, f"{names[1]}/MatMul").attr["transpose_b"].b = True
    result = ckptscope.diff(*write_pair(tmp_path, a, b)).result
    assert [(c.node, c.field) for c in result.graph if c.kind != "rename"] == [("dense_1/MatMul", "attr:transpose_b")]
    assert not any(tensor.values for tensor in result.tensors)


def test_a_large_constant_is_compared_in_the_file(tmp_path):
    graphs = dense_graph(), dense_graph()
    for last, graph in enumerate(graphs):
        add_node(graph.node, "v", "VariableV2")
        add_node(graph.node, "table", "Const", value=np.append(np.zeros(9 << 20, "uint8"), np.uint8(last)))
    pair = write_pair(tmp_path, *graphs)
    assert places(ckptscope.diff(*pair)) == {("table", "attr:value")}
    assert ckptscope.diff(*pair, structure_only=True).exit_status() == 0


def test_a_constant_that_stands_for_too_much_is_refused(tmp_path):
    graphs = dense_graph(), dense_graph()
    for value, graph in enumerate(graphs):
        tensor = add_node(graph.node, "huge", "Const").attr["value"].tensor
        tensor.dtype = 1
        tensor.float_val.append(value)
        tensor.tensor_shape.dim.add(size=10**12)
    report = ckptscope.diff(*write_pair(tmp_path, *graphs))
    assert (codes(report), report.result.same_values) == ({"unreadable-tensor"}, None)


def test_flawed_graphs_get_findings_and_an_answer(tmp_path):
    graphs = dense_graph(), dense_graph()
    for number, graph in enumerate(graphs):
        add_node(graph.node, "lost", "Relu", "nowhere")
        add_node(graph.node, "hen", "Relu", "egg")
        add_node(graph.node, "egg", "Relu", "hen")
        add_node(graph.node, "odd", "NoSuchOp")
        add_node(graph.node, "odd", "NoSuchOp")
        add_node(graph.node, "call", "PartitionedCall", f=f"again_{number}")
        function = graph.library.function.add()
        function.signature.name = f"again_{number}"
        add_node(function.node_def, "call", "PartitionedCall", f=f"again_{number}")
        add_node(function.node_def, "inner", "Const", value=np.int32(number))
    report = ckptscope.diff(*write_pair(tmp_path, *graphs))
    assert places(report) == {("inner", "attr:value")}
    assert codes(report) >= {"dangling-input", "graph-cycle", "unknown-op", "recursive-function", "duplicate-node"}


def test_depth_needs_no_recursion(tmp_path):
    graphs = message_class("GraphDef")(), message_class("GraphDef")()
    for letter, graph in zip("ab", graphs, strict=True):
        add_node(graph.node, f"{letter}0", "Placeholder")
        for number in range(1, 3000):
            add_node(graph.node, f"{letter}{number}", "Relu", f"{letter}{number - 1}")
        add_node(graph.node, "y", "Relu", f"{letter}2999")
    (renames,) = ckptscope.diff(*write_pair(tmp_path, *graphs)).result.changes
    assert (renames.kind, renames.places) == ("rename", 3000)


@pytest.mark.parametrize(
    ("stored", "stem"),
    [
        ("__inference_dense_1_layer_call_fn_1054", "__inference_dense_1_layer_call_fn"),
        ("cond_while_cond_15935_rewritten_grad_16251", "cond_while_cond_rewritten_grad"),
        ("__inference___backward_gru_12_345", "__inference___backward_gru"),
        ("tf_map_func_Xy3kQ9aBcDe", "tf_map_func"),
        ("apply_convolution", "apply_convolution"),
    ],
)
def test_function_stem(stored, stem):
    assert function_stem(stored) == stem


def export_with_resources(tf, folder, vocabulary, factor):
    module = tf.Module()
    module.words = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(vocabulary, tf.string, -2, tf.int64, -1), -1)
    module.pairs = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1.0]), 0.0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def serve(x):
        start = tf.cast(module.words.lookup(x), tf.float32) + module.pairs.lookup(x)
        return tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * factor), (0, start))[1]

    tf.saved_model.save(module, str(folder), serve)


def test_tables_loops_and_assets_that_tensorflow_exports(tf, tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\n")
    for name, factor in (("a", 2.0), ("again", 2.0), ("changed", 3.0)):
        export_with_resources(tf, tmp_path / name, str(tmp_path / "words.txt"), factor)
    assert ckptscope.diff(tmp_path / "a", tmp_path / "again").findings == ()
    (tmp_path / "changed/assets/words.txt").write_text("a\nc\n")
    result = ckptscope.diff(tmp_path / "a", tmp_path / "changed").result
    assert [(change.function, change.a, change.b) for change in result.graph] == [("while_body", 2.0, 3.0)]
    assert [change[1:3] for change in result.settings] == [("assets/words.txt", "content from line 2 (byte 2)")]


def test_signatures_and_tags(tmp_path):
    file = shutil.copytree(PAIRS / "tf1_base", tmp_path / "b") / "saved_model.pb"
    model = message_class("SavedModel").FromString(file.read_bytes())
    meta = model.meta_graphs[0]
    meta.meta_info_def.tags.append("gpu")
    meta.signature_def["serving_default"].outputs["y"].name = "relu1:0"
    meta.signature_def["serving_default"].outputs["y"].tensor_shape.dim[0].size = 7
    meta.signature_def["extra"].method_name = "classify"
    file.write_bytes(model.SerializeToString())
    settings = ckptscope.diff(PAIRS / "tf1_base", file).result.settings
    assert {change.field for change in settings} == {"tags", "signature", "output y", "output y tensor"}


def test_nothing_in_common_is_an_error(tmp_path):
    graph = write_pair(tmp_path, dense_graph(), dense_graph())[0]
    with pytest.raises(UnsupportedError, match="nothing can be compared"):
        ckptscope.diff(graph, FORMATS / "tf115_keras/weights.h5")
