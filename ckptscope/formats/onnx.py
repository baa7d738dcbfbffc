"""An ONNX model, with the place of each tensor's values, which the protobuf library would load and not tell."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ckptscope.errors import DamagedError, LimitError, TruncatedError
from ckptscope.formats import port_schema
from ckptscope.formats.dtypes import Shape
from ckptscope.formats.limits import MAX_CONFIG_DEPTH, MAX_PORT_RECORDS, MAX_RANK
from ckptscope.formats.wire import BYTES, FIXED32, VARINT, Field, WireError, read_field, read_varint
from ckptscope.storage.files import File
from ckptscope.storage.paged import PagedBytes

_LONGEST_NAME = 1 << 16
_VALUE_LISTS = ("raw_data", "float_data", "double_data", "int32_data", "int64_data", "uint64_data", "string_data")
_Fields = dict[str, list[Field]]


class OnnxTensor(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    listed_in: str  # the field with its values
    extents: list[tuple[int, int]]  # the offset and length of each occurrence of that field
    external: dict[str, str] | None  # `location`, `offset` and `length`, if the values lie in another file


class OnnxNode(NamedTuple):
    op: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, int | float]  # those that are one number


@dataclass
class OnnxModel:
    producer: str = ""
    nodes: list[OnnxNode] = field(default_factory=list)  # of subgraphs and functions too
    tensors: list[OnnxTensor] = field(default_factory=list)  # initializers, and the values of Constant nodes
    sparse_tensors: int = 0
    inputs: list[tuple[str, str, Shape | None]] = field(default_factory=list)
    outputs: list[tuple[str, str, Shape | None]] = field(default_factory=list)
    damage: DamagedError | None = None  # what lies before it is read


def read_model(file: File) -> OnnxModel:
    parser = _Parser(file)
    try:
        parser.read_model()
    except WireError as error:
        parser.model.damage = DamagedError(file.path, f"not a well-formed ONNX model: {error}", error.offset)
    if parser.needed > file.size:
        cause = f"cut short: it has {file.size:,} bytes, and needs at least {parser.needed:,}"
        parser.model.damage = TruncatedError(file.path, cause)
    return parser.model


class _Parser:
    def __init__(self, file: File) -> None:
        self._file, self._data, self._fields_left = file, PagedBytes(file.read, file.size), MAX_PORT_RECORDS
        self.model, self.needed = OnnxModel(), 0

    def _iterate(self, message: str, position: int, end: float) -> Iterator[tuple[str, Field]]:
        """A field may reach past the end of a cut file, but not past its parent."""
        names = port_schema.names("onnx", message)
        while position < min(end, self._file.size):
            self._fields_left -= 1
            if self._fields_left < 0:
                raise LimitError(self._file.path, f"is past the limit of {MAX_PORT_RECORDS:,} fields in one model")
            try:
                found = read_field(self._data, position)
            except WireError as error:
                if not error.cut:
                    raise
                self.needed = max(self.needed, self._file.size + 1)
                return
            if found.end > end:
                raise WireError("a field is longer than the message that holds it", position)
            position, self.needed = found.end, max(self.needed, found.end)
            yield names.get(found.number, ""), found

    def _fields(self, message: str, holder: Field) -> _Fields:
        if holder.wire_type != BYTES:
            raise WireError(f"a number stands in place of a {message}", holder.start)
        fields: _Fields = defaultdict(list)
        for name, found in self._iterate(message, holder.body, holder.end):
            fields[name].append(found)
        return fields

    def _texts(self, fields: list[Field]) -> list[str]:
        stored = (self._data[found.body : min(found.end, found.body + _LONGEST_NAME)] for found in fields)
        return [text.decode("utf-8", "surrogateescape") for text in stored]

    def _text(self, fields: list[Field]) -> str:
        return "".join(self._texts(fields[-1:]))

    def _numbers(self, fields: list[Field]) -> list[int]:
        """Packed or not."""
        numbers: list[int] = []
        for found in fields:
            position = found.body
            while position < found.end:
                if len(numbers) >= MAX_RANK:
                    raise WireError(f"a shape has more than {MAX_RANK} axes", position)
                number, position = read_varint(self._data, position)
                numbers.append(number - (1 << 64) if number >> 63 else number)
        return numbers

    def _dtype(self, fields: list[Field]) -> str:
        return port_schema.dtype_name("onnx", "DataType", [0, *self._numbers(fields)][-1])

    def read_model(self) -> None:
        seen = set()
        for name, found in self._iterate("ModelProto", 0, float("inf")):
            seen.add(name)
            if name in ("producer_name", "producer_version"):
                self.model.producer = f"{self.model.producer} {self._text([found])}".strip().removesuffix(" None")
            elif name in ("graph", "functions"):
                self._graph("GraphProto" if name == "graph" else "FunctionProto", found, 0)
        if "opset_import" not in seen:
            raise WireError("the list of operator sets, which follows the graph, is not there", self._file.size)

    def _graph(self, message: str, holder: Field, depth: int) -> None:
        if depth > MAX_CONFIG_DEPTH:
            raise LimitError(self._file.path, f"its graphs are nested more than the limit of {MAX_CONFIG_DEPTH} levels")
        for name, found in self._iterate(message, holder.body, holder.end):
            if name == "node":
                self._node(self._fields("NodeProto", found), depth)
            elif name == "initializer":
                self._tensor(self._fields("TensorProto", found))
            elif name == "sparse_initializer":
                self.model.sparse_tensors += 1
            elif name in ("input", "output") and message == "GraphProto" and not depth:
                (self.model.inputs if name == "input" else self.model.outputs).append(self._value_info(found))

    def _node(self, fields: _Fields, depth: int) -> None:
        node = OnnxNode(self._text(fields["op_type"]), self._texts(fields["input"]), self._texts(fields["output"]), {})
        self.model.nodes.append(node)
        for attribute in (self._fields("AttributeProto", found) for found in fields["attribute"]):
            name = self._text(attribute["name"])
            for found in attribute["i"] + attribute["f"]:
                if found.wire_type == VARINT:
                    node.attributes[name] = self._numbers([found])[0]
                elif found.wire_type == FIXED32 and found.end <= self._file.size:
                    node.attributes[name] = struct.unpack("<f", self._data[found.body : found.end])[0]
            if node.op == "Constant" and node.outputs and attribute["t"]:
                self._tensor(self._fields("TensorProto", attribute["t"][-1]), node.outputs[0])
            self.model.sparse_tensors += len(attribute["sparse_tensor"])
            for found in attribute["g"] + attribute["graphs"]:
                self._graph("GraphProto", found, depth + 1)

    def _tensor(self, fields: _Fields, name: str = "") -> None:
        listed_in = next((key for key in _VALUE_LISTS if fields[key]), "raw_data")
        extents = [(found.body, found.end - found.body) for found in fields[listed_in]]
        entries = (self._fields("StringStringEntryProto", found) for found in fields["external_data"])
        external = {self._text(entry["key"]): self._text(entry["value"]) for entry in entries}
        tensor = OnnxTensor(
            name or self._text(fields["name"]),
            self._dtype(fields["data_type"]),
            tuple(self._numbers(fields["dims"])),
            listed_in,
            extents[-1:] if listed_in == "raw_data" else extents,
            external if any(self._numbers(fields["data_location"])) else None,
        )
        self.model.tensors.append(tensor)

    def _value_info(self, holder: Field) -> tuple[str, str, Shape | None]:
        fields = self._fields("ValueInfoProto", holder)
        name = self._text(fields["name"])
        for key, message in (("type", "TypeProto"), ("tensor_type", "TypeProto.Tensor")):
            if not fields[key]:
                return name, "unknown", None
            fields = self._fields(message, fields[key][-1])
        if not fields["shape"]:
            return name, self._dtype(fields["elem_type"]), None
        axes = self._fields("TensorShapeProto", fields["shape"][-1])["dim"]
        sizes = (self._numbers(self._fields("TensorShapeProto.Dimension", axis)["dim_value"]) for axis in axes)
        return (
            name,
            self._dtype(fields["elem_type"]),
            tuple(size[0] if size and size[0] >= 0 else None for size in sizes),
        )
