import pytest

import ckptscope
from ckptscope.analyzers.compat.writer import bound_writer
from ckptscope.releases import Release
from tests.compat_builders import FLOAT, node, write_graph, write_model
from tests.support import CASES, COMPAT, truth_rows


def test_the_true_writer_is_always_within_the_bounds():
    producers = {row["path"]: row["producer"] for row in truth_rows(COMPAT) if "_edited" not in row["path"]}
    for path, producer in producers.items():
        writer, true = bound_writer(ckptscope.open(COMPAT / path)), Release.parse(producer)
        assert (Release.of(writer.oldest) or true) <= true <= (Release.of(writer.newest) or true), path


@pytest.mark.parametrize(
    ("path", "phrase"),
    [
        (COMPAT / "1.13/mlp_ckpt", "TensorFlow 1.13.1"),
        (COMPAT / "1.12/sliced_table_names", "an unknown release"),
        (COMPAT / "2.3/regressor_h5/model.h5", "TensorFlow 2.3 or 2.4"),
        (COMPAT / "2.11/ctc_graph_frozen/frozen.pb", "TensorFlow 2.6 or later"),
        (COMPAT / "2.21/int4_kernel_objects", "TensorFlow 2.15 or later"),
        (COMPAT / "2.19/cnn_keras_zip/model.keras", "Keras 3.10.0"),
        (CASES / "silent_restore/writers/tf112", "TensorFlow 1.9 to 1.13"),
        (CASES / "silent_restore/gru_tf113", "TensorFlow 1.13"),
        (CASES / "silent_restore/writers/tf23", "TensorFlow 2.7 or earlier"),
        (CASES / "silent_restore/writers/tf222_keras3", "TensorFlow 2.8 or later"),
    ],
)
def test_phrases(path, phrase):
    writer = bound_writer(ckptscope.open(path))
    assert writer.phrase == phrase
    assert bool(writer.evidence) == (phrase != "an unknown release")


@pytest.mark.parametrize(
    ("stamp", "op", "bounds"),
    [
        (27, "Relu", ("1.11", "1.13")),
        (27, "LeakyRelu", ("1.13", "1.13")),
        (21, "Relu", (None, "1.8")),
        (1000, "Relu", ("2.8", "2.9")),
        (99999, "Relu", ("2.22", None)),
        (21, "LeakyRelu", ("1.13", None)),  # the stamp cannot be true
    ],
)
def test_stamps(tmp_path, stamp, op, bounds):
    writer = bound_writer(ckptscope.open(write_graph(tmp_path, node(op, FLOAT), f"versions {{ producer: {stamp} }}")))
    assert (writer.oldest, writer.newest) == bounds


def test_standalone_keras_says_nothing_about_tensorflow(tmp_path):
    writer = bound_writer(ckptscope.open(write_model(tmp_path, version="2.2.4")))
    assert (writer.phrase, writer.oldest, writer.newest) == ("standalone Keras 2.2.4", None, None)
