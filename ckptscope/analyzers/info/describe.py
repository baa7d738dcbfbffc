"""The result of `info`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ckptscope.analyzers.compat.writer import Writer, bound_writer
from ckptscope.analyzers.info.loading import loading_calls
from ckptscope.analyzers.optimizer import optimizer_name
from ckptscope.formats import protos
from ckptscope.formats.dtypes import dtype_name, shape_of
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.location import Kind
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY
from ckptscope.model.port import SignatureTensor
from ckptscope.weights.step import step_of

_STATISTICS = ("moving_mean", "moving_variance", "statistic")


class FileInfo(NamedTuple):
    path: str
    bytes: int
    holds: str
    state: str  # present, absent or damaged


class LambdaLayer(NamedTuple):
    name: str
    computes: str  # as Python or, where that cannot be read, where its function came from


class Signature(NamedTuple):
    name: str
    tags: tuple[str, ...]
    inputs: tuple[SignatureTensor, ...]
    outputs: tuple[SignatureTensor, ...]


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
    state_parameters: int = 0  # the elements of moving statistics, which `graph` and Keras count as parameters too
    lambdas: tuple[LambdaLayer, ...] = ()


def _specs(stored: Mapping[str, protos.TensorInfo]) -> tuple[SignatureTensor, ...]:
    return tuple(
        SignatureTensor(
            name, dtype_name(port.dtype), None if port.tensor_shape.unknown_rank else shape_of(port.tensor_shape)
        )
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


def _writer(artifact: Artifact) -> Writer:
    if not artifact.format.is_port:
        return bound_writer(artifact)
    producer = artifact.port and artifact.port.producer
    return Writer(producer, evidence=("the file names its converter",)) if producer else Writer("an unknown program")


def _lambdas(artifact: Artifact) -> Iterator[LambdaLayer]:
    if not artifact.keras:
        return
    from ckptscope.keras.operators.bytecode.stored import describe_lambda
    from ckptscope.keras.reading import read_model

    model = read_model(artifact.keras, artifact.path)
    for layer in model.walk() if model else ():
        if layer.kind == "Lambda":
            yield LambdaLayer(layer.name, describe_lambda(layer))


def _signatures(artifact: Artifact) -> Iterator[Signature]:
    for graph in artifact.graphs:
        for name, signature in graph.signatures.items():
            yield Signature(name, graph.tags, _specs(signature.inputs), _specs(signature.outputs))
    if (port := artifact.port) and port.outputs:
        yield Signature("main", (), port.inputs, port.outputs)


def describe(artifact: Artifact) -> Analysis[Info]:
    tensors, graph, port = artifact.tensors.values(), artifact.graph, artifact.port
    step, writer = step_of(artifact), _writer(artifact)
    producer = port.producer if port else artifact.producer
    parameters = sum(tensor.elements for tensor in tensors if tensor.role == "weight")
    statistics = sum(tensor.elements for tensor in tensors if tensor.purpose in _STATISTICS)
    missing = tuple(part.path for part in artifact.parts if part.state == "absent")
    phrases = [f"{artifact.path} is {_description(artifact)}"]
    if writer.oldest or writer.newest or writer.keras or producer:
        phrases.append(f"written by {writer.phrase}")
    if step:
        phrases.append(f"at step {step.value:,}")
    if parameters:
        # `graph` and Keras's summary count both.
        counted = f" ({parameters + statistics:,} with the moving statistics)" if statistics else ""
        phrases.append(f"with {wording.counted(parameters, 'parameter')}{counted}")
    info = Info(
        ", ".join(phrases) + ".",
        artifact.kind,
        producer,
        writer,
        step.value if step else None,
        step.source if step else None,
        len(tensors),
        parameters,
        optimizer_name(artifact),
        sum(tensor.nbytes for tensor in tensors if tensor.role == "optimizer"),
        nodes=sum(1 for _ in graph.iter_nodes()) if graph else len(port.ops) if port and port.ops else None,
        functions=len(graph.functions) if graph else None,
        tags=tuple(each.tags for each in artifact.graphs if each.tags),
        signatures=tuple(_signatures(artifact)),
        files=tuple(FileInfo(part.path, part.size, part.holds, part.state) for part in artifact.parts),
        missing=missing,
        completeness=_completeness(artifact, missing),
        load_path=artifact.location.folder if artifact.format.is_saved_model else artifact.path,
        load_calls=tuple(loading_calls(artifact)),
        state_parameters=statistics,
        lambdas=tuple(_lambdas(artifact)),
    )
    unchecked = [f"the values; {wording.command('verify', artifact.path)} reads them"] if tensors else []
    return Analysis(info, unchecked=tuple(unchecked))
