"""Every command that writes, against whatever is at the output already."""

import shutil
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import ckptscope
from ckptscope.cli.main import ckptscope as group
from tests.rewrite_builders import contents, values
from tests.support import CASES, FORMATS, SAMPLES, SHARD, copy_checkpoint

PAIR = CASES / "restore_pairs/name_lstm_renamed"
BUNDLE, SAVED = SAMPLES / "translator/laptop", CASES / "gpu_pinned/nchw"
H5, ZIP = FORMATS / "tf222_k2_formats/model.h5", FORMATS / "tf222_k3_formats/model.keras"
SAVED_MEMBERS = {"out/saved_model.pb", "out/variables/variables.index", "out/variables/variables" + SHARD}
# The words before the output, the ending that its name needs, and the earlier artifact that it may replace.
COMMANDS = {
    "rewrite bundle": (["rewrite", BUNDLE, "-o"], "", "bundle"),
    "rewrite state": (["rewrite", BUNDLE, "--fix-state", "-o"], "", None),
    "rewrite saved": (["rewrite", SAVED, "-o"], "", "saved"),
    "rewrite h5": (["rewrite", H5, "--drop", "optimizer", "-o"], ".h5", None),
    "salvage bundle": (["salvage", SAMPLES / "damaged", "-o"], "", "bundle"),
    "salvage saved": (["salvage", SAVED, "-o"], "", "saved"),
    "salvage zip": (["salvage", ZIP, "-o"], ".keras", None),
    "convert keras": (["convert", H5, "-o"], ".keras", None),
    "export": (["export", BUNDLE, "--format", "npz", "-o"], ".npz", None),
    "report": (["report", BUNDLE, "--quick", "-o"], ".html", None),
    "history": (["history", BUNDLE, "--quick", "--csv"], ".csv", None),
    "graph": (["graph", SAVED, "--dot"], ".dot", None),
    "audit": (["audit", PAIR / "saved", "--against", PAIR / "model", "--write-map"], ".txt", None),
    "junit": (["scan", BUNDLE, "--workers", "1", "--junit"], ".xml", None),
    "scan": (["scan", BUNDLE, "--workers", "1", "--csv"], ".csv", None),
}
OWN_FILES = [
    "notes.txt", "out", "out.txt", "out.index", "out.meta", "out-1.index", "out.h5", "out.csv", "checkpoint",
    "out/notes.txt", "out/checkpoint", "out/config.json", "out/variables/mine.py", "out/assets/mine.txt",
    "out/ckpt-1.index", "out/keras_metadata.pb", "out/variables", "out.h5/notes.txt", "out.meta/notes.txt",
]  # fmt: skip


def lay_out(root, earlier, own_files):
    """Returns the members of the earlier artifact."""
    if earlier == "bundle":
        copy_checkpoint(SAMPLES / "growth/small/model.ckpt-100", root / "out")
    elif earlier == "saved":
        shutil.copytree(FORMATS / "tf222_module/saved", root / "out")
    elif earlier == "link":
        (root / "elsewhere").mkdir()
        (root / "elsewhere/variables.index").write_text("mine")
        (root / "out").mkdir()
        (root / "out/variables").symlink_to(root / "elsewhere")
    members = set(contents(root))
    for name in own_files:
        path = root / name
        is_members_name = earlier == "saved" and name == "out/keras_metadata.pb"
        if not (path.exists() or is_members_name or any(parent.is_file() for parent in path.parents)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"my {name}")
    return members


@pytest.mark.parametrize("command", COMMANDS)
@settings(max_examples=15)
@given(
    earlier=st.sampled_from([None, "bundle", "saved", "link"]),
    own_files=st.lists(st.sampled_from(OWN_FILES), max_size=6),
    spelling=st.sampled_from(["out{}", "out", "out/", ".", "new/../out{}", "new/"]),
    force=st.sampled_from([True, True, False]),
)
def test_no_unrelated_file_ever_changes(command, earlier, own_files, spelling, force):
    words, ending, replaces = COMMANDS[command]
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        members, output = lay_out(root, earlier, own_files), spelling.format(ending)
        before, names = contents(root), set(root.rglob("*"))
        done = CliRunner().invoke(group, [*map(str, words), f"{root}/{output}", *(["--force"] if force else [])])
        after = contents(root)
        assert done.exception is None or isinstance(done.exception, ckptscope.CkptscopeError | SystemExit)
        replaceable = {Path(output).name, *(members if earlier == replaces else ())} if force else set()
        assert {name for name in before if after.get(name) != before[name]} <= replaceable
        assert not list(root.rglob(".ckptscope*"))
        if done.exception:
            assert (after, set(root.rglob("*"))) == (before, names)


def test_an_earlier_saved_model_is_replaced_and_the_rest_of_its_folder_stays(tmp_path):
    lay_out(tmp_path, "saved", ["out/notes.txt", "out/variables/mine.py"])
    assert (tmp_path / "out/fingerprint.pb").exists()
    with pytest.raises(ckptscope.CkptscopeError, match="pass --force"):
        ckptscope.rewrite(SAVED, tmp_path / "out")
    ckptscope.rewrite(SAVED, tmp_path / "out", force=True)
    assert set(contents(tmp_path)) == {
        *SAVED_MEMBERS,
        "out/notes.txt",
        "out/variables/mine.py",
        "out/assets/labels.txt",
    }
    assert values(tmp_path / "out") == values(SAVED)
