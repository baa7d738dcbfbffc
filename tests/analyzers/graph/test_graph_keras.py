"""The layer table of Keras files, against Keras."""

import json
import math

import h5py
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.analyzers.graph.keras_table import measure_keras
from ckptscope.analyzers.graph.request import Request
from ckptscope.model.keras import KerasModel
from tests.graph_builders import names
from tests.support import FORMATS, SAMPLES


def mixed_model(keras):
    layers = keras.layers
    image, words = keras.Input((12, 14, 3), name="image"), keras.Input((6,), dtype="int32", name="words")
    inner = keras.Sequential(
        [keras.Input((12, 14, 3)), layers.Conv2D(4, 3, 2, name="first"), layers.DepthwiseConv2D(2, depth_multiplier=2)],
        name="inner",
    )
    x = layers.Conv2DTranspose(3, 3, 2)(layers.MaxPooling2D(padding="same")(layers.ZeroPadding2D(1)(inner(image))))
    y = layers.Bidirectional(layers.GRU(4, return_sequences=True))(layers.Embedding(9, 5)(words))
    y = layers.TimeDistributed(layers.Dense(3))(layers.MultiHeadAttention(2, 3)(y, y))
    shared = layers.Dense(3, name="shared")
    both = layers.Concatenate()([shared(layers.GlobalAveragePooling2D()(x)), layers.Flatten()(y)])
    return keras.Model([image, words], shared(layers.Dense(3)(both)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("package", ["keras", "tf_keras"])
def test_shapes_and_parameters_are_those_of_keras(package, tmp_path):
    model = mixed_model(__import__(package))
    for file in ("model.keras", "model.h5"):
        model.save(str(tmp_path / file))
        report = ckptscope.graph(tmp_path / file)
        rows = {layer.name: layer for layer in report.result.layers}
        for layer in (layer for layer in model.layers if layer.name not in ("image", "words", "inner")):
            assert rows[layer.name].parameters == layer.count_params()
            assert rows[layer.name].output_shape[1:] == tuple(layer.output.shape[1:])
        assert (rows["inner/first"].parameters, rows["inner/first"].flops) == (112, 5 * 6 * 4 * (2 * 27 + 1))
        assert rows["shared"].flops == 2 * 3 * 7
        assert (report.result.parameters, names(report.result.inputs)) == (model.count_params(), ["image", "words"])
        assert (report.findings, report.unchecked) == ((), ())


def test_the_table_and_the_exported_graph_agree():
    table, graph = (ckptscope.graph(FORMATS / "tf222_k2_formats" / name).result for name in ("model.h5", "saved"))
    assert table.parameters == graph.parameters
    assert table.outputs[0].shape == graph.outputs[0].shape


def test_an_optimizer_holds_no_parameters_of_the_model():
    assert ckptscope.graph(FORMATS / "tf222_k3_opt_adamw_ema" / "model.keras").result.parameters == 25 + 12


def test_options_apply_to_layers():
    path = SAMPLES / "keras" / "model.keras"
    result = ckptscope.graph(path, batch=4, output="conv1d", inputs_of="batch_normalization").result
    assert (names(result.layers), result.outputs[0].shape[0]) == (["embedding", "conv1d"], 4)
    assert [feed.role for feed in result.inputs_of.feeds] == [
        "input",
        "gamma",
        "beta",
        "moving_mean",
        "moving_variance",
    ]
    assert result.inputs_of.nodes[0].attributes["epsilon"] == 0.001


def test_weights_alone_still_list_their_layers():
    weights, whole = (ckptscope.graph(FORMATS / "tf222_k2_formats" / n).result for n in ("weights_only.h5", "model.h5"))
    assert weights.parameters == whole.parameters and "does not say how they are connected" in weights.summary


@pytest.mark.parametrize(("rows", "is_known"), [(48, True), (12, False)])
def test_a_lambda_keeps_its_shape_if_the_weights_agree(tmp_path, rows, is_known):
    layers = [
        {"class_name": "Lambda", "config": {"name": "scale", "batch_input_shape": [None, 4, 4, 3]}},
        {"class_name": "Flatten", "config": {"name": "flat"}},
        {"class_name": "Dense", "config": {"name": "out", "output_dim": 2, "bias": False}},
    ]
    with h5py.File(tmp_path / "old.h5", "w") as file:
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": layers})
        file.create_group("model_weights").attrs["layer_names"] = [b"out"]
        file.create_dataset("model_weights/out/out_W", (rows, 2), "f4")
        file["model_weights/out"].attrs["weight_names"] = [b"out_W"]
    result = ckptscope.graph(tmp_path / "old.h5").result
    assert (result.parameters, result.layers[-1].flops) == (2 * rows, 4 * rows if is_known else None)


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(inner)


@pytest.fixture(scope="module", params=["tf222_k2_shared/model.h5", "tf222_k3_shared/model.keras", None])
def stored(request):
    artifact = ckptscope.open(FORMATS / request.param if request.param else SAMPLES / "keras" / "model.h5")
    return artifact, artifact.keras


_ODD = st.sampled_from(
    [None, -1, 0, 10**30, 1.5, math.nan, "", "x", True, [], [[]], {}, [None] * 3, ["a", 0, 0], "[3]"]
)


@given(st.data())
def test_a_config_may_hold_anything(stored, data):
    artifact, keras = stored
    config = json.loads(json.dumps(keras.config))
    for (holder, key), value in data.draw(
        st.lists(st.tuples(st.sampled_from(list(places(config))), _ODD), max_size=12)
    ):
        holder[key] = value
    artifact.keras = KerasModel(keras.layout, config=config, layers=keras.layers)
    result = measure_keras(artifact, Request()).result
    assert result.parameters == sum(layer.parameters for layer in result.layers) > 0
