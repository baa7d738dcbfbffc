"""What Keras's own callbacks leave in a folder."""

import numpy as np
import pytest

import ckptscope
from ckptscope.analyzers.history.epoch_logs import UNNAMED, metrics_in_name
from tests.support import codes

LOG = "epoch,loss,val_loss\n0,0.5,NA\n1,0.25,0.75\n"


def test_the_log_and_the_names_hold_what_fit_returned(tf, tmp_path):
    keras = tf.keras
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse", run_eagerly=True)
    callbacks = [
        keras.callbacks.CSVLogger(tmp_path / "training.log", separator=";"),
        keras.callbacks.ModelCheckpoint(tmp_path / "ep{epoch:03d}-loss{loss:.3f}.weights.h5", save_weights_only=True),
    ]
    losses = model.fit(np.ones((4, 2)), np.full(4, 9.0), epochs=3, callbacks=callbacks, verbose=0).history["loss"]
    result = ckptscope.history(tmp_path).result
    assert result.scalars["training.log/loss"] == tuple(enumerate(losses))
    assert result.scalars["ep*-loss*.weights.h5/loss"] == tuple(enumerate((round(x, 3) for x in losses), 1))
    assert "gone" not in result.summary
    assert result.checkpoints[-1].moved > 0


@pytest.mark.parametrize(
    "data",
    [
        LOG.encode("utf-8-sig"),
        LOG.encode("utf-16"),
        LOG.replace("\n", "\r\r\n").encode(),
        LOG.replace(",", ";").replace(".", ",").encode(),
        ("Run 7\n\n" + LOG.replace(",", ", ") + ",,\n").encode(),
    ],
)
def test_a_log_as_editors_save_it(tmp_path, data):
    (tmp_path / "log.csv").write_bytes(data)
    assert ckptscope.history(tmp_path / "log.csv").result.scalars == {
        "loss": ((0, 0.5), (1, 0.25)),
        "val_loss": ((1, 0.75),),
    }


def test_an_appended_log_restarts_and_a_bad_row_is_named(tmp_path):
    (tmp_path / "log.csv").write_text(LOG + "1,0.125,0.5\n2,oops,NA\n")
    (tmp_path / "data.csv").write_text("epoch,price\n1700000000,3\n")
    report = ckptscope.history(tmp_path)
    assert report.result.scalars == {"log.csv/loss": ((0, 0.5), (1, 0.125)), "log.csv/val_loss": ((1, 0.5),)}
    assert codes(report) == {"training-restarted"}
    assert "line 5" in report.unchecked[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("weights.03-0.52.h5", (3, {UNNAMED: 0.52})),
        ("resnet50-epoch=7-val_loss=1.25.keras", (7, {"val_loss": 1.25})),
        ("ep012-loss3.125-val_loss4.500.h5", (12, {"loss": 3.125, "val_loss": 4.5})),
        ("mobilenet_v1_0.25_224.ckpt", None),
        ("model.ckpt-1200", None),
    ],
)
def test_metrics_in_names(name, expected):
    assert metrics_in_name(name) == expected
