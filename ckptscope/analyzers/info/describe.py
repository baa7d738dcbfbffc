"""The result of `info`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ckptscope.analyzers.compat.writer import Writer, bound_writer
from ckptscope.analyzers.info.loading import loading_calls
from ckptscope.analyzers.optimizer import optimizer_name
from ckptscope.analyzers.step import step_of
from ckptscope.formats import protos
from ckptscope.formats.dtypes import Shape, dtype_name, shape_of
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.location import Kind
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY


class FileInfo(NamedTuple):
    path: str
    bytes: int
    holds: str
    state: str  # present, absent or damaged


class Port(NamedTuple):
    name: str
    dtype: str
    shape: Shape | None


class Signature(NamedTuple):
    name: str
    tags: tuple[str, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


@dataclass(frozen=True)
class Info:
    MAIN_TABLE: ClassVar[str] = "files"

    summary: str
    kind: Kind
    producer: str | None
    writer: Writer  # a range of releases where no version is stored
    step: int | None
    step_source: str | None
    tensors: int
    parameters: int  # the elements of the weights
    optimizer: str | None
    optimizer_bytes: int
    nodes: int | None
    functions: int | None
    tags: tuple[tuple[str, ...], ...]  # of each meta graph
    signatures: tuple[Signature, ...]
    files: tuple[FileInfo, ...]
    missing: tuple[str, ...]
    completeness: str
    load_path: str
    load_calls: tuple[str, ...]


def _ports(stored: Mapping[str, protos.TensorInfo]) -> tuple[Port, ...]:
    return tuple(
        Port(name, dtype_name(port.dtype), None if port.tensor_shape.unknown_rank else shape_of(port.tensor_shape))
        for name, port in sorted(stored.items())
    )


def _description(artifact: Artifact) -> str:
    held = artifact.format
    if _is_bundle(artifact) and artifact.tensors:
        return "an object-based checkpoint" if OBJECT_GRAPH_KEY in artifact.tensors else "a name-based checkpoint"
    if held.keras == "hdf5" and artifact.keras and not artifact.keras.config:
        return "a Keras weights file in HDF5"
    if held.keras == "json" and len(artifact.parts) == 1:
        return "a Keras model's config, without weights"
    return held.description


def _is_bundle(artifact: Artifact) -> bool:
    return artifact.format.is_checkpoint and artifact.format.store == "bundle"


def _completeness(artifact: Artifact, missing: tuple[str, ...]) -> str:
    if missing:
        return f"{wording.counted(len(missing), 'file')} missing: {wording.listed(missing)}."
    if not artifact.is_whole:
        return "Every file is there, but not every one is intact."
    if not _is_bundle(artifact):
        return "Nothing is missing."
    return (
        f"Nothing is missing. There is no file named {artifact.location.name}, and there should be none: "
        "it is the prefix that these files share, and the path to give to TensorFlow."
    )


def describe(artifact: Artifact) -> Analysis[Info]:
    tensors, graph = artifact.tensors.values(), artifact.graph
    step, writer = step_of(artifact), bound_writer(artifact)
    parameters = sum(tensor.elements for tensor in tensors if tensor.role == "weight")
    missing = tuple(part.path for part in artifact.parts if part.state == "absent")
    details = [
        *(
            [f"written by {writer.phrase}"]
            if writer.oldest or writer.newest or writer.keras or artifact.producer
            else []
        ),
        *([f"at step {step.value:,}"] if step else []),
        *([f"with {wording.counted(parameters, 'parameter')}"] if parameters else []),
    ]
    info = Info(
        ", ".join([f"{artifact.path} is {_description(artifact)}", *details]) + ".",
        artifact.kind,
        artifact.producer,
        writer,
        step.value if step else None,
        step.source if step else None,
        len(tensors),
        parameters,
        optimizer_name(artifact),
        sum(tensor.nbytes for tensor in tensors if tensor.role == "optimizer"),
        nodes=sum(1 for _ in graph.iter_nodes()) if graph else None,
        functions=len(graph.functions) if graph else None,
        tags=tuple(each.tags for each in artifact.graphs if each.tags),
        signatures=tuple(
            Signature(name, each.tags, _ports(signature.inputs), _ports(signature.outputs))
            for each in artifact.graphs
            for name, signature in each.signatures.items()
        ),
        files=tuple(FileInfo(part.path, part.size, part.holds, part.state) for part in artifact.parts),
        missing=missing,
        completeness=_completeness(artifact, missing),
        load_path=artifact.location.folder if artifact.format.is_saved_model else artifact.path,
        load_calls=tuple(loading_calls(artifact)),
    )
    unchecked = [f"the values; {wording.command('verify', artifact.path)} reads them"] if tensors else []
    return Analysis(info, unchecked=tuple(unchecked))
