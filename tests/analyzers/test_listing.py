from pathlib import Path

import pytest

import ckptscope
from tests.support import FORMATS, SAMPLES, SHARD, copy_checkpoint

LARGE = SAMPLES / "growth/large/model.ckpt-200"


def labels(*arguments, **options):
    return [row.label for row in ckptscope.ls(*arguments, **options).result.tensors]


@pytest.mark.parametrize("pattern", ["hidden", "HIDDEN/", "hidden/*", "h?dden/[bk]*"])
def test_patterns_and_roles(pattern):
    assert labels(LARGE, pattern, role="weight") == ["hidden/bias", "hidden/kernel"]


def test_a_pattern_that_matches_nothing_gets_the_nearest_names():
    assert "hidden/kernel" in ckptscope.ls(LARGE, "hiden/kernel").result.summary


def test_orders():
    assert labels(FORMATS / "tf222_odd_names/modèle-1", "items")[-3:] == ["items/9", "items/10", "items/11"]
    sizes = [row.bytes for row in ckptscope.ls(LARGE, sort="size").result.tensors]
    assert sizes == sorted(sizes, reverse=True)


@pytest.mark.parametrize(
    "path", ["tf222_k2_formats/tf_weights", "tf222_k2_formats/model.h5", "tf222_k3_formats/model.keras"]
)
def test_keys_get_readable_names(path):
    assert labels(FORMATS / path, "kernel", role="weight") == ["dense/kernel", "dense_1/kernel"]


def test_a_damaged_tensor_has_no_hash_and_the_others_keep_theirs(tmp_path):
    shard = Path(f"{copy_checkpoint(LARGE, tmp_path / 'm')}{SHARD}")
    shard.write_bytes(b"\1\2\3\4" + shard.read_bytes()[4:])
    report = ckptscope.ls(tmp_path / "m", sha256=True)
    assert [row.name for row in report.result.tensors if not row.sha256] == ["beta1_power"]
    assert report.findings[0].subjects == ("beta1_power",)
