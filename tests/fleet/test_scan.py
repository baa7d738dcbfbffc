import csv
import io
import json
import os
import pickle
import shutil
import struct

import pytest

import ckptscope
from ckptscope.errors import AccessError
from ckptscope.fleet import examine
from ckptscope.formats.crc import crc32c, masked_bytes
from ckptscope.readers.walk import walk_locations
from ckptscope.storage import local
from tests.servers import failure_of, files_of, serving
from tests.support import CASES, FORMATS, LFS_POINTER, SHARD, codes, copy_checkpoint, run, run_fix, truth_rows

CHECKPOINT = FORMATS / "tf222_k3_manager" / "ckpt-2"
INDEX_BYTES, DATA_BYTES = (os.path.getsize(f"{CHECKPOINT}{suffix}") for suffix in (".index", SHARD))
BYTES = INDEX_BYTES + DATA_BYTES
KERAS = FORMATS / "tf222_k3_formats" / "model.h5"


def rows(root, **options):
    report = ckptscope.scan(root, **{"workers": 1} | options)
    return {os.path.relpath(row.path, root): row for row in report.result.artifacts}


def series(folder, *steps):
    return [copy_checkpoint(CHECKPOINT, folder / f"ckpt-{step}") for step in steps]


def flip(prefix):
    with open(f"{prefix}{SHARD}", "r+b") as shard:
        shard.write(b"\x55")


@pytest.fixture(scope="module")
def formats():
    return ckptscope.scan(FORMATS, workers=1)


def test_every_byte_counts_once_in_every_summary(formats):
    result = formats.result
    assert result.total_bytes == sum(map(len, files_of(FORMATS).values()))
    assert result.total_bytes == result.artifact_bytes + result.leftover_bytes + result.other_bytes
    for totals in (result.artifacts, result.runs, result.kinds, result.roles, result.writers):
        assert sum(total.bytes for total in totals) == result.artifact_bytes
    assert all(sum(row.roles.values()) == row.bytes and "unknown" not in row.roles for row in result.artifacts)
    assert pickle.loads(pickle.dumps(formats)) == formats


def test_it_finds_all_that_tensorflow_wrote_and_agrees_with_sizes(formats):
    found = {row.path: row for row in formats.result.artifacts}
    for truth in truth_rows(FORMATS):
        sizes = ckptscope.sizes(FORMATS / truth["path"])
        if (row := found[sizes.path]).kind == "events":
            continue
        assert row.roles == {role.role: role.bytes for role in sizes.result.roles}, row.path
        assert (row.tensors, row.health) == (len(ckptscope.open(row.path).tensors), "whole")


def test_local_workers_give_the_same_report(formats):
    assert ckptscope.scan(FORMATS, workers=2) == formats


def test_exports_and_logs_belong_to_their_run(tmp_path):
    shutil.copytree(FORMATS / "tf115_estimator", tmp_path / "team" / "run")
    shutil.copytree(FORMATS / "tf222_module" / "saved", tmp_path / "team" / "served" / "1")
    assert {row.run for row in rows(tmp_path).values()} == {"team/run", "team/served"}
    assert {row.run for row in rows(tmp_path, depth=1).values()} == {"team"}
    assert rows(tmp_path)["team/run/model.ckpt-4"].writer == "TensorFlow 1.15.5"


def test_links_count_once_and_never_loop(tmp_path):
    root, outside = tmp_path / "root", tmp_path / "outside"
    series(root / "run", 1, 2, 3)
    series(outside, 9)
    for suffix in (".index", SHARD):
        (root / f"best{suffix}").symlink_to(root / "run" / f"ckpt-1{suffix}")
        os.link(root / "run" / f"ckpt-2{suffix}", root / "run" / f"hard{suffix}")
        for name in ("away", "away_again"):
            (root / f"{name}{suffix}").symlink_to(outside / f"ckpt-9{suffix}")
    for name, target in {"loop": root, "latest": "run", "out": outside, "dangling": "nowhere", "self": "self"}.items():
        (root / name).symlink_to(target)
    report, found = ckptscope.scan(root), rows(root)
    assert report.result.total_bytes == 4 * BYTES
    assert {name for name, row in found.items() if row.linked_bytes} == {"best", "away_again", "run/hard"}
    assert len(list(walk_locations(str(root)))) == 4
    # A link leads to the first, and the second has another name: deleting them frees nothing that is not in use.
    assert not found["run/ckpt-1"].superseded and found["run/ckpt-2"].reclaimable_bytes == 0
    assert f"links to folders outside the scan ({root / 'out'})" in report.unchecked


def test_exports_that_share_a_linked_folder(tmp_path):
    saved = FORMATS / "tf222_module" / "saved"
    shutil.copytree(saved, tmp_path / "2")
    for name, target in {"1": tmp_path / "2", "3": saved, "4": saved}.items():
        shutil.copytree(saved, tmp_path / name, ignore=shutil.ignore_patterns("variables"))
        (tmp_path / name / "variables").symlink_to(target / "variables")
    size = sum(map(len, files_of(saved / "variables").values()))
    assert [(row.linked_bytes, row.health) for row in rows(tmp_path).values()] == [
        (n, "whole") for n in (size, 0, 0, size)
    ]


def test_a_shard_that_two_lists_name_counts_once(tmp_path):
    shutil.copytree(FORMATS / "tf222_k3_sharded", tmp_path / "parts")
    text = (tmp_path / "parts" / "model.weights.json").read_text().replace('"model_', '"parts/model_')
    (tmp_path / "parts" / "model.weights.json").unlink()
    for name in ("a", "b"):
        (tmp_path / f"{name}.weights.json").write_text(text)
    shutil.copy(KERAS, tmp_path / "parts")
    assert list(rows(tmp_path)) == ["a.weights.json", "b.weights.json", "parts/model.h5"]
    assert ckptscope.scan(tmp_path).result.total_bytes == sum(map(len, files_of(tmp_path).values()))


def test_what_could_be_reclaimed_is_what_deleting_frees(tmp_path):
    series(tmp_path, 1, 2, 3, 10, 11)
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "ckpt-2"\n')
    os.truncate(tmp_path / f"ckpt-11{SHARD}", 100)
    (tmp_path / "ckpt-12_temp").mkdir()
    (tmp_path / "ckpt-12_temp" / f"part-00000-of-00001{SHARD}").write_bytes(bytes(77))
    before = files_of(tmp_path)
    result = ckptscope.scan(tmp_path).result
    optimizer = sum(t.nbytes for t in ckptscope.open(CHECKPOINT).tensors.values() if t.role == "optimizer")
    assert [row.step for row in result.artifacts if row.superseded] == [1, 3]
    assert {r.saving: r.bytes for r in result.reclaimable} == {
        "leftovers": 77,
        "superseded": 2 * BYTES,
        "optimizer": 2 * optimizer,
    }
    assert result.reclaimable_bytes == 77 + sum(row.reclaimable_bytes for row in result.artifacts)
    assert files_of(tmp_path) == before


def test_verify_finds_a_flipped_byte_and_keeps_the_checkpoint_before_it(tmp_path):
    flip(series(tmp_path, 1, 2, 3)[-1])
    assert [(row.health, row.superseded) for row in rows(tmp_path).values()] == [("whole", n < 2) for n in range(3)]
    assert [(row.health, row.superseded) for row in rows(tmp_path, verify=True).values()] == [
        ("intact", True),
        ("intact", False),
        ("damaged", False),
    ]
    assert "--verify" in ckptscope.scan(tmp_path).unchecked[0]
    assert ckptscope.scan(tmp_path, verify=True).exit_status() == 1


def test_audit_and_compat_answer_as_their_commands():
    roots = (CASES / "silent_restore", FORMATS / "tf222_k3_formats")
    found = [row for root in roots for row in rows(root, audit=True, target_tf="v1.12.0").values()]
    for row in found:
        compat, audit = ckptscope.compat(row.path, target_tf="1.12"), ckptscope.audit(row.path)
        assert (row.compat == "no") == bool(compat.exit_status()), row.path
        assert (row.audit == "failed") == bool(audit.exit_status()), row.path
        assert codes(compat) <= set(row.codes)
    assert {row.compat for row in found} >= {"yes", "no"} and len({row.audit for row in found}) > 1


def test_a_graph_beside_its_checkpoints_lacks_no_weights(tmp_path):
    shutil.copytree(FORMATS / "tf115_estimator", tmp_path / "run")
    shutil.copy(tmp_path / "run" / "graph.pbtxt", tmp_path)
    report, found = ckptscope.scan(tmp_path, audit=True, verify=True), rows(tmp_path, audit=True, verify=True)
    assert ["no-weights" in found[name].codes for name in ("graph.pbtxt", "run/graph.pbtxt")] == [True, False]
    assert {row.health for row in found.values()} == {"intact"}
    assert sum(".meta" in gap for gap in report.unchecked) == 1


def test_one_failure_is_a_finding_and_the_scan_goes_on(tmp_path, monkeypatch):
    series(tmp_path, 1)
    series(tmp_path / "locked", 1)
    (tmp_path / "pointer.h5").write_bytes(LFS_POINTER)
    (tmp_path / "empty.keras").touch()
    (tmp_path / "cut.h5").write_bytes(KERAS.read_bytes()[:100])
    for name in ("bug.h5", "secret.h5", "secret"):
        shutil.copy(KERAS, tmp_path / name)

    def failing(function, names, error):
        def replacement(subject, *rest):
            if os.path.basename(path := getattr(subject, "path", subject)) in names:
                raise error(path, "permission denied")
            return function(subject, *rest)

        return replacement

    monkeypatch.delenv("CKPTSCOPE_DEBUG")
    monkeypatch.setattr(local, "listing", failing(local.listing, ["locked"], AccessError))
    monkeypatch.setattr(local, "read", failing(local.read, ["secret.h5", "secret"], AccessError))
    monkeypatch.setattr(examine, "open_location", failing(examine.open_location, ["bug.h5"], KeyError))
    report = ckptscope.scan(tmp_path, workers=1)
    assert {name: (row.health, row.codes) for name, row in rows(tmp_path).items()} == {
        "bug.h5": ("unreadable", ("internal-error",)),
        "ckpt-1": ("whole", ()),
        "cut.h5": ("damaged", ("cut-short",)),
        "empty.keras": ("damaged", ("empty-file",)),
        "pointer.h5": ("damaged", ("git-lfs-pointer",)),
        "secret.h5": ("unreadable", ("unreachable",)),
    }
    assert [os.path.basename(path) for path in report.findings[0].subjects] == ["locked", "secret", "secret.h5"]
    assert report.result.summary.endswith("3 are damaged and 2 could not be read.")


def test_a_cause_is_one_finding_and_its_fix_works(tmp_path):
    for name in "ab":
        series(tmp_path / "runs" / name, 1)
        (tmp_path / "runs" / name / "checkpoint").write_text('model_checkpoint_path: "/content/run/ckpt-1"\n')
    (finding,) = ckptscope.scan(tmp_path / "runs").findings
    assert (finding.code, len(finding.subjects)) == ("stale-state-file", 2)
    assert run_fix(finding).returncode == 0
    assert not ckptscope.scan(tmp_path / "runs" / "a-fixed").findings


def test_data_sets_tools_and_exclusions_are_no_artifacts(tmp_path):
    example = b"\x0a\x00"
    length = struct.pack("<Q", len(example))
    (tmp_path / "train-00000").write_bytes(
        length + masked_bytes(crc32c(length)) + example + masked_bytes(crc32c(example))
    )
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "old.zip").write_bytes(b"PK\x03\x04")
    for folder in (".git", "a/old", "b/old", "b/new"):
        series(tmp_path / folder, 1)
    assert list(rows(tmp_path)) == ["a/old/ckpt-1", "b/new/ckpt-1", "b/old/ckpt-1"]
    assert list(rows(tmp_path, exclude="old")) == ["b/new/ckpt-1"]
    assert list(rows(tmp_path, exclude=["./b/o*/"])) == ["a/old/ckpt-1", "b/new/ckpt-1"]
    assert len(ckptscope.scan(tmp_path).unchecked) == 3


def test_any_root(tmp_path, monkeypatch):
    assert "holds no TensorFlow or Keras artifact" in ckptscope.scan(tmp_path).to_text()
    assert failure_of(ckptscope.scan, tmp_path / "absent").code == "not-found"
    series(tmp_path / "run", 1)
    monkeypatch.chdir(tmp_path)
    for root in (".", "./", "run/", "run/ckpt-1", "run/ckpt-1.index", "run/..", f"file://{tmp_path}"):
        (row,) = ckptscope.scan(root).result.artifacts
        assert row.bytes == BYTES and ckptscope.open(row.path).is_whole
    with serving(tmp_path) as server:
        assert "does not list" in failure_of(ckptscope.scan, server.url + "/run/").cause


@pytest.mark.parametrize(
    "options",
    [{"workers": 0}, {"depth": -1}, {"target_tf": "new"}, {"workers": 1, "scheduler": "127.0.0.1:1"}, {"csv": ""}],
    ids=str,
)
def test_bad_arguments(tmp_path, options):
    assert failure_of(ckptscope.scan, tmp_path, **options).code == "bad-argument"


def test_tables_hold_the_rows_and_names_stay_text(tmp_path, monkeypatch):
    names = ['=HYPERLINK("x"),1', "007", "模型", "two\nlines\x1b[31m"]
    for name in names:
        series(tmp_path / name, 1)
    monkeypatch.chdir(tmp_path)
    report = ckptscope.scan(".", jsonl="rows.jsonl", csv="rows.csv")
    lines = (tmp_path / "rows.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [{"schema": 1, **row} for row in report.rows()]
    table = list(csv.DictReader(io.StringIO((tmp_path / "rows.csv").read_text("utf-8-sig"))))
    assert [row["run"] for row in table] == ["'007", "'" + names[0], "two\\nlines\\x1b[31m", "模型"]
    assert {(row["bytes"], row["index_bytes"]) for row in table} == {(str(BYTES), str(INDEX_BYTES))}
    assert "\x1b" not in report.to_text(everything=True)
    assert ckptscope.scan(".", jsonl="rows.jsonl", csv="rows.csv", force=True) == report


def test_a_table_replaces_nothing_but_a_table(tmp_path):
    (prefix,) = series(tmp_path / "run", 1)
    ckptscope.scan(tmp_path, csv=tmp_path / "rows.csv")
    before = files_of(tmp_path)
    assert "--force" in failure_of(ckptscope.scan, tmp_path, csv=tmp_path / "rows.csv").cause
    for output in (f"{prefix}.index", tmp_path / "run", tmp_path / "rows.csv" / "under"):
        assert failure_of(ckptscope.scan, tmp_path, jsonl=output, force=True).code == "bad-output"
    assert failure_of(ckptscope.scan, tmp_path, jsonl=tmp_path / "one", resume=tmp_path / "one").code == "bad-argument"
    assert files_of(tmp_path) == before


def test_the_command_pipes_rows_and_keeps_its_status(tmp_path):
    os.remove(f"{series(tmp_path, 1, 2)[0]}{SHARD}")
    done = run("scan", tmp_path, "--jsonl", "-")
    assert [json.loads(line)["health"] for line in done.stdout.splitlines()] == ["damaged", "whole"]
    assert done.returncode == 1 and "1 is damaged" in " ".join(done.stderr.split())
    assert run("scan", tmp_path, "--csv", "-", "--json").returncode == 2


def test_text_fits_a_screen(formats):
    lines = formats.to_text(width=100).splitlines()
    assert len(lines) <= 36 and "could be reclaimed" in " ".join(lines[:2])
    assert all(row.path in formats.to_text(everything=True) for row in formats.result.artifacts[:3])
