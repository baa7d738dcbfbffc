"""Inputs and outputs: from signatures, inferred, and named by the user."""

import json
import shutil

import pytest

import ckptscope
from ckptscope.formats.schema import message_class
from tests.graph_builders import add_node, graph_with_input, names, session_graph, written
from tests.support import CASES, FORMATS, SAMPLES, codes, run, run_fix

CONVNET = CASES / "graph_metrics" / "convnet.pb"
TF2_CONVNET = CASES / "graph_metrics" / "tf2_convnet"


def test_the_machinery_of_training_is_no_output():
    result = ckptscope.graph(SAMPLES / "unknown_graph" / "graph.pbtxt").result
    assert (names(result.inputs), names(result.outputs)) == (["images", "keep_prob"], ["probabilities"])
    assert (names(result.training_inputs), result.candidates[0].name) == (["labels"], "logits/BiasAdd")


def test_a_sequence_model_ends_at_its_logits():
    result = ckptscope.graph(CASES / "growth" / "small").result
    assert [(one.name, one.shape) for one in result.outputs] == [("decoder/dense/Tensordot", (8, 5, 503))]
    assert (result.batch, [loop.trips for loop in result.loops], result.uncosted_nodes) == (8, [5, 5, 5], 0)


@pytest.mark.parametrize("task", ["regression", "autoencoder", "iterator", "logged"])
def test_a_loss_needs_no_name(tf, tmp_path, task):
    v1 = tf.compat.v1
    with session_graph(tf, tmp_path / "graph.pb"):
        if task == "iterator":
            rows = tf.data.Dataset.from_tensor_slices((tf.ones([9, 4]), tf.ones([9, 4]))).batch(3)
            x, wanted = v1.data.make_one_shot_iterator(rows).get_next()
        else:
            x, wanted = (v1.placeholder(tf.float32, [None, 4], name=name) for name in "xt")
        weight = v1.get_variable("weight", [4, 4])
        y = tf.tanh(tf.matmul(x, weight))
        v1.summary.scalar("sparsity", tf.nn.zero_fraction(y))
        if task == "logged":
            v1.summary.histogram("spread", tf.nn.softmax(y))
        error = tf.reduce_mean(tf.square(y - (x if task == "autoencoder" else wanted)))
        v1.train.AdamOptimizer().minimize(error + 0.1 * tf.reduce_sum(tf.square(weight)))
        v1.train.Saver()
    result = ckptscope.graph(tmp_path / "graph.pb").result
    assert names(result.outputs) == ["Softmax" if task == "logged" else "Tanh"]
    assert ([one.tensor for one in result.inputs], result.parameters) == ([x.name], 16)
    assert [one.tensor for one in result.training_inputs] == [wanted.name] * (task != "autoencoder")


def test_a_model_needs_no_input(tf, tmp_path):
    v1 = tf.compat.v1
    with session_graph(tf, tmp_path / "graph.pb"):
        sample = tf.tanh(tf.matmul(tf.random.normal([1, 3]), v1.get_variable("weight", [3, 4])), name="sample")
        v1.train.AdamOptimizer().minimize(tf.reduce_sum(sample, name="loss"))
        v1.train.Saver(sharded=True)
        v1.report_uninitialized_variables()
    assert names(ckptscope.graph(tmp_path / "graph.pb").result.outputs) == ["sample"]


def test_an_output_can_lie_inside_a_function():
    result = ckptscope.graph(TF2_CONVNET, output="conv2d/Conv2D").result
    assert (result.flops, result.parameters, result.outputs[0].shape) == (63504, 162, (1, 14, 14, 6))


def test_an_input_can_cut_the_graph():
    result = ckptscope.graph(CONVNET, input={"max_pooling2d/MaxPool": (3, 6, 6, 12)}).result
    assert (names(result.inputs), result.parameters) == (["max_pooling2d/MaxPool"], 4330)


@pytest.mark.parametrize(
    "shape", ["2,32,32,3", "2x32x32x3", "2X32X32X3", " (None, 32, 32, 3) ", "[?,32,32,3]", "-1 32 32 3", "2×32×32×3"]
)
def test_shapes_as_people_type_them(shape):
    report = ckptscope.graph(TF2_CONVNET, batch=2, input={"image": shape})
    assert report.result.flops_by_op["Conv2D"] == 2 * 2 * 30 * 30 * 6 * 27
    assert codes(report) == {"input-shape-overridden"}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"input": {"imgae": "1,2"}}, "nearest is image"),
        ({"input": {"image": "1,two"}}, "is no shape"),
        ({"input": {"image": [10**9] * 3}}, "larger than TensorFlow allows"),
        ({"output": "clases"}, "classes"),
        ({"signature": "serving"}, "nearest is serving_default"),
        ({"tags": "server"}, "nearest is serve"),
        ({"inputs_of": "batch_normalisation"}, "batch_normalization"),
        ({"batch": 0}, "--batch must be"),
        ({"depth": 2}, "needs --inputs-of"),
        ({"inputs": "x.npz"}, "need --live"),
    ],
)
def test_a_wrong_argument_says_what_would_be_right(options, said):
    with pytest.raises(ckptscope.UsageError, match=said):
        ckptscope.graph(TF2_CONVNET, **options)


def test_tags_and_signatures_choose(tmp_path):
    saved = message_class("SavedModel")(saved_model_schema_version=1)
    for tags, op in ((["train"], "Exp"), (["serve", "gpu"], "Tanh")):
        meta = saved.meta_graphs.add(graph_def=graph_with_input())
        meta.meta_info_def.tags.extend(tags)
        add_node(meta.graph_def.node, "y", op, "x").device = "/gpu:0"
        add_node(meta.graph_def.node, "z", "Relu", "y")
        for name, output in (("a", "z:0"), ("serving_default", "y:0")):
            meta.signature_def[name].inputs["in"].name, meta.signature_def[name].outputs["out"].name = "x:0", output
    (tmp_path / "saved_model.pb").write_bytes(saved.SerializeToString())
    usual = ckptscope.graph(tmp_path).result
    assert (usual.flops_by_op, usual.tags, usual.devices) == ({"Tanh": 4}, ("serve", "gpu"), {"/gpu:0": 1})
    assert ckptscope.graph(tmp_path, tags="train", signature="a").result.flops_by_op == {"Exp": 4, "Relu": 4}
    assert ckptscope.graph(tmp_path, tags="gpu, serve").result == usual


def test_functions_stand_in_for_signatures(tf, tmp_path):
    module = tf.Module()
    module.weight = tf.Variable(tf.fill([4, 3], 2.0))
    module.encode = tf.function(lambda x: tf.matmul(x, module.weight), [tf.TensorSpec([None, 4])], autograph=False)
    tf.saved_model.save(module, str(tmp_path), signatures={})
    result = ckptscope.graph(tmp_path, inputs_of="MatMul").result
    assert (result.signature, names(result.inputs), result.parameters, result.flops) == ("encode", ["x"], 12, 24)
    assert result.inputs_of.feeds[1].values.mean == 2


def test_open_sizes_come_with_the_command_that_fills_them(tmp_path):
    graph = graph_with_input(-1, -1, 4)
    add_node(graph.node, "y", "Relu", "x")
    report = ckptscope.graph(written(graph, tmp_path), batch=2)
    assert (codes(report), report.result.uncosted_share) == ({"input-size-unknown"}, 1)
    filled = run_fix(report.findings[0])
    assert filled.returncode == 0 and "1,024 FLOPs" in filled.stdout and "warning" not in filled.stdout


def test_an_input_without_a_shape_gets_that_of_its_use(tf, tmp_path):
    with session_graph(tf, tmp_path / "graph.pb"):
        x, share = (tf.compat.v1.placeholder(tf.float32) for _ in range(2))
        tf.compat.v1.nn.dropout(tf.matmul(x, tf.ones([5, 2])), rate=share)
    report = ckptscope.graph(tmp_path / "graph.pb", batch=3)
    assert [(one.shape, one.declared_shape) for one in report.result.inputs] == [((3, 5), None), ((), None)]
    assert "guessed from its use" in report.unchecked[0]


def test_a_fixed_batch_is_said():
    assert codes(ckptscope.graph(CASES / "growth" / "small", batch=2)) == {"batch-is-fixed"}


def test_a_checkpoint_without_a_graph_points_to_one_beside_it(tmp_path):
    for file in (FORMATS / "tf222_dtypes").iterdir():
        shutil.copy(file, tmp_path)
    shutil.copy(SAMPLES / "unknown_graph" / "graph.pbtxt", tmp_path)
    with pytest.raises(ckptscope.UnsupportedError, match=r"lies beside it: .*graph\.pbtxt"):
        ckptscope.graph(tmp_path / "all")


def test_the_command_passes_its_flags_on():
    done = run("graph", CONVNET, "--input", "image=4x28x28x3", "--output", "conv1/Conv2D", "--json")
    assert json.loads(done.stdout)["result"]["flops_by_op"] == {"Conv2D": 4 * 84672}
