"""The commands that other commands' findings suggest make those findings go away."""

import shlex
import shutil

import pytest

import ckptscope
from ckptscope.cli.main import ckptscope as group
from tests.support import CASES, COMPAT, FORMATS, codes, run_fix, truth_rows

PAIRS = CASES / "restore_pairs"


def local(source, tmp_path):
    """A fix writes beside its input, so this copies the folder of `source`, to a name that needs quoting."""
    folder = source if source.is_dir() else source.parent
    return shutil.copytree(folder, tmp_path / "my model's $HOME") / source.relative_to(folder)


def fixed(report, code):
    """Runs the finding's command in this process. Returns its output."""
    (fix,) = {finding.fix for finding in report.findings if finding.code == code}
    program, name, *arguments = shlex.split(fix)
    assert program == "ckptscope"
    assert group.main([name, *arguments], standalone_mode=False) == 0
    return arguments[arguments.index("-o") + 1]


@pytest.mark.parametrize(
    "source, code",
    [
        (CASES / "growth/large", "optimizer-state"),
        (CASES / "growth/large", "large-initializer"),
        (FORMATS / "tf222_k3_manager", "optimizer-state"),
        (FORMATS / "tf112_v1_plain", "optimizer-state"),
        (FORMATS / "tf222_k2_formats/model.h5", "optimizer-state"),
    ],
)
def test_sizes(source, code, tmp_path):
    before = ckptscope.sizes(local(source, tmp_path))
    after = ckptscope.sizes(fixed(before, code))
    assert code not in codes(after)
    assert after.result.total_bytes < before.result.total_bytes


@pytest.mark.parametrize(
    "source, release, code",
    [
        (CASES / "gpu_pinned/towers", "1.15", "device-pin"),
        (CASES / "gpu_pinned/nchw", "1.15", "channels-first"),
        (CASES / "gpu_pinned/nccl_training_only", "1.15", "no-cpu-kernel"),
        (COMPAT / "2.22/mlp_frozen/frozen.pb", "1.15", "unknown-attribute"),
        (COMPAT / "2.21/dense_module", "2.3", "unknown-op"),
        (COMPAT / "2.5/recurrent_h5/model.h5", "2.22", "unknown-argument"),
    ],
)
def test_compat(source, release, code, tmp_path):
    after = ckptscope.compat(
        fixed(ckptscope.compat(local(source, tmp_path), target_tf=release), code), target_tf=release
    )
    assert (after.exit_status(), code in codes(after)) == (0, False)


def test_audit_cudnn(tmp_path):
    model = CASES / "silent_restore/fresh_gru_tf113/ckpt"
    before = ckptscope.audit(local(CASES / "silent_restore/cudnn_tf113", tmp_path), against=model)
    assert "cudnn-layout" not in codes(ckptscope.audit(fixed(before, "cudnn-layout"), against=model))


def test_audit_renames(tmp_path):
    closed = set()
    for number, row in enumerate(truth_rows(PAIRS)):
        model = PAIRS / row["model"]
        before = ckptscope.audit(local(PAIRS / row["saved"], tmp_path / str(number)), against=model)
        for finding in before.findings:
            if (finding.fix or "").startswith("ckptscope rewrite"):
                after = ckptscope.audit(fixed(before, finding.code), against=model)
                assert finding.code not in codes(after)
                assert len(after.result.restored) >= len(before.result.restored) + ("--rename" in finding.fix)
                closed.add(finding.code)
    assert closed >= {"scope-changed", "attribute-renamed", "root-renamed"}


def test_a_stale_state_file_in_a_process_of_its_own(tmp_path):
    report = ckptscope.verify(local(CASES / "silent_restore/moved_tf113", tmp_path))
    (finding,) = [finding for finding in report.findings if finding.code == "stale-state-file"]
    assert run_fix(finding).returncode == 0
    assert "stale-state-file" not in codes(ckptscope.verify(shlex.split(finding.fix)[-1]))
