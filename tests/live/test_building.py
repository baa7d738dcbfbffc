"""`--against module:function`."""

from contextlib import nullcontext

import pytest

import ckptscope
from ckptscope.errors import UsageError
from ckptscope.live import names_function
from ckptscope.live.building import build_in

SCRIPT = """
import tensorflow as tf

def classifier(units=3):
    return tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(units, name="top")])

def wider():
    return classifier(4)

def unbuilt():
    return tf.keras.Sequential([tf.keras.layers.Dense(3)])

def objects(name="kernel"):
    return tf.train.Checkpoint(**{name: tf.Variable([1.0])})

def renamed():
    return objects("weight")

def graph():
    tf.compat.v1.get_variable("kernel", (2,))

def broken():
    return 1 / 0
"""


@pytest.fixture
def script(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    return tmp_path / "train.py"


@pytest.fixture
def functions(tf):
    exec(SCRIPT, names := {})
    return names


def outcome(worker, function, saved):
    """Of the real restore, and how many variables the audit of the stand-in finds unrestored."""
    built = build_in(worker, function, ckptscope.open(saved))
    result = ckptscope.audit(saved, built.artifact.path).result
    return built.trial.outcome, len(result.errors) + len(result.not_restored)


@pytest.mark.parametrize("name", ["model.h5", "model.weights.h5", "model.keras"])
def test_a_keras_model(worker, script, functions, name):
    model, saved = functions["classifier"](), script.with_name(name)
    model.save_weights(saved) if "weights" in name else model.save(saved)
    assert outcome(worker, f"{script}:classifier", saved) == ("loaded", 0)
    assert outcome(worker, f"{script}:wider", saved) == ("failed", 2)


def test_audit_takes_a_function_only_under_live(worker, script, functions, monkeypatch):
    monkeypatch.setattr("ckptscope.live.building.start_worker", lambda *given: nullcontext(worker))
    functions["classifier"]().save(saved := script.with_name("model.keras"))
    with pytest.raises(UsageError, match="add --live"):
        ckptscope.audit(saved, f"{script}:wider")
    report = ckptscope.audit(saved, f"{script}:wider", live=True)
    assert (len(report.result.errors), report.result.live.outcome) == (2, "failed")
    assert "ckptscope-live-" not in report.to_json()


def test_objects(worker, script, functions):
    saved = functions["objects"]().save(str(script.with_name("ckpt")))
    assert outcome(worker, f"{script}:objects", saved) == ("loaded", 0)
    assert outcome(worker, f"{script}:renamed", saved) == ("failed", 1)


def test_a_graph(tf, worker, script, functions):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        functions["graph"]()
        session.run(tf.compat.v1.global_variables_initializer())
        saved = tf.compat.v1.train.Saver().save(session, str(script.with_name("model")))
    assert outcome(worker, f"{script}:graph", saved) == ("loaded", 0)


@pytest.mark.parametrize(
    ("function", "cause"),
    [("broken", r"ZeroDivisionError \(line 23 of train.py\)"), ("absent", "no function absent"), ("unbuilt", "built")],
)
def test_a_function_that_gives_no_model(worker, script, functions, function, cause):
    functions["classifier"]().save(saved := script.with_name("model.keras"))
    with pytest.raises(UsageError, match=cause):
        build_in(worker, f"{script}:{function}", ckptscope.open(saved))


def test_a_path_is_no_function(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run:best").touch()
    texts = ["models.net:build", "src/my net.py:build", "run:best", "s3://bucket/model", "C:\\model", "model.h5"]
    assert list(filter(names_function, texts)) == texts[:2]
