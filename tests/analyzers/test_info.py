import os

import pytest

import ckptscope
from tests.support import FORMATS, SAMPLES, SHARD, copy_checkpoint, truth_rows


def test_a_training_checkpoint():
    result = ckptscope.info(SAMPLES / "growth/large").result
    assert (result.kind, result.producer, result.step, result.optimizer) == ("bundle", "1.13.1", 200, "Adam")
    assert result.parameters == 2000 * 16 + 64 * 16 + 16 + 16 * 2000 + 2000
    assert result.load_path == str(SAMPLES / "growth/large/model.ckpt-200")
    assert "There is no file named model.ckpt-200" in result.completeness


def test_a_missing_shard_is_named(tmp_path):
    prefix = copy_checkpoint(SAMPLES / "growth/large/model.ckpt-200", tmp_path / "m-7")
    os.remove(f"{prefix}{SHARD}")
    result = ckptscope.info(prefix).result
    assert (result.missing, result.step) == ((f"{prefix}{SHARD}",), 7)


def test_the_number_of_a_save_is_no_step():
    assert ckptscope.info(FORMATS / "tf23_devices/ckpt-1").result.step is None


def test_signatures_and_tags():
    result = ckptscope.info(FORMATS / "tf222_k2_formats/saved").result
    assert result.tags == (("serve",),)
    assert result.signatures[0].inputs == (("input_1", "float32", (None, 4)),)


OPTIMIZERS = [
    (row["path"], name)
    for row in truth_rows(FORMATS)
    for name in ("adadelta", "adagrad", "ftrl", "rmsprop", "lion", "adafactor")
    if row["path"].split("/")[0].endswith("_opt_" + name) and row["tensors"]
]


@pytest.mark.parametrize(("path", "name"), OPTIMIZERS)
def test_the_optimizer_is_named_in_every_generation(path, name):
    assert ckptscope.info(FORMATS / path).result.optimizer.lower() == name


@pytest.mark.parametrize(
    "path",
    [
        "tf113_ema",
        "tf115_graph_exports/binary",
        "tf115_graph_exports/frozen.pb",
        "tf115_graph_exports/frozen.pbtxt",
        "tf222_k2_formats/saved",
        "tf222_k3_formats/model.keras",
    ],
)
@pytest.mark.filterwarnings("ignore:unclosed file", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_the_suggested_call_loads_it(tf, path):
    import keras
    from google.protobuf import text_format

    call = ckptscope.info(FORMATS / path).result.load_calls[0]
    scope = {"tf": tf, "keras": keras, "text_format": text_format}
    if "sess" in call or "graph_def" in call:
        with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
            eval(call, {**scope, "sess": session})
            assert session.run(graph.get_tensor_by_name("hidden/kernel:0")).shape == (4, 6)
    else:
        assert len(eval(call, scope).trainable_variables) == 6
