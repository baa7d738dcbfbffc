import os
from pathlib import Path

import pytest

from ckptscope.errors import OutputError
from ckptscope.storage.output import Output
from ckptscope.writers.destination import model_output
from tests.rewrite_builders import contents

OLD = {
    "out.index": b"old",
    "out.data-00000-of-00002": b"old",
    "out.meta": b"old",
    "out.txt": b"mine",
    "out-1.index": b"mine",
}


@pytest.fixture
def folder(tmp_path):
    for name, data in OLD.items():
        (tmp_path / name).write_bytes(data)
    return tmp_path


def write_bundle(folder, inputs=()):
    with model_output(folder / "out", "bundle", inputs, force=True).staged() as prefix:
        for suffix in (".index", ".data-00000-of-00001"):
            Path(f"{prefix}{suffix}").write_bytes(b"new")


def test_nothing_appears_before_the_block_ends(tmp_path):
    output = tmp_path / "deep" / "model"
    with Output(output, [], form="folder").staged() as draft:
        (Path(draft) / "variables").mkdir(parents=True)
        assert not output.exists()
    assert os.listdir(output.parent) == ["model"]
    assert os.listdir(output) == ["variables"]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_an_exception_publishes_nothing(folder, error):
    with pytest.raises(error), Output(str(folder / "out.txt"), [], force=True).staged() as draft:
        Path(draft).write_text("half")
        raise error
    assert contents(folder) == OLD


def test_a_prefix_replaces_its_own_files_with_the_index_first_out_and_last_in(folder, monkeypatch):
    moved, replace = [], os.replace
    monkeypatch.setattr(os, "replace", lambda old, new: (moved.append(old.name), replace(old, new)))
    write_bundle(folder)
    assert moved[0] == moved[-1] == "out.index"
    assert contents(folder) == {
        "out.index": b"new",
        "out.data-00000-of-00001": b"new",
        "out.txt": b"mine",
        "out-1.index": b"mine",
    }


@pytest.mark.parametrize("failing", range(5))
def test_a_failure_while_publishing_puts_the_old_files_back(folder, failing, monkeypatch):
    calls, replace = iter(range(99)), os.replace

    def flaky(old, new):
        if next(calls) == failing:
            raise OSError(28, "No space left on device")
        replace(old, new)

    monkeypatch.setattr(os, "replace", flaky)
    with pytest.raises(OutputError, match="no space left"):
        write_bundle(folder)
    assert contents(folder) == OLD


def test_a_companion_file_is_put_back_too(folder, monkeypatch):
    def flaky(old, new):
        if new == folder / "list":
            raise OSError(28, "No space left on device")
        replace(old, new)

    replace = os.replace
    monkeypatch.setattr(os, "replace", flaky)
    with pytest.raises(OutputError), Output(folder / "list", [], True, earlier=[folder / "out.txt"]).staged() as draft:
        Path(draft).write_text("new")
        Path(draft).with_name("out.txt").write_text("new")
    assert contents(folder) == OLD


def test_inputs_are_safe_under_every_name(folder):
    (folder / "model").mkdir()
    (folder / "link").symlink_to(folder / "model")
    for output in ("model", "model/inner", "link", "link/inner", "model/../model", "."):
        with pytest.raises(OutputError, match="inputs are never changed"):
            Output(str(folder / output), [str(folder / "model")], force=True, form="folder")
    with pytest.raises(OutputError, match="inputs are never changed"):
        write_bundle(folder, [str(folder / "out.meta")])
    assert contents(folder) == OLD


@pytest.mark.parametrize("url", ["file://{}", "zip://model::{}"])
def test_a_file_behind_a_url_is_an_input_too(folder, url):
    with pytest.raises(OutputError, match="inputs are never changed"):
        Output(str(folder / "out.txt"), [url.format(folder / "out.txt")], force=True)


def test_a_companion_file_never_replaces_anything_unasked(folder):
    with pytest.raises(OutputError, match="in the way"), Output(str(folder / "list"), []).staged() as draft:
        Path(draft).with_name("out.txt").write_text("new")
    assert contents(folder) == OLD


@pytest.mark.parametrize("output, cause", [("memory://out", "local path"), ("out.txt/out", "cannot be written")])
def test_an_impossible_output_is_explained(folder, output, cause, monkeypatch):
    monkeypatch.chdir(folder)
    with pytest.raises(OutputError, match=cause), Output(output, []).staged():
        pass


def test_a_device_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OutputError, match="neither a file nor a folder"):
        Output(str(tmp_path / "pipe"), [], force=True)


@pytest.mark.parametrize("form", ["file", "prefix"])
def test_force_never_removes_a_folder(folder, form):
    with pytest.raises(OutputError, match="is a folder"), Output(folder, [], True, form=form).staged() as draft:
        Path(draft).write_text("new")
    assert contents(folder) == OLD


def test_a_folder_is_written_into(folder):
    with Output(folder, [], force=True, form="folder").staged() as draft:
        draft.mkdir(exist_ok=True)
        Path(draft, "saved_model.pb").write_bytes(b"new")
    assert contents(folder) == {**OLD, "saved_model.pb": b"new"}
