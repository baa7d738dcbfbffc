"""A TFLite model. Its tensors are the constants of all its subgraphs."""

from __future__ import annotations

from collections.abc import Iterator

from ckptscope.errors import DamagedError, UnsupportedError
from ckptscope.formats import tflite
from ckptscope.model.artifact import Artifact
from ckptscope.model.port import PortModel, SignatureTensor
from ckptscope.model.tensor import Piece, Quantization, Tensor
from ckptscope.readers.ports.ranges import RangeSource, is_shape, stored_length
from ckptscope.readers.ports.uses import PortNode, in_order_of_use
from ckptscope.storage.files import File


def read(artifact: Artifact) -> None:
    file, source = artifact.location.files[0], RangeSource(artifact)
    description, subgraphs = tflite.read_model(file)
    source.add_file(file, "the graph and its weights", "graph")
    constants, nodes = [], []
    for graph, subgraph in enumerate(subgraphs):
        for number, stored in enumerate(subgraph.tensors):
            if stored.extent[1] and not is_shape(stored.shape):
                source.note_damage(file, DamagedError(file.path, f"the shape of {stored.name} is malformed"))
            elif stored.extent[1]:
                constants.append(((graph, number), _add(file, stored, f"tensor_{graph}_{number}", source)))
        for op, inputs, outputs in subgraph.operators:
            nodes.append(PortNode(op, [(graph, number) for number in inputs], [(graph, number) for number in outputs]))
    source.tensors = in_order_of_use(constants, nodes)
    source.finish()
    main = subgraphs[0]
    ends = (tuple(_spec(main.tensors[number]) for number in numbers) for numbers in (main.inputs, main.outputs))
    artifact.port = PortModel(description.rstrip(".") or None, tuple(node.op for node in nodes), *ends)


def _spec(tensor: tflite.TfliteTensor) -> SignatureTensor:
    return SignatureTensor(tensor.name, tensor.dtype, tuple(None if size < 0 else size for size in tensor.signature))


def _add(file: File, stored: tflite.TfliteTensor, default_name: str, source: RangeSource) -> Tensor:
    offset, length = stored.extent
    decode = _sparse if stored.is_sparse else _strings if stored.dtype == "string" else None
    if decode is None:
        length = min(length, stored_length(stored.dtype, stored.shape) or length)  # the interpreter allows padding
    tensor = source.add(stored.name or default_name, stored.dtype, stored.shape, [Piece(file, offset, length)], decode)
    count = len(stored.scales)
    # Older converters give a depthwise convolution's bias the axis of its kernel.
    axis = 0 if len(stored.shape) == 1 else stored.axis
    if count > 1 and not (0 <= axis < len(stored.shape) and stored.shape[axis] == count):
        source.note_damage(file, DamagedError(file.path, f"the {count:,} scales of {tensor.name} do not fit its shape"))
    elif count:
        zero_points = (
            stored.zero_points if len(stored.zero_points) == count else (stored.zero_points or (0,))[:1] * count
        )
        tensor.quantization = Quantization(stored.scales, zero_points, axis if count > 1 else None)
    return tensor


def _sparse(stored: File) -> Iterator[bytes]:
    raise UnsupportedError(stored.path, "the values of a sparse tensor cannot be read")


def _strings(stored: File) -> Iterator[bytes]:
    data = stored.read(0, stored.size)
    for offset, length in tflite.read_strings(stored):
        if length < 0 or offset + length > len(data):
            raise DamagedError(stored.path, "a string lies outside its tensor", stored.base)
        yield data[offset : offset + length]
