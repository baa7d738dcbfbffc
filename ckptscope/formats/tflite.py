"""A TFLite model: a flatbuffer, read with every offset checked, which the flatbuffers library leaves to its caller."""

from __future__ import annotations

import struct
from itertools import pairwise
from typing import Any, NamedTuple

from ckptscope.errors import DamagedError, LimitError, TruncatedError
from ckptscope.formats import port_schema
from ckptscope.formats.limits import MAX_PORT_RECORDS, MAX_RANK
from ckptscope.storage.files import File
from ckptscope.storage.paged import PagedBytes


class TfliteTensor(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    extent: tuple[int, int]  # the offset and length of its values; (0, 0) for one that is computed
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int
    is_sparse: bool
    signature: tuple[int, ...]  # its shape, with -1 for a size that can change


class Operator(NamedTuple):
    op: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Subgraph(NamedTuple):
    tensors: list[TfliteTensor]
    operators: list[Operator]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class _Flatbuffer:
    def __init__(self, file: File) -> None:
        self.file, self._data = file, PagedBytes(file.read, file.size)
        # Tables can share a vector, so a small file could stand for any number of elements.
        self._elements_left = min(8 * file.size, 4 * MAX_PORT_RECORDS)

    def unpack(self, position: int, code: str, count: int = 1) -> tuple[Any, ...]:
        layout = f"<{count}{code}"
        end = position + struct.calcsize(layout)
        if position < 0:
            raise DamagedError(self.file.path, "an offset in the flatbuffer leads before its start")
        if end > self.file.size:
            cause = f"cut short or damaged: it has {self.file.size:,} bytes, and its tables lead to byte {end:,}"
            raise TruncatedError(self.file.path, cause)
        self._elements_left -= count
        if self._elements_left < 0:
            raise LimitError(self.file.path, "its tables repeat, or are past the limit of records in one model")
        return struct.unpack(layout, self._data[position:end])

    def follow(self, position: int) -> int:
        return position + int(self.unpack(position, "I")[0])


class _Table:
    def __init__(self, buffer: _Flatbuffer, kind: str, position: int) -> None:
        self._buffer, self._slots, self._position = buffer, port_schema.numbers("tflite")[kind], position
        vtable = position - buffer.unpack(position, "i")[0]
        stored = max(buffer.unpack(vtable, "H")[0] // 2 - 2, 0)
        self._offsets = buffer.unpack(vtable + 4, "H", min(stored, max(self._slots.values()) + 1))

    def place(self, field: str) -> int:
        """0 where the field is left at its default."""
        slot = self._slots[field]
        return self._position + self._offsets[slot] if slot < len(self._offsets) and self._offsets[slot] else 0

    def number(self, field: str, code: str) -> int:
        return int(self._buffer.unpack(place, code)[0]) if (place := self.place(field)) else 0

    def extent(self, field: str) -> tuple[int, int]:
        """Where a vector's elements start, and how many there are."""
        if not (place := self.place(field)):
            return 0, 0
        start = self._buffer.follow(place)
        return start + 4, self._buffer.unpack(start, "I")[0]

    def vector(self, field: str, code: str) -> tuple[Any, ...]:
        start, count = self.extent(field)
        return self._buffer.unpack(start, code, count)

    def text(self, field: str) -> str:
        return str(self.vector(field, "s")[0].decode("utf-8", "surrogateescape"))

    def table(self, field: str, kind: str) -> _Table | None:
        return _Table(self._buffer, kind, self._buffer.follow(place)) if (place := self.place(field)) else None

    def tables(self, field: str, kind: str) -> list[_Table]:
        start, offsets = self.extent(field)[0], self.vector(field, "I")
        return [_Table(self._buffer, kind, start + 4 * number + offset) for number, offset in enumerate(offsets)]


def _op_name(code: _Table) -> str:
    number = max(code.number("deprecated_builtin_code", "b"), code.number("builtin_code", "i"))
    return code.text("custom_code") or port_schema.names("tflite", "BuiltinOperator").get(number, f"OP_{number}")


def _extent(buffer: _Table) -> tuple[int, int]:
    """A model of over 2 GB keeps its values behind the flatbuffer. An offset of 1 is the converter's placeholder."""
    offset = buffer.number("offset", "Q")
    return (offset, buffer.number("size", "Q")) if offset > 1 else buffer.extent("data")


def _tensor(table: _Table, extents: list[tuple[int, int]]) -> TfliteTensor:
    quantization, shape = table.table("quantization", "QuantizationParameters"), table.vector("shape", "i")
    if len(shape) > MAX_RANK:
        raise IndexError(len(shape))
    return TfliteTensor(
        table.text("name"),
        port_schema.dtype_name("tflite", "TensorType", table.number("type", "b")),
        shape,
        extents[number] if (number := table.number("buffer", "I")) else (0, 0),
        quantization.vector("scale", "f") if quantization else (),
        quantization.vector("zero_point", "q") if quantization else (),
        quantization.number("quantized_dimension", "i") if quantization else 0,
        bool(table.place("sparsity")),
        table.vector("shape_signature", "i") or shape,
    )


def _subgraph(table: _Table, ops: list[str], extents: list[tuple[int, int]]) -> Subgraph:
    tensors = [_tensor(tensor, extents) for tensor in table.tables("tensors", "Tensor")]
    operators = [
        Operator(ops[op.number("opcode_index", "I")], op.vector("inputs", "i"), op.vector("outputs", "i"))
        for op in table.tables("operators", "Operator")
    ]
    graph = Subgraph(tensors, operators, table.vector("inputs", "i"), table.vector("outputs", "i"))
    # An op's optional input is -1.
    wired = [number for op in operators for number in (*op.inputs, *op.outputs) if number != -1]
    if not all(0 <= number < len(tensors) for number in (*wired, *graph.inputs, *graph.outputs)):
        raise IndexError
    return graph


def read_model(file: File) -> tuple[str, list[Subgraph]]:
    """The model's description, which names its converter, and its subgraphs."""
    buffer = _Flatbuffer(file)
    model = _Table(buffer, "Model", buffer.follow(0))
    ops = [_op_name(code) for code in model.tables("operator_codes", "OperatorCode")]
    extents = [_extent(stored) for stored in model.tables("buffers", "Buffer")]
    try:
        subgraphs = [_subgraph(table, ops, extents) for table in model.tables("subgraphs", "SubGraph")]
    except IndexError as error:
        raise DamagedError(file.path, "refers to a tensor, an op or a buffer that it does not have") from error
    if not subgraphs:
        raise DamagedError(file.path, "is a TFLite model that holds no graph")
    return model.text("description"), subgraphs


def read_strings(stored: File) -> list[tuple[int, int]]:
    """The offset and length of each element of a string tensor: a count comes first, then the bounds."""
    buffer = _Flatbuffer(stored)
    bounds = buffer.unpack(4, "I", buffer.unpack(0, "I")[0] + 1)
    return [(start, end - start) for start, end in pairwise(bounds)]
