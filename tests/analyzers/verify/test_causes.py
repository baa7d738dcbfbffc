"""A good sample plus one named change gets the right cause, and the fix that is suggested works."""

import os
from typing import NamedTuple

import pytest

import ckptscope
from tests import damage as d
from tests.support import FORMATS, SHARD

ALL, SOME = "all", "some"


class Sample(NamedTuple):
    folder: str
    path: str
    without: tuple = ()  # patterns of files to remove first


ALONE = ("model.ckpt-1*", "meta.pbtxt")
SERIES = Sample("tf115_series", "model.ckpt-2", ALONE)
BARE = Sample("tf115_series", "model.ckpt-2", (*ALONE, "*.meta"))
SHARDED = Sample("tf115_sharded", "model.ckpt-3")
MAX_SHARD = Sample("tf222_max_shard", "ckpt-1")
BLOCKS = Sample("tf115_many_blocks", "wide")
STATEFUL = Sample("tf222_stateful", "ckpt-1")
V1 = Sample("tf112_v1_plain", "model.ckpt-3")
V1_SLICED = Sample("tf112_v1_partitioned", "model.ckpt-3")
V1_SHARDED = Sample("tf112_v1_sharded", "model.ckpt-3")
MODULE = Sample("tf222_module", "saved")
H5 = Sample("tf222_k3_formats", "model.h5")
WEIGHTS_H5 = Sample("tf222_k3_formats", "model.weights.h5")
KERAS = Sample("tf222_k3_formats", "model.keras")
KERAS_2 = Sample("tf222_k2_formats", "model.keras")
KERAS_DIR = Sample("tf222_k3_formats", "unzipped")
KERAS_SHARDS = Sample("tf222_k3_sharded", "model.weights.json")
VARIABLES = "/variables/variables"


def in_a_weight(path, how):
    """Applies `how(offset)` inside the largest weight."""

    def changing(data):
        tensors = ckptscope.open(FORMATS / path.folder / path.path).tensors.values()
        piece = max((t for t in tensors if t.role == "weight"), key=lambda t: t.nbytes).pieces[0]
        return how(piece.file.base + piece.offset + 8)(data)

    return changing


def other_model(data):
    return (FORMATS / "tf115_partitioned" / f"model.ckpt-3{SHARD}").read_bytes()


def other_step(data):
    return (FORMATS / "tf115_series" / f"model.ckpt-1{SHARD}").read_bytes()


# The sample, the ending of the file to change, the change, the cause, how many tensors are damaged, and how many
# the suggested salvage gets back (None where the fix is not salvage).
CASES = {
    "shard cut in half": (SERIES, SHARD, d.cut(0.5), "cut-short", 11, 13),
    "shard one byte short": (SERIES, SHARD, d.short(1), "cut-short", 1, ALL),
    "shard four bytes short": (SERIES, SHARD, d.short(4), "cut-short", 1, ALL),
    "shard five bytes short": (SERIES, SHARD, d.short(5), "cut-short", 1, 23),
    "shard empty": (SERIES, SHARD, d.emptied, "empty-file", 24, None),
    "shard missing": (SERIES, SHARD, d.removed, "missing-shard", 24, None),
    "64 bytes of a shard zeroed": (SERIES, SHARD, in_a_weight(SERIES, lambda at: d.zeroed(at, 64)), "zeroed", 1, 23),
    "tail of a shard zeroed": (SERIES, SHARD, d.tail_zeroed, "zeroed", 11, 13),
    "whole shard zeroed": (SERIES, SHARD, lambda data: bytes(len(data)), "zeroed", 24, None),
    "bit of a shard flipped": (SERIES, SHARD, d.flipped(0.5), "flipped-bit", 1, ALL),
    "two bits of a tensor flipped": (SERIES, SHARD, d.flipped(0.5, 5), "checksum-mismatch", 1, 23),
    "shard is an LFS pointer": (SERIES, SHARD, d.lfs_pointer, "git-lfs-pointer", 24, None),
    "shard is an HTML page": (SERIES, SHARD, d.html_page, "html-page", 24, None),
    "shard with CRLF": (SERIES, SHARD, d.crlf, "line-endings", 14, ALL),
    "shard through UTF-8": (SERIES, SHARD, d.utf8_round_trip, "utf8-round-trip", 24, None),
    "shard behind a BOM": (SERIES, SHARD, lambda data: b"\xef\xbb\xbf" + data, "shifted-bytes", 24, ALL),
    "shard lost bytes inside": (SERIES, SHARD, lambda data: data[:500] + data[504:], "shifted-bytes", 11, 23),
    "data of another step": (SERIES, SHARD, other_step, "mismatched-files", 23, None),
    "data of another model": (SERIES, SHARD, other_model, "mismatched-files", 24, None),
    "one of four shards missing": (SHARDED, ".data-00001-of-00004", d.removed, "missing-shard", SOME, SOME),
    "bit flipped among irregular slices": (MAX_SHARD, ".data-00001-of-00006", d.flipped(0.5), "flipped-bit", 1, ALL),
    "index cut in half": (SERIES, ".index", d.cut(0.5), "cut-short", 0, ALL),
    "index cut in half, no graph": (BARE, ".index", d.cut(0.5), "cut-short", 0, 13),
    "index one byte short": (BARE, ".index", d.short(1), "cut-short", 0, ALL),
    "tail of an index zeroed": (SERIES, ".index", d.tail_zeroed, "zeroed", 0, ALL),
    "byte appended to an index": (BARE, ".index", d.appended, "trailing-bytes", 0, ALL),
    "index is an LFS pointer": (SERIES, ".index", d.lfs_pointer, "git-lfs-pointer", 0, None),
    "index is an HTML page": (SERIES, ".index", d.html_page, "html-page", 0, ALL),
    "index through UTF-8": (SERIES, ".index", d.utf8_round_trip, "utf8-round-trip", 0, ALL),
    "index empty": (SERIES, ".index", d.emptied, "empty-file", 0, ALL),
    "index missing": (SERIES, ".index", d.removed, "missing-index", 0, ALL),
    "index missing, no graph": (BARE, ".index", d.removed, "missing-index", 0, None),
    "flip in the first block": (BARE, ".index", d.flipped(b"kernel"), "flipped-bit", 0, ALL),
    "flip in the index's header": (BARE, ".index", d.flipped(4), "flipped-bit", 0, ALL),
    "zeros in the first block": (SERIES, ".index", d.zeroed(100, 64), "zeroed", 0, ALL),
    "zeros in the first block, no graph": (BARE, ".index", d.zeroed(100, 64), "zeroed", 0, SOME),
    "flip in a later block": (BLOCKS, ".index", d.flipped(0.95), "flipped-bit", 0, ALL),
    "zeros in a later block": (BLOCKS, ".index", d.zeroed(285_000, 4096), "zeroed", 0, SOME),
    "index with CRLF": (BARE, ".index", d.crlf, "line-endings", 0, ALL),
    "flip in a footer handle": (BARE, ".index", d.flipped(-45), "flipped-bit", 0, ALL),
    "flip in the magic number": (BARE, ".index", d.flipped(-3), "flipped-bit", 0, ALL),
    "flip in the index block": (BARE, ".index", d.flipped(-60), "flipped-bit", 0, ALL),
    "flip in a block's checksum": (BARE, ".index", d.flipped(-50), "flipped-bit", 0, ALL),
    "meta cut": (SERIES, ".meta", d.cut(0.5), "cut-short", 0, None),
    "meta with CRLF": (SERIES, ".meta", d.crlf, "line-endings", 0, ALL),
    "V1 cut": (V1, "", d.cut(0.75), "cut-short", SOME, SOME),
    "V1 cut among slices": (V1_SLICED, "", d.cut(0.9), "cut-short", SOME, SOME),
    "V1 with CRLF": (V1, "", d.crlf, "line-endings", SOME, ALL),
    "V1 flip in the list of tensors": (V1, "", d.flipped(20), "flipped-bit", SOME, ALL),
    "V1 flip in a value": (V1, "", d.flipped(0.7), "flipped-bit", SOME, ALL),
    "V1 is an LFS pointer": (V1, "", d.lfs_pointer, "git-lfs-pointer", 0, None),
    "V1 shard missing": (V1_SHARDED, "-00002-of-00004", d.removed, "missing-shard", SOME, SOME),
    "saved_model.pb cut": (MODULE, "/saved_model.pb", d.cut(0.5), "cut-short", 0, None),
    "saved_model.pb is an LFS pointer": (MODULE, "/saved_model.pb", d.lfs_pointer, "git-lfs-pointer", 0, None),
    "saved_model.pb with CRLF": (MODULE, "/saved_model.pb", d.crlf, "line-endings", 0, ALL),
    "saved_model.pb empty": (MODULE, "/saved_model.pb", d.emptied, "empty-file", 0, None),
    "flip in a signature's name": (
        MODULE,
        "/saved_model.pb",
        d.flipped(b"serving_default*", 1),
        "fingerprint-mismatch",
        0,
        None,
    ),
    "asset is an LFS pointer": (MODULE, "/assets/labels.txt", d.lfs_pointer, "git-lfs-pointer", 0, None),
    "asset missing": (MODULE, "/assets/labels.txt", d.removed, "missing-asset", 0, None),
    "fingerprint is an LFS pointer": (MODULE, "/fingerprint.pb", d.lfs_pointer, "git-lfs-pointer", 0, None),
    "flip in a SavedModel's variable": (MODULE, VARIABLES + SHARD, d.flipped(5), "flipped-bit", 1, ALL),
    "flip in the object graph": (MODULE, VARIABLES + SHARD, d.flipped(0.5), "flipped-bit", 1, ALL),
    "flip in a string's length": (MODULE, VARIABLES + SHARD, d.flipped(36), "flipped-bit", 1, ALL),
    "SavedModel's index missing": (MODULE, VARIABLES + ".index", d.removed, "missing-index", 0, ALL),
    "flip in a variant": (STATEFUL, SHARD, d.flipped(b"Iterator"), "flipped-bit", 1, ALL),
    "h5 cut": (H5, "", d.cut(0.8), "cut-short", SOME, SOME),
    "weights.h5 cut": (WEIGHTS_H5, "", d.cut(0.8), "cut-short", SOME, SOME),
    "h5 with CRLF": (H5, "", d.crlf, "line-endings", SOME, ALL),
    "h5 with CRLF, pairs spared": (H5, "", d.crlf_sparing_pairs, "line-endings", SOME, ALL),
    "h5 is an LFS pointer": (H5, "", d.lfs_pointer, "git-lfs-pointer", 0, None),
    "h5 all zeros": (H5, "", lambda data: bytes(len(data)), "zeroed", 0, None),
    "keras weight flipped": (KERAS, "", in_a_weight(KERAS, d.flipped), "flipped-bit", 1, ALL),
    "keras weight zeroed": (KERAS_2, "", in_a_weight(KERAS_2, lambda at: d.zeroed(at, 64)), "zeroed", 1, SOME),
    "keras config flipped": (KERAS, "", d.flipped(b"Dense", 1), "flipped-bit", 0, ALL),
    "keras with CRLF": (KERAS, "", d.crlf, "line-endings", SOME, ALL),
    "keras cut": (KERAS, "", d.cut(0.8), "cut-short", SOME, SOME),
    "keras without its directory": (KERAS, "", d.short(30), "cut-short", 0, ALL),
    "keras is an LFS pointer": (KERAS, "", d.lfs_pointer, "git-lfs-pointer", 0, None),
    "keras folder's weights cut": (KERAS_DIR, "/model.weights.h5", d.cut(0.8), "cut-short", SOME, SOME),
    "keras shard missing": (KERAS_SHARDS, "/../model_00001.weights.h5", d.removed, "missing-shard", SOME, SOME),
    "frozen graph with CRLF": (Sample("tf115_graph_exports", "frozen.pb"), "", d.crlf, "line-endings", 0, ALL),
    "frozen graph cut": (Sample("tf115_graph_exports", "frozen.pb"), "", d.cut(0.5), "cut-short", 0, None),
}


def prepare(sample, tmp_path):
    folder = d.copy_sample(sample.folder, tmp_path / "run")
    for file in {file for pattern in sample.without for file in folder.glob(pattern)}:
        file.unlink()
    return folder / sample.path


def holds(count, expected, total):
    return 0 < count <= total if expected == SOME else count == (total if expected == ALL else expected)


@pytest.mark.parametrize("case", CASES)
def test_cause_and_fix(case, tmp_path):
    sample, ending, how, cause, damaged, recovered = CASES[case]
    path = prepare(sample, tmp_path)
    original = d.values(path)
    d.change(os.path.normpath(f"{path}{ending}"), how)

    report = ckptscope.verify(path)
    assert d.errors(report) == {cause}
    assert not report.result.intact
    assert holds(len(report.result.damaged), damaged, len(original))
    assert {row.cause for row in report.result.damaged} <= {cause}
    found = d.finding(report, cause)
    assert found.fix.startswith("ckptscope salvage") == (recovered is not None)
    if recovered is None:
        return
    output = d.run_salvage_fix(found)["output"]
    assert d.errors(ckptscope.verify(output)) == set()
    saved = d.values(output)
    assert saved.items() <= original.items()
    assert holds(len(saved), recovered, len(original))
    assert not saved.keys() & {row.name for row in report.result.damaged if not row.recoverable}


@pytest.mark.parametrize("case", [name for name, case in CASES.items() if case[3] == "cut-short" and case[5]])
def test_salvage_that_a_reader_suggests_works(case, tmp_path):
    sample, ending, how, *_ = CASES[case]
    path = prepare(sample, tmp_path)
    d.change(f"{path}{ending}", how)
    output = d.run_salvage_fix(d.finding(ckptscope.open(path), "cut-short"))["output"]
    assert ckptscope.open(output).is_whole


@pytest.mark.parametrize(
    ("sample", "ending", "how"), [(BARE, ".index", d.removed), (SERIES, SHARD, lambda data: data[:2])]
)
def test_readers_suggest_no_salvage_where_nothing_survives(sample, ending, how, tmp_path):
    path = prepare(sample, tmp_path)
    d.change(f"{path}{ending}", how)
    assert [found.fix.split(":")[0] for found in ckptscope.open(path).findings] == ["See what can be recovered, with"]
