import errno
import json
import os
import pickle
import resource
import shutil
import signal
import subprocess
import sys
import tracemalloc

import pytest

import ckptscope
from ckptscope.errors import OutputError, UsageError
from ckptscope.formats.bundle_writer import BundleWriter
from ckptscope.formats.schema import message_class
from ckptscope.writers import publishing
from tests.rewrite_builders import contents, refusal, rewritten, values
from tests.support import CASES, FORMATS, LFS_POINTER, SHARD, codes, run

ADAM = FORMATS / "tf112_opt_adam"
KINDS = ["tf112_opt_adam", "tf222_k2_formats/saved", "tf222_k2_formats/model.h5", "tf222_k3_formats/model.keras"]


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def test_an_output_that_touches_the_input_is_refused_even_with_force(tmp_path):
    prefix = ckptscope.open(shutil.copytree(ADAM, tmp_path / "run")).path
    model = shutil.copytree(CASES / "gpu_pinned/nchw", tmp_path / "model")
    (tmp_path / "link").symlink_to(model)
    before = contents(tmp_path)
    outputs = {
        prefix: [prefix, prefix + ".index", tmp_path / "run", tmp_path],
        model: [model, model / "cpu", tmp_path / "link", tmp_path],
    }
    for source, candidates in outputs.items():
        for output in candidates:
            with pytest.raises(OutputError, match="inputs are never changed"):
                ckptscope.rewrite(source, output, drop="optimizer", force=True)
    assert contents(tmp_path) == before


def test_an_existing_output_needs_force_and_is_then_replaced_whole(tmp_path):
    rewritten(FORMATS / "tf115_sharded", tmp_path / "out")
    with pytest.raises(OutputError, match="--force"):
        ckptscope.rewrite(ADAM, tmp_path / "out")
    rewritten(FORMATS / "tf222_k2_manager", tmp_path / "out", force=True)
    assert sorted(contents(tmp_path)) == ["out" + SHARD, "out.index"]


def test_a_checkpoint_that_is_sent_to_a_folder_keeps_its_name(tmp_path):
    (tmp_path / "notes.txt").touch()
    assert rewritten(ADAM, tmp_path, force=True) == str(tmp_path / ckptscope.open(ADAM).location.name)
    assert (tmp_path / "notes.txt").exists()


@pytest.mark.parametrize("role", ["weight", "optimizer"])
@pytest.mark.parametrize("steps", [{"drop": "optimizer"}, {"cpu": True}], ids=str)
def test_a_flipped_bit_is_refused_and_sent_to_salvage(role, steps, tmp_path):
    artifact = ckptscope.open(shutil.copytree(ADAM, tmp_path / "run"))
    piece = next(tensor for tensor in artifact.tensors.values() if tensor.role == role).pieces[0]
    flip(tmp_path / "run" / piece.file.name, piece.offset)
    finding = refusal(artifact.path, tmp_path / "out", **steps)
    assert (finding.code, finding.fix.split()[:2]) == ("damaged-input", ["ckptscope", "salvage"])


def test_other_damage_is_refused(tmp_path):
    prefix = ckptscope.open(shutil.copytree(ADAM, tmp_path / "run")).path
    os.truncate(prefix + SHARD, 40)
    assert "cut short" in refusal(prefix, tmp_path / "out", drop="optimizer").message
    with open(prefix + SHARD, "wb") as shard:
        shard.write(LFS_POINTER)
    assert refusal(prefix, tmp_path / "out", drop="optimizer").fix == "git lfs pull"
    zipped = shutil.copyfile(FORMATS / "tf222_k3_formats/model.keras", tmp_path / "model.keras")
    piece = next(iter(ckptscope.open(zipped).tensors.values())).pieces[0]
    flip(zipped, piece.file.base + piece.offset)
    assert "checksum" in refusal(zipped, tmp_path / "out.keras", drop="optimizer").message


@pytest.mark.parametrize("path", KINDS)
def test_a_copy_that_reads_back_wrong_is_not_published(path, tmp_path, monkeypatch):
    def write_badly(draft, place, meter):
        writer_of(draft.artifact.kind)(draft, place, meter)
        piece = next(t for t in ckptscope.open(place).tensors.values() if t.role == "weight").pieces[0]
        flip(type(place)(piece.file.path), piece.file.base + piece.offset)

    writer_of = publishing.writer_of
    monkeypatch.setattr(publishing, "writer_of", lambda kind: write_badly)
    assert refusal(FORMATS / path, tmp_path / "out", drop="optimizer").code == "output-not-verified"


@pytest.mark.parametrize("path", KINDS)
def test_a_full_disk_leaves_nothing(path, tmp_path):
    ckptscope.rewrite(FORMATS / path, drop="optimizer", dry_run=True)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(OutputError, match=os.strerror(errno.EFBIG).lower()):
            ckptscope.rewrite(FORMATS / path, tmp_path / "out", drop="optimizer")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_a_kill_in_the_middle_of_a_write_leaves_the_old_output(tmp_path):
    script = """
import glob, os, signal, sys, ckptscope
def progress(done, total):
    if glob.glob(os.path.join(os.path.dirname(sys.argv[2]), ".*", "new", "*.data-*")):
        os.kill(os.getpid(), signal.SIGKILL)
ckptscope.rewrite(*sys.argv[1:], drop="optimizer", force=True, progress=progress)
"""
    old = values(rewritten(FORMATS / "tf115_sharded", tmp_path / "out"))
    assert subprocess.run([sys.executable, "-c", script, ADAM, tmp_path / "out"]).returncode == -signal.SIGKILL
    assert values(tmp_path / "out") == old
    assert not (tmp_path / f"out{SHARD}").exists()


def test_memory_does_not_follow_the_size_of_a_tensor_or_a_constant(tmp_path):
    size = 48 << 20
    with BundleWriter(str(tmp_path / "big")) as writer:
        for key in (b"w", b"w/Adam"):
            writer.add(key, "uint8", (size,), (bytes(1 << 20) for _ in range(size >> 20)))
    meta = message_class("MetaGraphDef")()
    tensor = meta.graph_def.node.add(name="table", op="Const", device="/gpu:0").attr["value"].tensor
    tensor.dtype, tensor.tensor_content = 4, bytes(size)
    tensor.tensor_shape.dim.add(size=size)
    (tmp_path / "big.meta").write_bytes(meta.SerializeToString())
    tracemalloc.start()
    try:
        report = ckptscope.rewrite(tmp_path / "big", tmp_path / "out", drop="optimizer", device="GPU=")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        shutil.rmtree(tmp_path)
    assert peak < size / 2
    assert 2 * size < report.result.output_bytes < 2 * size + 1000


def test_what_no_step_touched_stays(tmp_path):
    model = shutil.copytree(CASES / "gpu_pinned/tf2_function_pins", tmp_path / "model")
    (model / "assets.extra" / "deep").mkdir(parents=True)
    (model / "assets.extra" / "deep" / "warmup").write_bytes(b"\0\1")
    unknown = b"\xfa\x7f\x06future"
    (model / "saved_model.pb").write_bytes((model / "saved_model.pb").read_bytes() + unknown)
    rewritten(model, tmp_path / "same", drop="optimizer")
    assert contents(tmp_path / "same") == contents(model)
    rewritten(model, tmp_path / "cpu", cpu=True)
    before, after = contents(model), contents(tmp_path / "cpu")
    assert after.pop("saved_model.pb").endswith(unknown)
    assert after == {name: data for name, data in before.items() if name not in ("saved_model.pb", "fingerprint.pb")}


def test_a_text_graph_stays_text_unless_that_would_lose_a_field(tmp_path):
    text = 'node { name: "x" op: "NoOp" device: "/gpu:0" }\n'
    (tmp_path / "graph.pbtxt").write_text(text)
    rewritten(tmp_path / "graph.pbtxt", tmp_path / "cpu.pbtxt", cpu=True)
    assert (tmp_path / "cpu.pbtxt").read_text().split() == ["node", "{", "name:", '"x"', "op:", '"NoOp"', "}"]
    (tmp_path / "graph.pbtxt").write_text(text + "future: 1\n")
    assert refusal(tmp_path / "graph.pbtxt", tmp_path / "out", cpu=True).code == "cannot-copy"


def test_a_dry_run_shows_the_same_plan_and_writes_nothing(tmp_path):
    planned = ckptscope.rewrite(ADAM, tmp_path / "deep" / "out", drop="optimizer", dry_run=True)
    assert (planned.result.outcome, list(tmp_path.iterdir())) == ("planned", [])
    written = ckptscope.rewrite(ADAM, tmp_path / "deep" / "out", drop="optimizer")
    assert planned.result.changes == written.result.changes
    assert pickle.loads(pickle.dumps(written)) == written
    with pytest.raises(UsageError, match="-o"):
        ckptscope.rewrite(ADAM, drop="optimizer")


def test_a_name_that_keras_would_not_load_gets_a_warning(tmp_path):
    assert codes(ckptscope.rewrite(FORMATS / KINDS[-1], tmp_path / "out", drop="optimizer")) == {"output-name"}


def test_the_command(tmp_path):
    done = run("rewrite", CASES / "gpu_pinned/cudnn_rnn", "--cpu", "-o", tmp_path / "out", "--json")
    assert (done.returncode, json.loads(done.stdout)["result"]["outcome"]) == (1, "refused")
    done = run("rewrite", ADAM, "--drop", " Optimizer", "--rename", "^=old/", "-o", tmp_path / "out")
    assert done.returncode == 0
    assert done.stdout.startswith("Wrote ")
    assert all(name.startswith("old/") and "Adam" not in name for name in values(tmp_path / "out"))
