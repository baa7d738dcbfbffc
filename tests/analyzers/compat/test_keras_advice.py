"""`compat`, `info`, `rewrite` and `diff` agree about a Keras model, and lead to `convert` where that works."""

import numpy as np
import pytest

import ckptscope
from tests.compat_builders import blockers, layer, write_model
from tests.support import COMPAT, codes, run_fix

RECURRENT = COMPAT / "2.5/recurrent_h5/model.h5"
HARD_SIGMOID = COMPAT / "2.8/hard_sigmoid_head_h5/model.h5"


def fixes(report):
    return {finding.fix.words[1]: finding for finding in report.findings if finding.fix_kind == "command"}


def test_an_untried_construct_is_unknown_with_the_command_that_settles_it(tmp_path):
    path = write_model(tmp_path, layer("UpSampling2D", interpolation="area", batch_input_shape=[None, 2, 2, 1]))
    report = ckptscope.compat(path, target_tf="2.15")
    assert (report.result.verdicts.keras, report.exit_status()) == ("unknown", 0)
    assert [blocker.op for blocker in report.result.blockers] == ["UpSampling2D.interpolation=area"]
    assert fixes(report)["compat"].fix.words[3:] == ("--live", "--live-tf", "2.15")


def test_three_commands_offer_the_same_conversion_and_it_gets_a_yes(tmp_path):
    source = tmp_path / "model.h5"
    source.write_bytes(HARD_SIGMOID.read_bytes())
    reports = [
        ckptscope.compat(source),
        ckptscope.compat(source, target_tf="2.22"),
        ckptscope.info(source),
        ckptscope.rewrite(source, tmp_path / "copy.h5", target_tf="2.22"),
    ]
    (fix,) = {fixes(report)["convert"].fix for report in reports}
    assert run_fix(fixes(reports[0])["convert"]).returncode == 0
    assert ckptscope.compat(fix.words[-1], target_tf="2.22").result.verdicts.keras == "yes"


def test_no_conversion_is_offered_for_a_model_that_loads_or_cannot_be_converted(tmp_path):
    assert "use-convert" not in codes(ckptscope.info(COMPAT / "2.21/cnn_keras_zip/model.keras"))
    weightless = write_model(tmp_path, layer("LocallyConnected1D", filters=2, kernel_size=1))
    assert "convert" not in fixes(ckptscope.compat(weightless, target_tf="2.22"))


@pytest.mark.parametrize("source", [HARD_SIGMOID, RECURRENT, COMPAT / "1.15/lambda_scale_h5/model.h5"])
def test_a_model_does_not_differ_from_its_conversion(source, tmp_path):
    ckptscope.convert(source, copy := tmp_path / "copy.keras")
    for pair in ((source, copy), (copy, source)):
        assert ckptscope.diff(*pair).result.summary == "Same structure, same weights."
    assert not ckptscope.diff(COMPAT / "2.8/cnn_h5/model.h5", copy).result.same_structure


def test_an_argument_at_its_default_is_no_change(tmp_path):
    source = COMPAT / "2.8/cnn_h5/model.h5"
    ckptscope.rewrite(source, tmp_path / "copy.h5", target_tf="2.2")
    assert ckptscope.diff(source, tmp_path / "copy.h5").result.same_structure


def test_the_load_call_is_one_that_works(tmp_path):
    def call(path):
        return ckptscope.info(path).result.load_calls[-1].replace(repr(str(path)), "PATH")

    assert call(COMPAT / "2.21/cnn_keras_zip/model.keras") == "keras.models.load_model(PATH)"
    assert call(HARD_SIGMOID) == "tf_keras.models.load_model(PATH)"
    start = layer("InputLayer", batch_input_shape=[None, 2])
    assert call(write_model(tmp_path, start, layer("Mine"))).endswith("(PATH, custom_objects={'Mine': Mine})")
    assert "..." in call(write_model(tmp_path, start, layer("x); evil(")))


def test_info_shows_what_a_lambda_computes():
    (shown,) = ckptscope.info(COMPAT / "1.15/lambda_scale_h5/model.h5").result.lambdas
    assert shown.computes.startswith("lambda ")


def test_the_merge_of_keras_1_is_not_called_the_users_own(tmp_path):
    (blocker,) = blockers(write_model(tmp_path, layer("Merge", mode="sum"), version="1.2.2"), "2.15")
    assert (blocker.code, "the Keras that wrote the file" in blocker.message) == ("unknown-class", True)


def test_the_layer_for_a_saved_model_runs_as_printed(tf):
    (blocker,) = blockers(COMPAT / "2.15/regressor_keras_sm", "2.22")
    exec(blocker.way_out, names := {})
    assert names["layer"].call_endpoint == "serving_default"


def test_compat_and_audit_agree_on_cudnn_weights_under_plain_names(tf, tmp_path):
    shapes = {"gru/kernel": (2, 9), "gru/recurrent_kernel": (3, 9), "gru/bias": (18,)}
    tensors = [np.zeros(shape, "float32") for shape in shapes.values()]
    tf.raw_ops.SaveV2(
        prefix=str(tmp_path / "ckpt"), tensor_names=list(shapes), shape_and_slices=[""] * 3, tensors=tensors
    )
    for report in (ckptscope.audit(tmp_path / "ckpt"), ckptscope.compat(tmp_path / "ckpt", target_tf="1.15")):
        assert "cudnn-layout" in codes(report)
