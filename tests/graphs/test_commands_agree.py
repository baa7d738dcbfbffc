"""Commands that look at one graph give one answer."""

import ckptscope
from tests.graph_builders import add_node, graph_with_input, written
from tests.support import COMPAT, codes


def test_a_save_under_the_table_initializer_runs_on_loading(tmp_path, tf):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        save = tf.raw_ops.SaveV2(prefix="elsewhere", tensor_names=["t"], shape_and_slices=[""], tensors=[tf.ones([1])])
        v1.train.export_meta_graph(str(tmp_path / "idle.meta"))
        graph.add_to_collection("table_initializer", save)
        v1.train.export_meta_graph(str(tmp_path / "armed.meta"))
    assert "writes-files" not in codes(ckptscope.audit(tmp_path / "idle.meta"))
    assert "writes-files" in codes(ckptscope.audit(tmp_path / "armed.meta"))


def test_a_dangling_input_is_the_same_error_everywhere(tmp_path):
    graph = graph_with_input()
    add_node(graph.node, "y", "Add", "x", "lost")
    path = written(graph, tmp_path)
    for report in (
        ckptscope.verify(path),
        ckptscope.graph(path),
        ckptscope.diff(path, path),
        ckptscope.compat(path, target_tf="2.15"),
    ):
        found = [finding for finding in report.findings if finding.code.startswith("dangling-")]
        assert {(finding.severity, "y ← lost" in finding.message) for finding in found} == {("error", True)}


def test_graph_says_why_it_counts_other_parameters_than_info():
    path = COMPAT / "1.15" / "conv_bn_ckpt" / "model.ckpt"
    measured, stated = ckptscope.graph(path).result, ckptscope.info(path).result.parameters
    assert measured.parameters > stated
    assert measured.parameters_note.startswith(f"{stated:,} in weights, as info counts them")
    assert f"{measured.parameters - stated:,} in state" in measured.parameters_note
