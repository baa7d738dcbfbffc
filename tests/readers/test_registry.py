"""A format is one reader and one entry in the table. This file is all that a toy format takes."""

import pickle
import struct

import pytest

import ckptscope
from ckptscope.cli.main import COMMANDS
from ckptscope.model.format import Format
from ckptscope.model.tensor import Piece
from ckptscope.readers import registry
from ckptscope.readers.ports.ranges import RangeSource


def is_toy(file, head):
    return head.startswith(b"TOY!")


def read_toy(artifact):
    """After the magic come vectors of four floats, each with a name of four letters."""
    file, source = artifact.location.files[0], RangeSource(artifact)
    source.add_file(file, "the vectors")
    for start in range(4, file.size, 20):
        source.add(file.read(start, 4).decode(), "float32", [4], [Piece(file, start + 4, 16)])
    source.finish()


TOY = Format("toy", "a toy", read_toy, is_toy, load_call="toy.load({path})", is_port=True)


@pytest.fixture
def toy(tmp_path):
    registry.register(TOY)
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.toy").write_bytes(b"TOY!bias" + struct.pack("<4f", 1, 2, 3, 4) + b"gain" + bytes(range(16)))
    yield tmp_path / "in" / "a.toy"
    del registry.FORMATS[TOY.kind]


ANSWERS = {
    "info": lambda toy, out: ckptscope.info(toy).result.summary.endswith("is a toy, with 8 parameters."),
    "ls": lambda toy, out: [row.name for row in ckptscope.ls(toy).result.tensors] == ["bias", "gain"],
    "show": lambda toy, out: "bias" in ckptscope.show(toy, "bias").to_text(),
    "sizes": lambda toy, out: [item.bytes for item in ckptscope.sizes(toy).result.items] == [16, 16, 12],
    "verify": lambda toy, out: ckptscope.verify(toy).exit_status() == 0,
    "diff": lambda toy, out: ckptscope.diff(toy, toy).exit_status() == 0,
    "history": lambda toy, out: len(ckptscope.history(toy).result.checkpoints) == 1,
    "scan": lambda toy, out: ckptscope.scan(toy.parent, verify=True, audit=True).result.artifacts[0].health == "intact",
    "report": lambda toy, out: ckptscope.report(toy, out / "page.html").exit_status() == 0,
    "export": lambda toy, out: (
        ckptscope.export(toy, out / "a.npz") and ckptscope.open(out / "a.npz").tensors["bias"].read().sum() == 10
    ),
    "why": lambda toy, out: ckptscope.why(toy).exit_status() == 0,
}
OUTPUTS = {"rewrite": "copy", "salvage": "copy", "convert": "copy.keras"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_answers_or_says_that_it_does_not_apply(toy, tmp_path, command):
    if command in ANSWERS:
        assert ANSWERS[command](toy, tmp_path)
        return
    arguments = [tmp_path / OUTPUTS[command]] if command in OUTPUTS else []
    with pytest.raises(ckptscope.UnsupportedError):
        getattr(ckptscope, command)(toy, *arguments, **({"drop": "optimizer"} if command == "rewrite" else {}))
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_cut_toy_is_damaged(toy):
    toy.write_bytes(toy.read_bytes()[:-1])
    assert [tensor.name for tensor in ckptscope.verify(toy).result.damaged] == ["gain"]


def test_every_format_can_travel_to_a_worker():
    assert pickle.loads(pickle.dumps(registry.FORMATS)) == registry.FORMATS
