"""Errors that real TensorFlow releases printed."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from tests.support import CASES, FORMATS, SHARD, run, truth_rows

PAIRS, PINNED, SILENT = CASES / "restore_pairs", CASES / "gpu_pinned", CASES / "silent_restore"
RAISED = {row["name"]: row for row in truth_rows(PAIRS) if row["raises"]}
SCOPE = RAISED["name_scope_changed"]


def cause(path, error):
    return ckptscope.audit(path, error=error).result.causes[0].code


def strings(value):
    if isinstance(value, dict):
        for inner in value.values():
            yield from strings(inner)
    elif isinstance(value, str):
        yield value


@pytest.mark.parametrize("name", RAISED)
def test_the_message_alone_gives_the_cause_that_the_model_gives(name):
    row = RAISED[name]
    from_model = ckptscope.audit(PAIRS / row["saved"], PAIRS / row["model"]).result.causes[0].code
    # One missing key cannot show that every weight has a copy.
    assert cause(PAIRS / row["saved"], row["raises"]) == from_model.replace("built-twice", "numeric-suffix")


@pytest.mark.parametrize(
    ("name", "mark", "code"),
    [
        ("towers", "Cannot assign a device", "device-pin"),
        ("towers_cluster", "Cannot assign a device", "device-pin"),
        ("nchw", "NHWC", "channels-first"),
        ("nccl_training_only", "No OpKernel", "no-cpu-kernel"),
        ("cudnn_rnn", "No OpKernel", "cudnn-layout"),
    ],
)
def test_a_cause_in_the_machine(name, mark, code):
    recorded = json.loads((PINNED / "expected.json").read_text())["cases"][name]
    assert {cause(PINNED / name, text) for text in strings(recorded) if mark in text} == {code}


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a_version_only", "harmless-leftovers"),
        ("b_cudnn_to_gru", "cudnn-layout"),
        ("c_absolute_path_empty_folder_tf113", "stale-state-file"),
    ],
)
def test_a_failed_assertion(name, code):
    case = json.loads((SILENT / "expected.json").read_text())["cases"][name]
    assert cause(SILENT / case["saved"], case["status"]["assert_consumed"]) == code


@pytest.mark.parametrize(
    ("suffix", "name", "device", "code"),
    [
        ("", "tower/dense/bias", "", "scope-changed"),
        ("", "unheard/of", "", "not-in-checkpoint"),
        ("", "net/dense/bias/Adam_1", "", "optimizer-state-missing"),
        ("", "net/dense/bias", "/gpu:0", "device-pin"),
        (SHARD, "net/dense/bias", "", "wrong-path"),
        ("-7", "net/dense/bias", "", "wrong-path"),
    ],
)
def test_a_whole_chained_traceback(tf, suffix, name, device, code):
    saved = PAIRS / SCOPE["saved"]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session, pytest.raises(Exception) as raised:
        with tf.device(device):
            tf.compat.v1.get_variable(name, [6])
        tf.compat.v1.train.Saver().restore(session, f"{saved}{suffix}")
    [first, *_] = ckptscope.audit(saved, error=raised.value).findings
    assert first.code == code
    assert ("opens by blaming the checkpoint" in first.message) == bool(device)


def test_an_op_that_an_old_release_lacks_is_a_bare_key_error():
    assert cause(FORMATS / "tf115_series", "KeyError: 'AddV2'") == "other-release"
    assert cause(FORMATS / "tf115_series", "KeyError: 'batch_size'") == "unknown-error"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_wrapped_and_coloured_log_in_a_file(tmp_path, encoding):
    log = "C:\\José\\new.py\r\n" + SCOPE["raises"].replace(" not found", "\x1b[0m\r\n   not found")
    (tmp_path / "log.txt").write_bytes(log.encode(encoding))
    assert cause(PAIRS / SCOPE["saved"], tmp_path / "log.txt") == "scope-changed"


def test_standard_input_and_a_mistyped_file():
    done = run("audit", PAIRS / SCOPE["saved"], "--error", "-", input=SCOPE["raises"])
    assert done.returncode == 1 and done.stdout.startswith("The model asks for model/tower/dense/bias")
    done = run("audit", PAIRS / SCOPE["saved"], "--error", "eror.log")
    assert done.returncode == 2 and "no such file" in done.stderr


@given(st.sampled_from([row["raises"] for row in RAISED.values()]), st.integers(0, 400), st.text(max_size=5))
def test_any_mangled_message_gets_an_answer(message, at, noise):
    report = ckptscope.audit(PAIRS / SCOPE["saved"], error="Error: " + message[:at] + noise + message[at + 3 :])
    assert report.exit_status() == 1 and report.result.causes
