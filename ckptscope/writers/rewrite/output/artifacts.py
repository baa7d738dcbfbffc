"""A draft in its input's format. A file that no step touched is copied byte for byte."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from ckptscope.model.location import CHECKPOINT_KINDS
from ckptscope.model.part import Part
from ckptscope.storage import paths
from ckptscope.storage.files import listing
from ckptscope.writers.rewrite.draft import KERAS_METADATA, Draft
from ckptscope.writers.rewrite.output.bundles import write_bundle
from ckptscope.writers.rewrite.output.copying import Meter, relative_name

_BUNDLE_PARTS = ("index", "data", "table")
_KERAS_WRITERS = {
    "keras_h5": "write_h5",
    "keras_zip": "write_zip",
    "keras_dir": "write_folder",
    "keras_sharded_weights": "write_shards",
}


def writes_bundle(draft: Draft) -> bool:
    """Whether the tensors are read and written one by one."""
    return not draft.is_keras_file and (draft.tensors_edited or draft.artifact.kind == "v1_checkpoint")


def write_artifact(draft: Draft, path: Path, meter: Meter) -> None:
    kind = draft.artifact.kind
    if draft.is_keras_file and (draft.changes or kind not in ("keras_h5", "keras_zip")):
        from ckptscope.writers.rewrite.output import keras_containers

        getattr(keras_containers, _KERAS_WRITERS[kind])(draft, path, meter)
    elif kind in CHECKPOINT_KINDS:
        _write_checkpoint(draft, path, meter)
    elif kind == "saved_model":
        _write_saved_model(draft, path, meter)
    else:
        meter.write(path, _contents(draft, draft.artifact.parts[0]))


def _copied_parts(draft: Draft) -> list[Part]:
    rewritten = _BUNDLE_PARTS if writes_bundle(draft) else ()
    return [part for part in draft.artifact.parts if part.purpose not in rewritten and part.file not in draft.omitted]


def _contents(draft: Draft, part: Part) -> Iterator[bytes]:
    if part.purpose == "graph" and draft.graph_edited and draft.graph_file:
        return draft.graph_file.encode()
    if part.purpose == "side" and part.file.name == KERAS_METADATA and draft.keras_metadata and draft.changes:
        return iter([draft.keras_metadata.SerializeToString(deterministic=True)])
    return part.file.chunks()


def _write_checkpoint(draft: Draft, prefix: Path, meter: Meter) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    if writes_bundle(draft):
        write_bundle(draft, str(prefix), meter)
    for part in _copied_parts(draft):
        if part.purpose != "stray":
            suffix = part.file.name.removeprefix(draft.artifact.location.name)
            meter.write(prefix.with_name(prefix.name + suffix), _contents(draft, part))


def _write_saved_model(draft: Draft, folder: Path, meter: Meter) -> None:
    artifact, home = draft.artifact, draft.artifact.location.folder
    folder.mkdir()
    for name in {"variables", "assets"} & (listing(home).keys() if not paths.is_url(home) else {"variables"}):
        (folder / name).mkdir()
    if writes_bundle(draft):
        write_bundle(draft, str(folder / "variables" / "variables"), meter)
    for part in _copied_parts(draft):
        name = relative_name(part.file, home)
        if part.purpose == "graph":
            # Whatever the file was called, TensorFlow looks for this name.
            name = "saved_model.pbtxt" if artifact.graphs[0].file.is_text else "saved_model.pb"
        meter.write(folder / name, _contents(draft, part))
