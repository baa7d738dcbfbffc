"""An ONNX model, and the files of external data in its folder."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from google.protobuf.message import DecodeError

from ckptscope.errors import DamagedError, UnsupportedError
from ckptscope.findings import codes
from ckptscope.formats import onnx, protos
from ckptscope.formats.dtypes import item_size
from ckptscope.formats.wire import field_header
from ckptscope.model.artifact import Artifact
from ckptscope.model.port import PortModel, SignatureTensor
from ckptscope.model.tensor import Piece, Quantization, Tensor
from ckptscope.readers.ports.ranges import Decode, RangeSource, is_shape, named_beside, stored_length, unpacked
from ckptscope.readers.ports.uses import PortNode, in_order_of_use
from ckptscope.storage.files import File

_MOST_SCALES = 1 << 20
_VARINT_BYTES_AT_ONCE = 256 << 10
_CONTINUING_BYTES = bytes(range(0x80, 0x100))


def companions(file: File) -> list[File]:
    return named_beside(file, (t.external.get("location", "") for t in onnx.read_model(file).tensors if t.external))


def read(artifact: Artifact) -> None:
    file, source = artifact.location.files[0], RangeSource(artifact)
    model = onnx.read_model(file)
    if model.damage and not model.tensors:
        raise model.damage
    source.add_file(file, "the graph" if artifact.location.files[1:] else "the graph and its weights", "graph")
    if model.damage:
        source.note_damage(file, model.damage)
    constants = []
    for stored in model.tensors:
        try:
            constants.append((stored.name, _add(file, stored, source)))
        except DamagedError as error:
            source.note_damage(file, error)
    source.tensors = in_order_of_use(constants, [PortNode(*node) for node in model.nodes])
    source.finish()
    artifact.load_tensors = partial(_with_quantization, source.tensors, model.nodes)
    if model.sparse_tensors:
        artifact.findings.append(codes.SPARSE_TENSORS([file.path], number=model.sparse_tensors))
    # Before IR version 4, the initializers are listed among the inputs.
    inputs = tuple(SignatureTensor(*spec) for spec in model.inputs if spec[0] not in source.tensors)
    outputs = tuple(SignatureTensor(*spec) for spec in model.outputs)
    artifact.port = PortModel(model.producer or None, tuple(node.op for node in model.nodes), inputs, outputs)


def _add(file: File, stored: onnx.OnnxTensor, source: RangeSource) -> Tensor:
    name, dtype, shape, listed_in, extents, external = stored
    if not is_shape(shape):
        raise DamagedError(file.path, f"the shape of {name} is malformed")
    decode: Decode | None = None
    pieces = [Piece(file, *extent) for extent in extents]
    if external is not None:
        bounds = external.get("offset") or "0", external.get("length") or str(stored_length(dtype, shape))
        if not all(bound.isdecimal() and len(bound) < 20 for bound in bounds):
            raise DamagedError(file.path, f"the place of the external data of {name} is malformed")
        data = source.companion(external.get("location", ""), "the values of tensors")
        pieces = [Piece(data, int(bounds[0]), int(bounds[1]))]
    elif dtype == "string":
        decode = partial(_strings, file, extents)
    elif listed_in in ("int32_data", "int64_data", "uint64_data"):
        decode = partial(_integers, stored)
    return source.add(name, dtype, shape, pieces, decode)


def _strings(file: File, extents: list[tuple[int, int]], _: File) -> Iterator[bytes]:
    return (file.read(*extent) for extent in extents)


def _varints(stored: File, width: int) -> Iterator[bytes]:
    """TensorFlow's `int64_val` is such a list too, so the protobuf library can do the decoding."""
    import numpy as np

    pending, number = b"", protos.TensorProto.DESCRIPTOR.fields_by_name["int64_val"].number
    for chunk in stored.chunks(step=_VARINT_BYTES_AT_ONCE):
        whole = (pending + chunk).rstrip(_CONTINUING_BYTES)
        pending = (pending + chunk)[len(whole) :][:11]
        try:
            values = protos.TensorProto.FromString(field_header(number, len(whole)) + whole).int64_val
        except DecodeError as error:
            raise DamagedError(stored.path, "a list of integers is malformed", stored.base) from error
        yield np.array(values, "<i8").astype(f"<u{width}").tobytes()


def _integers(tensor: onnx.OnnxTensor, stored: File) -> Iterator[bytes]:
    """Narrow floats are listed so too, by their bits."""
    return unpacked(_varints(stored, min(item_size(tensor.dtype), 8)), tensor.dtype, math.prod(tensor.shape))


def _with_quantization(tensors: dict[str, Tensor], nodes: list[onnx.OnnxNode]) -> dict[str, Tensor]:
    """Scales are tensors of their own. ONNX Runtime names them after the weight where no DequantizeLinear takes it."""
    sources: dict[str, tuple[list[str], int | float | None]] = {}
    for name in tensors:
        if (stem := name.removesuffix("_quantized")) != name:
            sources[name] = [f"{stem}_scale", f"{stem}_zero_point"], None
    for node in nodes:
        if node.op == "DequantizeLinear" and len(node.inputs) > 1:
            sources[node.inputs[0]] = node.inputs[1:3], node.attributes.get("axis", 1)
    for name, (names, axis) in sources.items():
        found = [tensors.get(other) for other in names if other]
        if name in tensors and found and found[0]:
            with suppress(DamagedError, UnsupportedError):  # that is reported for the scale itself
                tensors[name].quantization = _quantization(
                    tensors[name], found[0], found[-1] if found[1:] else None, axis
                )
    return tensors


def _quantization(tensor: Tensor, scale: Tensor, zero: Tensor | None, axis: float | None) -> Quantization | None:
    count, rank = scale.elements, len(tensor.shape)
    is_real = all(t.is_numeric and "complex" not in t.dtype and t.elements in (1, count) for t in (scale, zero) if t)
    if not is_real or not 0 < count <= _MOST_SCALES or len(scale.shape) > 1 < count:
        return None
    if axis is None:
        axis = -1 if any("MatMul" in use.op for use in tensor.uses) else 0
    axis = axis % rank if isinstance(axis, int) and rank and count > 1 else None
    if count > 1 and (axis is None or tensor.shape[axis] != count):
        return None
    zeros = zero.read().astype(float).ravel().tolist() if zero else [0.0]
    return Quantization(tuple(scale.read().astype(float).ravel().tolist()), tuple(zeros * (count // len(zeros))), axis)
