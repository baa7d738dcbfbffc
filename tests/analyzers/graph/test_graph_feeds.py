"""`inputs_of`, with its drawing and its live capture."""

import itertools
import re
import shutil

import numpy as np
import pytest

import ckptscope
from tests.graph_builders import add_node, graph_with_input, written
from tests.support import CASES, SHARD

MODELS = CASES / "graph_diff"
ROLES = {"scale": "gamma", "offset": "beta", "mean": "moving_mean", "variance": "moving_variance"}


def feeds_by_role(report):
    return {feed.role: feed for feed in report.result.inputs_of.feeds}


@pytest.mark.parametrize(
    ("model", "key"),
    [
        ("tf1_base", "bn1/{}"),
        ("tf1_weights", "bn1/{}"),
        ("keras_base", "layer_with_weights-1/{}/.ATTRIBUTES/VARIABLE_VALUE"),
    ],
)
def test_a_batch_norm_layer_shows_its_stored_values(tf, model, key):
    report = ckptscope.graph(MODELS / model, inputs_of="bn1")
    feeds, stored = feeds_by_role(report), tf.train.load_checkpoint(str(MODELS / model / "variables" / "variables"))
    for role, variable in ROLES.items():
        np.testing.assert_array_equal(np.float32(feeds[role].values.first), stored.get_tensor(key.format(variable)))
    assert feeds["x"].source.endswith("conv1/BiasAdd")
    assert "epsilon=0.001" in report.to_text()


def test_the_branch_that_runs_is_the_one_shown():
    report = ckptscope.graph(MODELS / "tf1_changed", inputs_of="bn1")
    (node,) = report.result.inputs_of.nodes
    assert (node.attributes["is_training"], node.attributes["epsilon"]) == (True, 0.01)
    assert feeds_by_role(report)["condition"].values.first == (True,)


def test_an_unfused_layer_gets_the_same_roles():
    feeds = feeds_by_role(ckptscope.graph(MODELS / "tf1_base", inputs_of="BN2/"))
    assert {role: feeds[role].source for role in ROLES} == {role: f"bn2/{name}" for role, name in ROLES.items()}
    assert feeds["epsilon"].values.first == (0.001,)


def test_depth_goes_further_back():
    feeds = ckptscope.graph(MODELS / "tf1_base", inputs_of="bn1", depth=10**9).result.inputs_of.feeds
    assert [(feed.depth, feed.source) for feed in feeds if feed.depth > 1] == [
        (2, "conv1/Conv2D"), (2, "conv1/bias"), (3, "image"), (3, "conv1/kernel"),
    ]  # fmt: skip


def test_values_that_cannot_be_read_are_said(tmp_path):
    bare = ckptscope.graph(CASES / "graph_metrics" / "convnet.pb", inputs_of="bn1")
    assert feeds_by_role(bare)["scale"].values is None and "holds no trained values" in bare.unchecked[0]
    shutil.copytree(MODELS / "keras_base", tmp_path / "model")
    (tmp_path / "model" / "variables" / f"variables{SHARD}").unlink()
    cut = ckptscope.graph(tmp_path / "model", inputs_of="bn1")
    assert feeds_by_role(cut)["scale"].shape == (4,) and cut.unchecked[0].startswith("the values of")


def arrows(path):
    text = path.read_text(encoding="utf-8")
    boxes = dict(re.findall(r'^  (n\d+) \[label="([^\\"]*)', text, re.MULTILINE))
    return {(boxes[a], boxes[b]) for a, b in re.findall(r"^  (n\d+) -> (n\d+)", text, re.MULTILINE)}


def test_drawings(tmp_path):
    ckptscope.graph(MODELS / "keras_base", inputs_of="bn1", dot=tmp_path / "a.dot")
    assert ("bn1/gamma", "net/bn1/FusedBatchNormV3") in arrows(tmp_path / "a.dot")
    with pytest.raises(ckptscope.OutputError):
        ckptscope.graph(MODELS / "keras_base", dot=tmp_path / "a.dot")
    ckptscope.graph(MODELS / "keras_base", dot=tmp_path / "a.dot", force=True)
    assert arrows(tmp_path / "a.dot") == {
        ("image", "net/rescale"),
        ("net/rescale", "net/conv1"),
        ("net/conv1", "net/bn1"),
    }


def test_nodes_outside_any_scope_are_drawn_apart(tmp_path):
    ckptscope.graph(CASES / "graph_metrics" / "convnet.pb", dot=tmp_path / "a.dot")
    order = [
        "image",
        "conv1",
        "bn1",
        "Relu",
        "depthwise_1",
        "pointwise",
        "max_pooling2d",
        "flatten",
        "fc",
        "probabilities",
    ]
    assert arrows(tmp_path / "a.dot") == set(itertools.pairwise(order))


def test_a_name_stays_text_in_a_drawing(tmp_path):
    graph = graph_with_input()
    add_node(graph.node, 'y\\"] n0 -> n0 [image="\n', "Relu", "x")
    ckptscope.graph(written(graph, tmp_path), inputs_of='y\\"] n0 -> n0 [image="\n', dot=tmp_path / "a.dot")
    without_strings = re.sub(r'"(\\.|[^"\\\n])*"', "", (tmp_path / "a.dot").read_text(encoding="utf-8"))
    assert without_strings.count("->") == 1 and "image" not in without_strings


def test_live_saves_what_flows_in(tf, tmp_path):
    image = np.random.default_rng(0).normal(size=(2, 6, 6, 3)).astype("float32")
    np.savez(tmp_path / "in.npz", image=image)
    model = MODELS / "keras_base"
    report = ckptscope.graph(model, inputs_of="conv1", live=True, inputs=tmp_path / "in.npz", save=tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as saved:
        np.testing.assert_allclose(saved["net/rescale/add"], image * 0.5)
        assert saved["conv1/kernel"].shape == (3, 3, 3, 4)
    assert "Saved to" in report.to_text()
