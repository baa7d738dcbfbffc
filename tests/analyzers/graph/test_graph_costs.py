"""Parameters, FLOPs and memory."""

import json

import pytest

import ckptscope
from tests.graph_builders import FLOAT, add_constant, add_node, graph_with_input, names, session_graph, written
from tests.support import CASES, SAMPLES, codes

METRICS = CASES / "graph_metrics"
TRUTH = json.loads((METRICS / "expected.json").read_text())["cases"]


@pytest.mark.parametrize(("file", "case"), [(f, case) for case in TRUTH.values() for f in case["files"]], ids=str)
def test_agrees_with_what_tensorflow_measured(file, case):
    report = ckptscope.graph(METRICS / file)
    result = report.result
    assert (names(result.inputs), names(result.outputs)) == tuple(
        [e["name"] for e in case[k]] for k in ("inputs", "outputs")
    )
    assert names(result.training_inputs) == [one["name"] for one in case.get("training_only_inputs", [])]
    assert result.parameters == case["parameters"] == sum(scope.parameters for scope in result.by_scope)
    nodes = {node.name: node for node in result.by_node}
    expected = {**case["flops_by_node"], **case["products_missed_by_profiler"]}
    assert {name: nodes[name].flops for name in expected} == expected
    assert {name: list(nodes[name].shape) for name in case["flops_by_node"]} == case["output_shapes_at_batch_1"]
    assert result.flops == sum(scope.flops for scope in result.by_scope)
    assert (result.known_shape_share, result.uncosted_nodes, report.findings, report.unchecked) == (1, 0, (), ())


def test_convolutions_and_their_gradients_agree_with_the_profiler(tf, tmp_path):
    v1 = tf.compat.v1
    with session_graph(tf, tmp_path / "graph.pb") as graph:
        x, kernel = v1.placeholder(tf.float32, [2, 9, 9, 4], name="x"), v1.get_variable("kernel", [3, 3, 5, 4])
        y = tf.nn.conv2d_transpose(x, kernel, [2, 19, 19, 5], 2, "VALID")
        y = tf.nn.avg_pool2d(tf.nn.conv2d(y, kernel, 2, "SAME"), 2, 2, "VALID")
        tf.identity(tf.gradients(y, kernel)[0], name="slope")
    options = v1.profiler.ProfileOptionBuilder(v1.profiler.ProfileOptionBuilder.float_operation()).with_empty_output()
    profile = v1.profiler.profile(graph, cmd="scope", options=options.build())
    ours = {node.name: node.flops for node in ckptscope.graph(tmp_path / "graph.pb", output="slope").result.by_node}
    pending, expected = [profile], {}
    while pending:
        pending += (node := pending.pop()).children
        if node.float_ops and node.name in ours:
            expected[node.name] = node.float_ops
    assert len(expected) >= 6
    assert {name: ours[name] for name in expected} == expected


def test_costs_follow_the_batch():
    one, many = (ckptscope.graph(METRICS / "convnet.pb", batch=batch).result for batch in (1, 32))
    assert (many.batch, many.flops, many.parameters) == (32, 32 * one.flops, one.parameters)
    assert many.peak_activation_bytes == 32 * one.peak_activation_bytes


def test_peak_memory_frees_what_is_no_longer_used(tmp_path):
    graph = graph_with_input(-1, 100)
    add_node(graph.node, "a", "Relu", "x")
    add_node(graph.node, "view", "Identity", "a")
    add_node(graph.node, "b", "Tanh", "view")
    add_node(graph.node, "c", "Exp", "b")
    add_node(graph.node, "y", "Add", "c", "view")
    result = ckptscope.graph(written(graph, tmp_path)).result
    assert (result.activation_bytes, result.peak_activation_bytes) == (4 * 400, 3 * 400)


def test_an_optimized_frozen_graph_counts_its_arrays(tmp_path):
    graph = graph_with_input()
    add_constant(graph.node, "w", [4, 3], [1.0], FLOAT)
    add_constant(graph.node, "half", [], [0.5], FLOAT)
    add_constant(graph.node, "sizes", [1], [-1])
    add_node(graph.node, "product", "MatMul", "x", "w")
    add_node(graph.node, "scaled", "Mul", "product", "half")
    add_node(graph.node, "y", "Reshape", "scaled", "sizes")
    assert ckptscope.graph(written(graph, tmp_path)).result.parameters == 12


@pytest.mark.parametrize("lowered", [False, True])
def test_freezing_a_recurrent_model_changes_no_figure(tf, tmp_path, lowered):
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    table, weight, gain = (tf.Variable(tf.ones(shape)) for shape in ([9, 4], [4, 4], [4]))

    def model(words):
        rows = tf.gather(table, words) * tf.constant([1.0, 2.0, 3.0, 4.0])
        return tf.scan(lambda state, row: tf.matmul(state + row, weight) * gain, tf.transpose(rows, [1, 0, 2]))

    concrete = tf.function(model, autograph=False).get_concrete_function(tf.TensorSpec([None, 6], tf.int32))
    frozen = convert_variables_to_constants_v2(concrete, lower_control_flow=lowered).graph.as_graph_def()
    result = ckptscope.graph(written(frozen, tmp_path)).result
    assert (result.parameters, result.flops_by_op["MatMul"]) == (36 + 16 + 4, 5 * 32)
    assert [one.shape for one in result.outputs] == [(6, 1, 4)]


@pytest.mark.parametrize("old", [False, True], ids=["functions", "Switch and Merge"])
class TestControlFlow:
    def measure(self, tf, tmp_path, old, build):
        with session_graph(tf, tmp_path / "graph.pb", old):
            x = tf.compat.v1.placeholder(tf.float32, [None, 4], name="x")
            weight = tf.compat.v1.get_variable("weight", [4, 4])
            tf.identity(build(x, lambda value: tf.matmul(value, weight)), name="y")
        report = ckptscope.graph(tmp_path / "graph.pb")
        assert (names(report.result.outputs), report.result.parameters, report.findings) == (["y"], 16, ())
        return report, report.result.flops_by_op["MatMul"] // 32

    def test_nested_loops_multiply(self, tf, tmp_path, old):
        def build(x, layer):
            def inner(y):
                return tf.while_loop(lambda i, _: i > 0, lambda i, y: (i - 2, layer(y)), (tf.shape(x)[1] + 1, y))[1]

            return layer(tf.while_loop(lambda i, _: i <= 6, lambda i, y: (i + 1, inner(y)), (2, x))[1])

        report, products = self.measure(tf, tmp_path, old, build)
        assert (products, report.unchecked, report.result.known_shape_share) == (5 * 3 + 1, (), 1)

    def test_a_loop_that_the_data_ends_counts_once_and_says_so(self, tf, tmp_path, old):
        report, products = self.measure(
            tf,
            tmp_path,
            old,
            lambda x, layer: tf.while_loop(lambda y, _: y[0, 0] < 9, lambda y, z: (layer(y), z), (x, x))[0],
        )
        assert products == 1
        assert "at least" in report.result.summary and "how often while repeats" in report.unchecked[0]

    def test_a_growing_array_is_as_long_as_its_loop(self, tf, tmp_path, old):
        def build(x, layer):
            rows = tf.TensorArray(tf.float32, 0, dynamic_size=True)
            return tf.while_loop(lambda i, _: i < 6, lambda i, r: (i + 1, r.write(i, layer(x))), (0, rows))[1].stack()

        assert self.measure(tf, tmp_path, old, build)[0].result.outputs[0].shape == (6, 1, 4)

    def test_the_training_branch_is_left_out(self, tf, tmp_path, old):
        def build(x, layer):
            flag = tf.compat.v1.placeholder(tf.bool, name="is_training")
            return tf.cond(flag, lambda: layer(layer(x)), lambda: layer(x))

        report, products = self.measure(tf, tmp_path, old, build)
        assert (products, names(report.result.inputs)) == (1, ["x", "is_training"])
        assert "is_training is taken to be false" in report.unchecked[0]

    def test_branches_that_the_data_chooses_all_count(self, tf, tmp_path, old):
        report, products = self.measure(
            tf, tmp_path, old, lambda x, layer: tf.cond(x[0, 0] > 0, lambda: layer(layer(x)), lambda: layer(x))
        )
        assert products == 3 and "which branch of cond" in report.unchecked[0]


def test_a_fused_recurrent_op_costs_its_products(tf, tmp_path):
    with session_graph(tf, tmp_path / "graph.pb"):
        x, state = tf.compat.v1.placeholder(tf.float32, [7, 2, 3]), tf.zeros([4, 2, 5])
        y = tf.raw_ops.CudnnRNN(input=x, input_h=state, input_c=state, params=[0.0], direction="bidirectional")
        tf.identity(y[0], name="y")
    result = ckptscope.graph(tmp_path / "graph.pb").result
    rows, gates = 7 * 2, 4 * 5
    assert result.outputs[0].shape == (7, 2, 10)
    assert result.flops == 2 * rows * gates * ((2 * (3 + 5) + 3) + (2 * (10 + 5) + 3))


def test_a_training_step_costs_its_gradients_too():
    path = SAMPLES / "unknown_graph" / "graph.pbtxt"
    forward, step = ckptscope.graph(path), ckptscope.graph(path, output="train")
    assert "labels" in names(step.result.inputs) and not codes(step) and step.result.known_shape_share == 1
    assert step.result.flops_by_op["MatMul"] == 3 * forward.result.flops_by_op["MatMul"]
