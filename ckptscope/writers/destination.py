"""Where a model goes: under a name that tells its format, in place of nothing but an earlier one of its kind."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ckptscope.errors import CkptscopeError, OutputError
from ckptscope.findings import codes
from ckptscope.formats import bundle, state_file
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding
from ckptscope.model.location import Location
from ckptscope.model.output_names import TEXT_GRAPH, split_ending, truthful_name
from ckptscope.readers import members, registry
from ckptscope.storage import paths
from ckptscope.storage.files import File, find_file
from ckptscope.storage.output import Form, Output, local_output, names_folder

_KERAS_ENDINGS = {"keras_h5": (".h5", ".hdf5"), "keras_zip": (".keras",), "keras_sharded_weights": (".weights.json",)}


def input_paths(*artifacts: Artifact | None) -> list[str]:
    """What no output may touch."""
    return [path for one in artifacts if one for path in (one.path, *(file.path for file in one.location.files))]


class _CheckpointOutput(Output):
    """One that gets a folder of its own gets a state file too, so that `latest_checkpoint` finds it."""

    has_own_folder = False

    @contextmanager
    def staged(self) -> Iterator[Path]:
        with super().staged() as draft:
            yield draft
            if self.has_own_folder and not os.path.lexists(Path(self.path).with_name(state_file.NAME)):
                state = state_file.State(draft.name, (draft.name,))
                draft.with_name(state_file.NAME).write_bytes(state_file.encode_state(state))


def copy_output(path: str, artifact: Artifact, kind: str, inputs: Iterable[str], force: bool) -> Output:
    """The output for a copy of `artifact`."""
    is_text = artifact.format.is_graph_only and any(graph.file.is_text for graph in artifact.graphs)
    return model_output(path, TEXT_GRAPH if is_text else kind, inputs, force, name=artifact.location.name)


def model_output(
    path: str | os.PathLike[str], kind: str, inputs: Iterable[str], force: bool, *, name: str = "model"
) -> Output:
    """The output for a model of this kind. A checkpoint or a file that is sent to a folder gets `name` there."""
    given, inputs, known = local_output(path), list(inputs), registry.FORMATS.get(kind)
    form: Form
    form, what = (known.path_is, known.description) if known else ("file", f"a {kind}")
    if given == paths.STANDARD_STREAM:
        raise OutputError(given, f"standard output cannot take {what}; name a path")
    if is_sent_to_folder := form != "folder" and names_folder(given):
        Output(given, inputs, force=True, form="folder")
        given = os.path.join(given, truthful_name(name, kind))
    elif form == "prefix":
        given = members.MEMBER_SUFFIX.sub("", given)
    require_truthful_name(given, kind, what)
    files = [file.path for file in earlier_files(given, kind)]
    if form == "prefix":
        output = _CheckpointOutput(given, inputs, force, form=form, earlier=files)
        output.has_own_folder = is_sent_to_folder or not os.path.isdir(paths.parent(given))
        return output
    assets = [path for path in files if form == "folder" and not _is_loaded(Path(path).relative_to(given))]
    return Output(given, inputs, force, form=form, earlier=set(files) - set(assets), earlier_assets=assets)


def require_truthful_name(path: str, kind: str, what: str) -> None:
    name = paths.basename(path)
    if (truthful := truthful_name(name, kind)) != name:
        cause = f"the output is {what}, and {split_ending(name)[1]} stands for another format; name it {truthful}"
        raise OutputError(path, f"{cause}. To change the format, use convert or export")


def earlier_files(path: str, kind: str) -> list[File]:
    """The members of an artifact of this kind that is at `path` now."""
    if kind == "bundle":
        found = members.checkpoint_at(path)
        return list(found.files) if found and _is_checkpoint(found) else []
    if kind in ("saved_model", "keras_dir"):
        found = members.saved_model_at(path) or members.keras_dir_at(path)
        if found and found.kind != kind:
            raise OutputError(path, f"is {found.format.description}, which the output is not; choose a new name")
        own = (*members.SAVED_MODEL_FILES, *members.SAVED_MODEL_FOLDERS, *members.KERAS_FILES)
        return [file for file in found.files if Path(file.path).relative_to(path).parts[0] in own] if found else []
    if (leading := find_file(path)) and (found := members.led_by(leading, members.format_of(leading))):
        # The shards of a list and the weights of a config are named after it.
        named_after = re.compile(re.escape(split_ending(leading.name)[0]) + r"(_\d+)?(\.weights)?\.h5")
        return [file for file in found.files if found.kind == kind and named_after.fullmatch(file.name)]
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


def other_latest(output: str, kind: str) -> list[Finding]:
    """A state file that was there before stays as it is."""
    if kind != "bundle" or not (file := find_file(paths.join(paths.parent(output), state_file.NAME))):
        return []
    with suppress(CkptscopeError):
        if paths.basename(latest := state_file.read_state(file).latest) != paths.basename(output):
            return [codes.STATE_NAMES_OTHER([file.path], latest=latest, output=output)]
    return []


def unloadable_name(output: str, kind: str, like: str = "") -> list[Finding]:
    """`like` is the input's name, which tells whether Keras takes an HDF5 file for weights alone."""
    endings = (".weights.h5",) if kind == "keras_h5" and like.endswith(".weights.h5") else _KERAS_ENDINGS.get(kind)
    if kind == "keras_dir" and output.rstrip("/").endswith(".keras"):
        message = f"{output} is a folder, and Keras opens whatever ends in .keras as a zip file."
        return [codes.OUTPUT_NAME.saying(message, [output], "Rename it to end otherwise.", severity="warning")]
    if not endings or output.endswith(endings):
        return []
    message = f"Keras tells this format by its name, and will not load {output}, which does not end in {endings[0]}."
    return [codes.OUTPUT_NAME.saying(message, [output], f"Rename it to end in {endings[0]}.", severity="warning")]
