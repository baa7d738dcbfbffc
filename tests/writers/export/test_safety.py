import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

import ckptscope
from ckptscope.formats.bundle_writer import BundleWriter
from ckptscope.writers.export import npz, safetensors
from tests.support import CASES, FORMATS, SHARD, codes, copy_checkpoint, run, run_fix

LARGE = CASES / "growth/large/model.ckpt-120"


def test_filters_combine(tmp_path):
    output = tmp_path / "out.npz"
    report = ckptscope.export(LARGE, output, role="weight", include=["decoder/*", " EMBED"], exclude="attention")
    assert set(np.load(output)) == {row.key for row in report.result.tensors} >= {"embeddings", "decoder/dense/kernel"}
    assert not [key for key in np.load(output) if "Adam" in key or "attention" in key or "encoder" in key]


def test_readable_names_are_those_of_ls(tmp_path):
    source = FORMATS / "tf222_k3_manager"
    assert run("export", source, "--role", "weight", "--readable-names", "-o", tmp_path / "w.NPZ").returncode == 0
    assert set(np.load(tmp_path / "w.NPZ")) == {row.label for row in ckptscope.ls(source, role="weight").result.tensors}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("out.npz", {"include": "embedings"}, "nearest are embeddings"),
        ("out.npz", {"exclude": "nothing"}, "no tensor matches"),
        ("out.npz", {"role": "state"}, "leave none"),
        ("out.npz", {"cast": "bfloat16"}, "has no bfloat16"),
        ("out.npz", {"cast": "int8"}, "cannot cast"),
        ("out.pkl", {}, "--format"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, name, options, message):
    with pytest.raises(ckptscope.UsageError, match=message):
        ckptscope.export(LARGE, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_inputs_and_other_files_are_not_replaced(tmp_path):
    prefix = copy_checkpoint(LARGE, tmp_path / "m")
    with pytest.raises(ckptscope.OutputError, match="never changed"):
        ckptscope.export(prefix, f"{prefix}.index", format="npz", force=True)
    with pytest.raises(ckptscope.UsageError, match="is a folder"):
        ckptscope.export(LARGE, tmp_path, format="npz", force=True)
    (tmp_path / "old.npz").write_text("mine")
    with pytest.raises(ckptscope.OutputError, match="already exists"):
        ckptscope.export(prefix, tmp_path / "old.npz")
    assert ckptscope.export(prefix, tmp_path / "old.npz", force=True).result.bytes > 500_000


def flip(data):
    return data[:9000] + bytes([data[9000] ^ 1]) + data[9001:]


@pytest.mark.parametrize("change", [flip, lambda data: data[:9000]])
def test_damaged_input_is_refused_with_a_pointer_to_salvage(tmp_path, change):
    prefix = copy_checkpoint(LARGE, tmp_path / "in/m")
    shard = prefix.with_name("m" + SHARD)
    shard.write_bytes(change(shard.read_bytes()))
    report = ckptscope.export(prefix, tmp_path / "out.npz")
    assert (report.exit_status(), report.result.output) == (1, None)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
    run_fix(next(finding for finding in report.findings if finding.code == "damaged-input"))
    assert ckptscope.export(f"{prefix}-salvaged", tmp_path / "out.npz").result.tensors


def test_a_flipped_weight_in_a_keras_zip_is_refused(tmp_path):
    path = shutil.copy(FORMATS / "tf222_k3_formats/model.keras", tmp_path)
    piece = max(ckptscope.open(path).tensors.values(), key=lambda tensor: tensor.nbytes).pieces[0]
    with open(path, "r+b") as stream:
        stream.seek(piece.file.base + piece.offset)
        stream.write(b"oops")
    assert codes(ckptscope.export(path, tmp_path / "out.npz")) == {"damaged-input"}


def test_a_cast_that_overflows_is_refused_and_its_fix_works(tmp_path):
    with BundleWriter(str(tmp_path / "m")) as writer:
        writer.add(b"-w x", "float32", (1,), [np.float32(1e6).tobytes()])
    (finding,) = ckptscope.export(tmp_path / "m", tmp_path / "out.npz", cast="float16", include="-w x").findings
    assert finding.code == "cast-overflow"
    assert not (tmp_path / "out.npz").exists()
    assert run_fix(finding).returncode == 0
    assert np.load(tmp_path / "out.npz")["-w x"] == 1e6


def test_constants_that_would_fill_the_disk_are_refused_at_once(tmp_path):
    tensor = "tensor { dtype: DT_FLOAT tensor_shape { dim { size: 900000000 } } float_val: 1 }"
    nodes = [f'node {{ name: "c{n}" op: "Const" attr {{ key: "value" value {{ {tensor} }} }} }}' for n in range(9)]
    (tmp_path / "graph.pbtxt").write_text("\n".join(nodes))
    with pytest.raises(ckptscope.LimitError, match="more than it stores"):
        ckptscope.export(tmp_path / "graph.pbtxt", tmp_path / "out.npz")


def test_nothing_that_fits_is_a_refusal(tmp_path):
    report = ckptscope.export(FORMATS / "tf23_v2_manager", tmp_path / "o.safetensors", include="OBJECT_GRAPH")
    assert codes(report) == {"nothing-to-export"}


@pytest.mark.parametrize("container", [npz, safetensors])
def test_an_output_that_does_not_read_back_is_not_published(tmp_path, monkeypatch, container):
    def write_badly(path, *arguments, write=container.write):
        write(path, *arguments)
        with open(path, "r+b") as stream:
            stream.seek(300_000)
            stream.write(b"oops")

    monkeypatch.setattr(container, "write", write_badly)
    with pytest.raises(ckptscope.OutputError, match="did not read back"):
        ckptscope.export(LARGE, tmp_path / "out", format=container.__name__.rpartition(".")[2])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["out.npz", "out.safetensors"])
def test_a_full_disk_keeps_the_old_file(tmp_path, name):
    import resource

    (tmp_path / name).write_text("old")
    done = run(
        *("export", LARGE, "-o", tmp_path / name, "--force"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert (done.returncode, "cannot be written" in done.stderr) == (2, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}


def test_a_kill_in_mid_write_leaves_nothing_under_the_final_name(tmp_path):
    script = (
        "import os, sys, ckptscope\n"
        "ckptscope.export(*sys.argv[1:], progress=lambda done, total: done > 200_000 and os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", script, LARGE, tmp_path / "out.npz"]).returncode == -signal.SIGKILL
    assert not (tmp_path / "out.npz").exists()
    assert [path.stat().st_size > 0 for path in tmp_path.rglob("out.npz")] == [True]
