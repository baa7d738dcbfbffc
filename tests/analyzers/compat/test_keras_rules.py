import shutil
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.analyzers.compat.target import Target
from ckptscope.analyzers.compat.verdicts import check_compatibility
from ckptscope.errors import UnsupportedError
from tests.compat_builders import blockers, layer, write_model
from tests.support import COMPAT, codes


def test_a_keras_release_is_a_target_of_its_own():
    path = COMPAT / "2.19/cnn_keras_zip/model.keras"
    for release, answer in {"3.10": "yes", "2.15": "no", "3.99": "unknown", "2.2.4": "unknown"}.items():
        verdicts = ckptscope.compat(path, target_keras=release).result.verdicts
        assert (verdicts.read, verdicts.graph, verdicts.keras) == (None, None, answer)
    with pytest.raises(UnsupportedError, match="not a Keras model"):
        ckptscope.compat(COMPAT / "1.12/mlp_sm1", target_keras="3.3")


def test_the_named_keras_replaces_the_usual_one():
    path = COMPAT / "2.21/cnn_keras_zip/model.keras"
    assert ckptscope.compat(path, target_tf="2.19").result.releases["2.19"].keras == "no"
    assert ckptscope.compat(path, target_tf="2.19", target_keras="3.16").result.releases["2.19"].keras == "yes"


def test_tf_keras_is_offered_where_it_loads_the_file():
    report = ckptscope.compat(COMPAT / "2.15/cnn_keras_zip/model.keras", target_tf="2.19")
    assert "tf_keras==2.19.*" in next(finding.fix for finding in report.findings if finding.code == "use-tf-keras")
    assert "use-tf-keras" not in codes(ckptscope.compat(COMPAT / "2.21/cnn_keras_zip/model.keras", target_tf="2.16"))


def test_a_changed_formula_is_a_no():
    found = blockers(COMPAT / "2.8/hard_sigmoid_head_h5/model.h5", "2.19")
    assert [(blocker.code, blocker.op) for blocker in found] == [("changed-meaning", "hard_sigmoid")]
    summary = ckptscope.compat(COMPAT / "2.8/hard_sigmoid_head_h5/model.h5", target_tf="2.19").result.summary
    assert "computes other numbers" in summary


def test_bytecode_depends_on_python():
    (blocker,) = blockers(COMPAT / "1.15/lambda_scale_h5/model.h5", "2.3")
    assert (blocker.code, blocker.answer) == ("lambda-bytecode", "unknown")
    assert "version of Python" in blocker.message


def test_alike_layers_are_counted_and_only_a_default_can_be_dropped(tmp_path):
    layers = [layer("GRU", units=2, time_major=number == 7, name=f"gru{number}") for number in range(8)]
    found = blockers(write_model(tmp_path, *layers), "2.19")
    assert [(b.attribute, b.count, b.nodes[-1], b.rewrite) for b in found] == [
        ("time_major", 7, "gru4", "--target-tf"),
        ("time_major", 1, "gru7", None),
    ]


def test_a_class_of_the_user_needs_custom_objects(tmp_path):
    (blocker,) = blockers(write_model(tmp_path, layer("Mine")), "2.8")
    assert (blocker.code, blocker.nodes) == ("custom-object", ("mine",))
    assert "custom_objects" in blocker.way_out


def test_a_renamed_archive_is_refused(tmp_path):
    shutil.copyfile(COMPAT / "2.19/cnn_keras_zip/model.keras", tmp_path / "model.zip")
    assert [blocker.way_out for blocker in blockers(tmp_path / "model.zip", "2.19")] == ["Rename the file."]


KEYS = ["class_name", "config", "layers", "layer", "name", "module", "activation", "dtype", "function", "loss",
        "inbound_nodes", "output_layers", "optimizer_config", "registered_name", "axis"]  # fmt: skip
WORDS = ["Sequential", "Functional", "Dense", "Lambda", "function", "__tuple__", "__lambda__", "relu", "keras.layers"]
JSON = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from(WORDS),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3)
        | st.fixed_dictionaries({"class_name": st.sampled_from(WORDS), "config": inner})
    ),
    max_leaves=12,
)


@pytest.fixture(scope="module")
def model_file():
    return ckptscope.open(COMPAT / "1.15/regressor_h5/model.h5")


@given(st.lists(JSON, max_size=3), st.dictionaries(st.sampled_from(KEYS), JSON, max_size=2))
def test_any_config_gets_an_answer(model_file, layers, training):
    config = layer("Functional", layers=layers)
    artifact = replace(model_file, keras=replace(model_file.keras, config=config, training_config=training))
    analysis = check_compatibility(artifact, Target.parse("2.19"))
    assert any(finding.severity == "error" for finding in analysis.findings) == (analysis.result.verdicts.keras == "no")
