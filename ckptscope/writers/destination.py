"""Where a model goes: under a name that tells its format, in place of nothing but an earlier one of its kind."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from ckptscope.errors import OutputError
from ckptscope.formats import bundle, state_file
from ckptscope.model.artifact import Artifact
from ckptscope.model.endings import TEXT_GRAPH, split_ending, truthful_name
from ckptscope.model.finding import Finding
from ckptscope.model.location import FOLDER_KINDS, Location
from ckptscope.readers import members, registry
from ckptscope.storage import paths
from ckptscope.storage.files import File, find_file
from ckptscope.storage.output import Form, Output, local_output, names_folder

_NOUNS = {
    "bundle": "a checkpoint",
    "saved_model": "a SavedModel folder",
    "keras_h5": "an HDF5 file",
    "keras_zip": "a Keras zip",
    "keras_dir": "a Keras folder",
    "keras_sharded_weights": "a list of weight shards",
    "graph_def": "a binary graph",
    "meta_graph": "a binary meta graph",
    TEXT_GRAPH: "a graph in text",
}
_KERAS_ENDINGS = {"keras_h5": (".h5", ".hdf5"), "keras_zip": (".keras",), "keras_sharded_weights": (".weights.json",)}


def input_paths(*artifacts: Artifact | None) -> list[str]:
    """What no output may touch."""
    return [path for one in artifacts if one for path in (one.path, *(file.path for file in one.location.files))]


def written_kind(artifact: Artifact) -> str:
    """The kind of a copy, with a graph in text told from a binary one."""
    if artifact.kind in ("graph_def", "meta_graph") and artifact.graphs and artifact.graphs[0].file.is_text:
        return TEXT_GRAPH
    return "bundle" if artifact.kind == "v1_checkpoint" else artifact.kind


def model_output(
    path: str | os.PathLike[str], kind: str, inputs: Iterable[str], force: bool, *, name: str = "model"
) -> Output:
    """The output for a model of this kind. A checkpoint or a file that is sent to a folder gets `name` there."""
    given, inputs = local_output(path), list(inputs)
    if given == paths.STANDARD_STREAM and kind in _NOUNS:
        raise OutputError(given, f"standard output cannot take {_NOUNS[kind]}; name a path")
    form: Form = "folder" if kind in FOLDER_KINDS else "prefix" if kind == "bundle" else "file"
    if form != "folder" and names_folder(given):
        Output(given, inputs, force=True, form="folder")
        given = os.path.join(given, truthful_name(name, kind))
    elif form == "prefix":
        given = members.MEMBER_SUFFIX.sub("", given)
    bare = given.rstrip("/" + os.sep)
    if (truthful := truthful_name(bare, kind)) != bare:
        cause = f"the output is {_NOUNS.get(kind, f'a .{kind} file')}, and {split_ending(bare)[1]} names another format"
        raise OutputError(given, f"{cause}; name it {paths.basename(truthful)}, or change the format with convert")
    files = [file.path for file in earlier_files(given, kind)]
    assets = [path for path in files if form == "folder" and not _is_loaded(Path(path).relative_to(given))]
    return Output(given, inputs, force, form=form, earlier=set(files) - set(assets), earlier_assets=assets)


def earlier_files(path: str, kind: str) -> list[File]:
    """The members of an artifact of this kind that is at `path` now."""
    if kind == "bundle":
        found = members.checkpoint_at(path)
        return list(found.files) if found and _is_checkpoint(found) else []
    if kind in FOLDER_KINDS:
        found = members.saved_model_at(path) or members.keras_dir_at(path)
        if found and found.kind != kind:
            raise OutputError(path, f"is {_NOUNS[found.kind]}, which the output is not; choose a new name")
        own = (*members.SAVED_MODEL_FILES, *members.SAVED_MODEL_FOLDERS, *members.KERAS_FILES)
        return [file for file in found.files if Path(file.path).relative_to(path).parts[0] in own] if found else []
    if kind == "keras_sharded_weights" and (shard_list := find_file(path)):
        found = members.led_by(shard_list, members.format_of(shard_list))
        stem = split_ending(shard_list.name)[0]
        return [file for file in found.files if file.name.startswith(stem + "_")] if found else []
    return []


def _is_checkpoint(location: Location) -> bool:
    """A lone `notes.index` need not be one."""
    has_shard = any(bundle.SHARD_SUFFIX.search(file.name) for file in location.files)
    return has_shard or members.format_of(location.files[0]) in (registry.BUNDLE, registry.V1_CHECKPOINT)


def _is_loaded(inner: Path) -> bool:
    """Of a folder's files, those that TensorFlow or Keras would mistake for the new model's."""
    if inner.parent.name == "variables":
        return members.MEMBER_SUFFIX.sub("", inner.name) == "variables"
    return len(inner.parts) == 1


def write_state_file(given: str | os.PathLike[str], output: Output, draft: Path) -> None:
    """Beside a checkpoint that gets a folder of its own, so that `latest_checkpoint` finds it."""
    folder = paths.parent(output.path)
    is_own_folder = names_folder(paths.from_user(given)) or not os.path.isdir(folder)
    if is_own_folder and not os.path.lexists(os.path.join(folder, state_file.NAME)):
        state = state_file.State(draft.name, (draft.name,))
        draft.with_name(state_file.NAME).write_bytes(state_file.encode_state(state))


def unloadable_name(output: str, kind: str, like: str = "") -> list[Finding]:
    """`like` is the input's name, which tells whether Keras takes an HDF5 file for weights alone."""
    endings = (".weights.h5",) if kind == "keras_h5" and like.endswith(".weights.h5") else _KERAS_ENDINGS.get(kind)
    if not endings or output.endswith(endings):
        return []
    message = f"Keras tells this format by its name, and will not load {output}, which does not end in {endings[0]}."
    return [Finding("output-name", "warning", message, (output,), f"Rename it to end in {endings[0]}.")]
