import json
import pickle
import shlex
import shutil

import pytest

import ckptscope
from ckptscope.analyzers.compat import target
from ckptscope.errors import PathError, UnsupportedError, UsageError
from tests.support import CASES, COMPAT, FORMATS, LFS_POINTER, codes, run, run_fix

FROZEN = COMPAT / "2.21/mlp_frozen/frozen.pb"


@pytest.mark.parametrize("text", ["1.13", "1.13.0", "v1.13", "1.13.0-rc1", " V1.13\r\n", "r1.13"])
def test_spellings_of_a_release(text):
    assert ckptscope.compat(COMPAT / "1.12/mlp_ckpt", target_tf=text).result.consumer.tensorflow == "1.13"


@pytest.mark.parametrize("text", ["", "1", "latest", "1,12", "1.x", 1.1])
@pytest.mark.parametrize("option", ["target_tf", "target_keras", "source_tf"])
def test_a_malformed_release_is_refused(option, text):
    with pytest.raises(UsageError, match=r"1\.12"):
        ckptscope.compat(FROZEN, **{option: text})


def test_installed(tf, monkeypatch):
    consumer = ckptscope.compat(FROZEN, target_tf="Installed").result.consumer
    assert tf.__version__.startswith(consumer.tensorflow + ".")
    assert tf.keras.__version__.startswith(consumer.keras + ".")
    monkeypatch.setitem(target._DISTRIBUTIONS, "TensorFlow", ("no-such-distribution",))
    with pytest.raises(UsageError, match="not installed"):
        ckptscope.compat(FROZEN, target_tf="installed")


@pytest.mark.parametrize("release", ["1.4", "1.16", "2.99"])
def test_a_release_outside_the_tables_is_unknown(release):
    report = ckptscope.compat(COMPAT / "2.1/regressor_keras_sm", target_tf=release)
    assert set(report.to_dict()["result"]["releases"][release].values()) == {"unknown"}
    assert report.exit_status() == 0


def test_exit_status():
    done = run("compat", FROZEN, "--target-tf", "1.15", "--json")
    assert done.returncode == 1
    assert json.loads(done.stdout)["result"]["releases"]["1.15"] == {"read": None, "graph": "no", "keras": None}
    refused = run("compat", FROZEN, "--target-tf", "newest")
    assert (refused.returncode, refused.stdout, len(refused.stderr.splitlines())) == (2, "", 1)


def test_without_a_target_it_gives_ranges_and_what_blocks_each_neighbour():
    report = ckptscope.compat(COMPAT / "1.15/topk_min_consumer100_edited/graph.pb")
    assert [(span.first, span.last) for span in report.result.ranges if span.answer == "yes"] == [("1.15", "2.12")]
    edges = {edge.release: edge.blockers[0].code for edge in report.result.edges}
    assert edges == {"1.14": "version-stamp", "2.13": "no-cpu-kernel"}
    assert report.exit_status() == 0
    assert pickle.loads(pickle.dumps(report)) == report
    for words in ("Producer:", "Consumer:", "1.15–2.12", "What blocks running the graph in 2.13"):
        assert words in report.to_text()


@pytest.mark.parametrize(("name", "cause"), [("gru_tf113", "no-graph"), ("cudnn_tf113", "cudnn-layout")])
def test_a_checkpoint_from_a_newer_release_leads_on_to_audit(name, cause):
    report = ckptscope.compat(CASES / "silent_restore" / name, target_tf="1.12")
    assert (codes(report), report.exit_status()) == ({"newer-writer", cause}, 0)
    assert "ckptscope audit" in report.findings[-1].fix


@pytest.mark.parametrize(
    ("path", "options", "words"),
    [
        ("1.13/mlp_ckpt", {"target_tf": "1.12"}, "is newer"),
        ("1.13/mlp_ckpt", {"target_tf": "1.13"}, None),
        ("2.21/mlp_ckpt", {"target_tf": "1.12"}, None),  # blocked, which says more
        ("1.12/training_state_objects", {"target_tf": "1.12"}, "may be newer"),
        ("1.12/training_state_objects", {"target_tf": "1.12", "source_tf": "1.12"}, None),
        ("1.12/training_state_objects", {"target_tf": "1.12", "source_tf": "1.13"}, "is newer"),
        ("2.19/cnn_keras_zip/model.keras", {"target_tf": "2.16"}, "is newer"),
        ("2.19/cnn_keras_zip/model.keras", {"target_tf": "2.21"}, None),
        ("2.8/cnn_h5/model.h5", {"target_keras": "3.10"}, None),
    ],
)
def test_the_direction_that_is_not_promised(path, options, words):
    warnings = [f.message for f in ckptscope.compat(COMPAT / path, **options).findings if f.code == "newer-writer"]
    assert [words in message for message in warnings] == [True] if words else warnings == []


def test_a_stated_writer_that_the_file_contradicts():
    assert "source-mismatch" in codes(ckptscope.compat(COMPAT / "1.13/mlp_ckpt", source_tf="1.12"))
    assert not codes(ckptscope.compat(COMPAT / "1.13/mlp_ckpt", source_tf="1.13"))


@pytest.mark.parametrize(
    ("source", "member", "release", "code"),
    [
        (COMPAT / "1.12/gpu_dense_ckpt", "", "1.12", "device-pin"),
        (COMPAT / "2.15/conv_nchw_frozen", "frozen.pb", "2.8", "channels-first"),
        (COMPAT / "2.21/mlp_frozen", "frozen.pb", "1.15", "unknown-attribute"),
        (COMPAT / "2.21/dense_module", "", "2.8", "unknown-op"),
        (COMPAT / "2.5/recurrent_h5", "model.h5", "2.19", "unknown-argument"),
    ],
)
def test_a_suggested_command_removes_the_finding(tmp_path, source, member, release, code):
    path = shutil.copytree(source, tmp_path / "my model") / member
    finding = next(f for f in ckptscope.compat(path, target_tf=release).findings if f.code == code)
    assert run_fix(finding).returncode == 0
    after = ckptscope.compat(shlex.split(finding.fix)[-1], target_tf=release)
    assert code not in codes(after)
    assert after.exit_status() == 0


@pytest.mark.parametrize("path", [CASES / "gpu_pinned/cudnn_rnn", COMPAT / "2.11/ctc_graph_frozen/frozen.pb"])
def test_no_command_is_suggested_that_would_be_refused(path):
    report = ckptscope.compat(path, target_tf="1.15")
    assert report.exit_status() == 1
    assert not any(finding.fix.startswith("ckptscope") for finding in report.findings)


def test_the_pin_finding_explains_the_loader_options():
    (finding,) = ckptscope.compat(COMPAT / "1.12/gpu_dense_sm1", target_tf="1.15").findings
    for words in ("clear_devices=True", "allow_soft_placement", "tf.device('CPU:0') changes nothing", "device_count"):
        assert words in finding.message


def test_without_a_path_it_judges_the_whole_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PathError, match="no checkpoint"):
        ckptscope.compat()
    shutil.copytree(COMPAT / "1.12/mlp_ckpt", "runs/old")
    shutil.copytree(FROZEN.parent, "new")
    shutil.copytree(FORMATS / "tf222_events", "logs")
    assert ckptscope.compat().result.summary.startswith("TensorFlow 2.5 to 2.22 can use all")
    (tmp_path / "pointer.h5").write_bytes(LFS_POINTER)
    report = ckptscope.compat(target_tf="1.15")
    rows = [(row.path, row.verdicts.graph) for row in report.result.artifacts]
    assert rows == [("new/frozen.pb", "no"), ("runs/old/model.ckpt", "yes")]
    assert (report.result.verdicts.graph, codes(report)) == ("no", {"unknown-attribute", "git-lfs-pointer"})
    assert "runs/old/model.ckpt" in report.to_text()
    with pytest.raises(UsageError, match="PATH"):
        ckptscope.compat(live=True)


def test_an_event_file_is_no_model():
    with pytest.raises(UnsupportedError):
        ckptscope.compat(next((FORMATS / "tf222_events").glob("events*")))


def test_a_live_load_makes_its_release_the_target(tf):
    report = ckptscope.compat(FROZEN, live=True)
    assert (report.result.live.outcome, report.result.verdicts.graph) == ("loaded", "yes")
    assert tf.__version__.startswith(report.result.consumer.tensorflow + ".")
