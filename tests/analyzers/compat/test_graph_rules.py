import pytest
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.graphs.devices import parse_device, pinned_nodes
from tests.compat_builders import FLOAT, attr, blockers, node, write_graph
from tests.support import CASES, COMPAT, codes, copy_checkpoint


def test_a_blocker_has_examples_the_first_release_and_a_way_out(tmp_path):
    path = write_graph(tmp_path, *(node("Erfinv", FLOAT, name=f"n{i}") for i in range(7)))
    (blocker,) = blockers(path, "1.15")
    assert (blocker.code, blocker.use, blocker.op, blocker.first_release) == ("unknown-op", "graph", "Erfinv", "2.1")
    assert (blocker.nodes, blocker.count) == (("n0", "n1", "n2", "n3", "n4"), 7)
    assert "export the model again" in blocker.way_out
    assert blockers(path, "2.1") == ()


@pytest.mark.parametrize(
    ("op", "release", "code", "words"),
    [
        ("SentencepieceOp", "2.15", "addon-op", "tensorflow-text"),
        ("Addons>Resampler", "2.15", "addon-op", "tensorflow-addons"),
        ("SimpleMLCreateModelResource", "2.15", "addon-op", "tensorflow-decision-forests"),
        ("IO>DecodeWebP", "2.15", "addon-op", "tensorflow-io"),
        ("GatherTree", "1.13", "contrib-op", "tf.contrib.seq2seq"),
        ("GatherTree", "2.3", "contrib-op", "1.8 to 1.15"),
        ("MyOwnOp", "2.15", "custom-op", "no add-on"),
    ],
)
def test_a_foreign_op_is_traced_to_its_package(tmp_path, op, release, code, words):
    (blocker,) = blockers(write_graph(tmp_path, node(op)), release)
    assert (blocker.code, blocker.answer) == (code, "no")
    assert words in blocker.message


def test_an_ignored_attribute_blocks_only_if_it_can_change_the_result(tmp_path):
    def ctc(blank):
        return write_graph(tmp_path, node("CTCGreedyDecoder", FLOAT, attr("blank_index", f"i: {blank}")))

    assert [(b.code, b.rewrite) for b in blockers(ctc(-1), "2.4")] == [("unknown-attribute", "--target-tf")]
    assert blockers(ctc(-1), "2.5") == ()
    assert [(b.code, b.rewrite) for b in blockers(ctc(0), "2.5")] == [("ignored-attribute", None)]
    assert blockers(write_graph(tmp_path, node("MatMul", FLOAT, attr("grad_a", "b: true"))), "2.5") == ()


def test_ops_that_the_kernel_list_misleads_about_do_run(tmp_path, tf):
    graph = tf.Graph()
    with graph.as_default():
        x = tf.constant([[1.0, 2.0]])
        picked = tf.gather_nd(tf.raw_ops.AccumulateNV2(inputs=[x, x], shape=[1, 2]), [[0, 1]])
        spread = tf.nn.depth_to_space(tf.ones([1, 1, 1, 4]), 2)
    with tf.compat.v1.Session(graph=graph) as session:
        assert session.run([picked, spread])[0].tolist() == [4.0]
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    assert ckptscope.compat(tmp_path / "graph.pb").result.releases["2.22"].graph == "yes"


def test_a_text_graph_does_not_parse_with_a_newer_field(tmp_path):
    text = write_graph(tmp_path).with_suffix(".pbtxt")
    text.write_text(node("NoOp", "experimental_debug_info { original_node_names: 'a' }", inputs=()).replace("'", '"'))
    assert [blocker.code for blocker in blockers(text, "1.12")] == ["unknown-field"]
    assert blockers(text, "1.13") == ()


@pytest.mark.parametrize(
    ("device", "without_gpu", "with_gpu"),
    [
        ("", "yes", "yes"),
        ("/cpu:0", "yes", "yes"),
        ("/job:localhost/replica:0/task:0/device:CPU:0", "yes", "yes"),
        ("/gpu:0", "no", "yes"),
        ("/device:GPU:*", "no", "yes"),
        ("/device:GPU", "no", "yes"),
        ("/device:GPU:3", "no", "unknown"),
        ("/device:CPU:1", "no", "no"),
        ("/device:TPU:0", "no", "no"),
        ("/job:ps/task:0", "no", "no"),
        ("/job:worker/device:GPU:0", "no", "no"),
    ],
)
def test_pins(tmp_path, device, without_gpu, with_gpu):
    path = write_graph(tmp_path, node("Relu", FLOAT, f"device: '{device}'"))
    answers = [ckptscope.compat(path, target_tf="1.15", gpu=gpu).result.verdicts.graph for gpu in (False, True)]
    assert answers == [without_gpu, with_gpu]
    assert pinned_nodes(ckptscope.open(path).graph) == ({device: ["y"]} if without_gpu == "no" else {})


@given(
    st.sampled_from(["", "/job:localhost", "/job:ps"]),
    st.integers(0, 3),
    st.sampled_from(["/device:GPU", "/gpu", "/device:XLA_CPU", "/cpu"]),
    st.integers(0, 99),
)
def test_a_device_string_is_taken_apart(job, task, kind, number):
    expected = (kind.lstrip("/").removeprefix("device:").upper(), number, task > 0 or job == "/job:ps")
    assert parse_device(f"{job}/task:{task}{kind}:{number}") == expected


def test_a_gpu_runs_cudnn_and_channels_first():
    for name in ("cudnn_rnn", "nchw"):
        assert ckptscope.compat(CASES / "gpu_pinned" / name, target_tf="1.15").result.verdicts.graph == "no"
        assert blockers(CASES / "gpu_pinned" / name, "1.15", gpu=True) == ()


def test_a_condition_is_stated_and_is_no_error():
    report = ckptscope.compat(COMPAT / "2.15/conv_nchw_frozen/frozen.pb", target_tf="2.15")
    assert (report.result.verdicts.graph, report.exit_status()) == ("unknown", 0)
    assert "oneDNN" in report.findings[0].message


def test_pins_inside_functions_only_warn():
    report = ckptscope.compat(COMPAT / "2.5/gpu_scale_module", target_tf="2.15")
    assert (report.result.verdicts.graph, report.exit_status(), codes(report)) == ("yes", 0, {"device-pin"})


def test_a_lost_shard_is_never_a_yes(tmp_path):
    prefix = copy_checkpoint(COMPAT / "1.12/mlp_ckpt/model.ckpt", tmp_path / "model.ckpt")
    next(tmp_path.glob("*.data-*")).unlink()
    verdicts = ckptscope.compat(prefix, target_tf="1.12").result.verdicts
    assert (verdicts.read, verdicts.graph) == ("no", "no")


VALUES = st.sampled_from(
    ["", "i: 3", "s: 'NCHW'", "type: DT_INT4", "type: DT_FLOAT_REF", "f: nan", "shape { dim { size: 2 } }",
     "list { shape { dim { size: 1 } } }", "list { type: DT_STRING }", "func { name: 'f' }", "placeholder: 'T'",
     "tensor { dtype: DT_INT32 tensor_content: 'abc' }"]
)  # fmt: skip
NODES = st.builds(
    lambda op, name, inputs, attrs: node(op, *(attr(*pair) for pair in attrs.items()), name=name, inputs=inputs),
    st.sampled_from(["Conv2D", "Const", "Mul", "Reshape", "Identity", "If", "StatelessRandomUniformV2", "Cast", "f"]),
    st.sampled_from("abc"),
    st.lists(st.sampled_from(["a", "b:1", "^c", "x", "lost"]), max_size=4),
    st.dictionaries(st.sampled_from(["T", "value", "data_format", "padding", "then_branch", "Tin", "new"]), VALUES),
)


@given(st.lists(NODES, max_size=4))
def test_any_graph_gets_an_answer(tmp_path_factory, nodes):
    body = " ".join(nodes).replace("node {", "node_def {")
    path = write_graph(
        tmp_path_factory.mktemp("g"), *nodes, f"library {{ function {{ signature {{ name: 'f' }} {body} }} }}"
    )
    report = ckptscope.compat(path, target_tf="2.3")
    assert report.exit_status() == (report.result.verdicts.graph == "no")


@pytest.mark.parametrize("version", ["0.12.head", "1.2.0-rc2", "1.13.0-dev20190104", "2.4.0+nv21.02", "", "unknown"])
def test_a_version_that_the_loader_cannot_parse(tf, version, tmp_path):
    with tf.Graph().as_default():
        tf.constant(1.0)
        meta = tf.compat.v1.train.export_meta_graph()
    meta.meta_info_def.tensorflow_version = version
    (path := tmp_path / "model.meta").write_bytes(meta.SerializeToString())
    try:
        with tf.Graph().as_default():
            tf.compat.v1.train.import_meta_graph(str(path))
        expected = "yes"
    except ValueError:
        expected = "unknown"
    releases = ckptscope.compat(path).result.releases
    assert (releases["2.8"].graph, releases["2.22"].graph) == ("yes", expected)
