"""A SavedModel: its graphs, its variables, its assets and what Keras noted."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from google.protobuf.message import DecodeError

from ckptscope.errors import CkptscopeError, DamagedError, LimitError
from ckptscope.findings import codes
from ckptscope.formats import bundle, json_file, protos
from ckptscope.formats.limits import MAX_SIDE_FILE_BYTES
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding
from ckptscope.model.graph import Graph
from ckptscope.model.keras import KerasModel, SavedObject
from ckptscope.model.part import Part, PartPurpose
from ckptscope.model.saver import save_ops
from ckptscope.readers import members
from ckptscope.readers.bundle import add_bundle
from ckptscope.readers.graphs import add_graph_file
from ckptscope.readers.parts import (
    add_absent,
    add_damaged,
    asset_readers,
    files_by_name,
    outside_path,
    require_something,
)
from ckptscope.storage import paths
from ckptscope.storage.files import File, find_file

_KERAS_HOLDS = "the Keras classes and their configs"
_ASSET_HOLDS = "an asset, such as a vocabulary"
_COMPANIONS: dict[str, tuple[PartPurpose, str]] = {
    "fingerprint.pb": ("side", "hashes that identify this export"),
    "tfhub_module.pb": ("side", "marks it as a module of TensorFlow Hub"),
    "assets": ("asset", _ASSET_HOLDS),
    "assets.extra": ("asset", "an extra file for servers, which TensorFlow does not load"),
    "debug": ("side", "stack traces of the nodes"),
}


def read(artifact: Artifact) -> None:
    folder = artifact.location.folder
    graph_file, *rest = artifact.location.files
    add_graph_file(artifact, graph_file, "SavedModel")
    prefix = paths.join(folder, "variables", "variables")
    variables = [file for file in rest if _is_variables_file(file, prefix)]
    has_entries = False
    if variables or any(map(_has_variables, artifact.graphs)):
        has_entries = add_bundle(artifact, prefix, variables)
    for file in rest:
        if file.path == paths.join(folder, "keras_metadata.pb"):
            _add_keras_metadata(artifact, file)
        elif file not in variables:
            artifact.parts.append(Part(file, *_companion(folder, file)))
    if not has_entries:
        require_something(artifact)
    _add_absent_assets(artifact)
    if artifact.keras is None and artifact.graph:
        _add_keras_objects(artifact, _inline_keras_objects(artifact.graph))
    if artifact.keras:
        artifact.keras = replace(artifact.keras, assets=asset_readers(files_by_name(artifact)))


def _is_variables_file(file: File, prefix: str) -> bool:
    suffix = bundle.SHARD_SUFFIX.search(file.name)
    return file.path == paths.with_suffix(prefix, suffix[0] if suffix else ".index")


def _has_variables(graph: Graph) -> bool:
    """TensorFlow 2 always writes a checkpoint; TensorFlow 1 does where there is a saver."""
    return bool(
        graph.meta and graph.meta.saver_def.restore_op_name and (graph.meta.object_graph_def.nodes or save_ops(graph))
    )


def _lies_at(path: str, place: str) -> bool:
    """Whether `path` is `place`, or under it."""
    path, place = (paths.split_url(p)[1] if paths.is_url(p) else p for p in (path, place))
    return path == place or (path.startswith(place) and path[len(place)] in "/\\")


def _companion(folder: str, file: File) -> tuple[PartPurpose, str]:
    known = (description for name, description in _COMPANIONS.items() if _lies_at(file.path, paths.join(folder, name)))
    return next(known, ("stray", "nothing that TensorFlow loads"))


def asset_records(graph: Graph) -> list[protos.AssetFileDef]:
    """TensorFlow 1 keeps them in a collection, and 2 in a field."""
    assets = list(graph.meta.asset_file_def) if graph.meta else []
    collection = graph.collection("saved_model_assets")
    for packed in collection.any_list.value if collection else ():
        try:
            assets.append(protos.AssetFileDef.FromString(packed.value))
        except DecodeError:
            continue
    return assets


def asset_names(graph: Graph) -> list[str]:
    """The files under `assets/` that a graph asks for."""
    return list(dict.fromkeys(asset.filename for asset in asset_records(graph)))


def _add_absent_assets(artifact: Artifact) -> None:
    folder = artifact.location.folder
    for name in dict.fromkeys(name for graph in artifact.graphs for name in asset_names(graph)):
        if not paths.stays_inside(name):
            artifact.findings.append(outside_path(artifact.path, "an asset", name))
            continue
        path = paths.join(folder, "assets", name)
        if any(_lies_at(part.path, path) for part in artifact.parts):
            continue
        if not members.is_listable(folder) and (file := find_file(path)):
            artifact.parts.append(Part(file, "asset", _ASSET_HOLDS))
        else:
            add_absent(artifact, path, "asset", _ASSET_HOLDS, codes.MISSING_ASSET)


def _inline_keras_objects(graph: Graph) -> Iterator[tuple[str, str, str, int]]:
    """Before 2.5, Keras kept its metadata inside the graph file."""
    for number, node in enumerate(graph.meta.object_graph_def.nodes if graph.meta else ()):
        if node.user_object.metadata:
            path = "root" if number == 0 else f"node {number}"
            yield path, node.user_object.identifier, node.user_object.metadata, number


def _add_keras_metadata(artifact: Artifact, file: File) -> None:
    try:
        if file.size > MAX_SIDE_FILE_BYTES:
            raise LimitError(file.path, f"is past the limit of {MAX_SIDE_FILE_BYTES:,} bytes")
        try:
            nodes = protos.KerasSavedMetadata.FromString(file.read(0, file.size)).nodes
        except DecodeError as error:
            raise DamagedError(file.path, "is not well-formed Keras metadata") from error
    except (DamagedError, LimitError) as error:
        add_damaged(artifact, file, "side", _KERAS_HOLDS, error, severity="warning")
        return
    artifact.parts.append(Part(file, "side", _KERAS_HOLDS))
    _add_keras_objects(artifact, ((node.node_path, node.identifier, node.metadata, node.node_id) for node in nodes))


def _add_keras_objects(artifact: Artifact, stored: Iterator[tuple[str, str, str, int]]) -> None:
    objects = []
    for path, identifier, text, number in stored:
        try:
            metadata = json_file.parse_object(text, artifact.path, "Keras metadata")
            objects.append(SavedObject(path, identifier, metadata, number))
        except CkptscopeError as error:
            artifact.findings.append(Finding.from_error(error, "warning"))
    if objects:
        root = next((saved.metadata for saved in objects if saved.path == "root"), {})
        model_config, training = root.get("model_config"), root.get("training_config")
        config = model_config if isinstance(model_config, dict) else root if "class_name" in root else None
        artifact.keras = KerasModel(
            "saved_model",
            version=str(root["keras_version"]) if "keras_version" in root else None,
            backend=str(root["backend"]) if "backend" in root else None,
            config=config,
            training_config=training if isinstance(training, dict) else None,
            objects=tuple(objects),
        )
