"""Op definitions as plain data, from the tables or from the op list that a meta graph carries."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_LIST_FIELDS = ("s", "i", "f", "b", "type", "shape", "tensor", "func")


def plain_value(value: Any) -> Any:
    """An AttrValue message as JSON-like data, the form in which defaults are kept.

    A string is decoded as Latin-1, a dtype is its number, a shape is a list (-1 for an unknown size) or "?" for
    an unknown rank, a function is its name, and a tensor is the hex of its message.
    """
    field = value.WhichOneof("value")
    if field == "list":
        return [_plain(name, item) for name in _LIST_FIELDS for item in getattr(value.list, name)]
    return _plain(field, getattr(value, field)) if field else []


def _plain(field: str, item: Any) -> Any:
    if field == "s":
        return item.decode("latin-1")
    if field == "shape":
        return "?" if item.unknown_rank else [dim.size for dim in item.dim]
    if field == "tensor":
        return item.SerializeToString(deterministic=True).hex()
    if field == "f" and item - item != 0:
        return str(item)  # JSON has no infinity or NaN
    return item.name if field == "func" else item


@dataclass(frozen=True)
class AttrDef:
    """One attribute. `default` and `allowed` are in the form of `plain_value`; None means that there is none."""

    type: str
    default: Any = None
    allowed: list[Any] | None = None
    minimum: int | None = None

    def is_default(self, value: Any) -> bool:
        """Whether an AttrValue message equals the default."""
        return self.default is not None and bool(plain_value(value) == self.default)


_NO_ATTR = AttrDef("")  # a damaged op list can name one that it lacks


@dataclass(frozen=True)
class ArgDef:
    """One input or output. It stands for several tensors if it has a `number_attr` or a `type_list_attr`."""

    name: str
    type: int = 0
    type_attr: str = ""
    number_attr: str = ""
    type_list_attr: str = ""
    is_ref: bool = False


@dataclass(frozen=True)
class OpDef:
    name: str
    inputs: tuple[ArgDef, ...]
    outputs: tuple[ArgDef, ...]
    attrs: Mapping[str, AttrDef]
    stateful: bool = False
    removed_at: int | None = None
    """Graphs stamped with this GraphDef version or a later one may not use the op."""
    advice: str = ""
    """What TensorFlow says to use instead."""

    def output_index(self, output: str, position: int, attrs: Mapping[str, Any]) -> int | None:
        """The flat index that `node:output:position` means in a function, given the node's AttrValue messages.

        None if the op has no such output.
        """
        index = 0
        for arg in self.outputs:
            if arg.name == output:
                return index + position
            counter = arg.number_attr or arg.type_list_attr
            if not counter:
                index += 1
                continue
            value = plain_value(attrs[counter]) if counter in attrs else self.attrs.get(counter, _NO_ATTR).default
            index += value if isinstance(value, int) else len(value) if isinstance(value, list) else 0
        return None

    @classmethod
    def from_record(cls, name: str, record: Mapping[str, Any]) -> "OpDef":
        return cls(
            name,
            tuple(ArgDef(**arg) for arg in record.get("inputs", ())),
            tuple(ArgDef(**arg) for arg in record.get("outputs", ())),
            {key: AttrDef(**attr) for key, attr in record.get("attrs", {}).items()},
            record.get("stateful", False),
            record.get("removed_at"),
            record.get("advice", ""),
        )

    @classmethod
    def from_message(cls, message: Any) -> "OpDef":
        """From an OpDef message, such as one in a meta graph's `stripped_op_list`."""
        return cls.from_record(message.name, op_record(message))


def op_record(message: Any) -> dict[str, Any]:
    """An OpDef message as it is stored in the tables: only what is set."""

    def argument(arg: Any) -> dict[str, Any]:
        values = {field: getattr(arg, field) for field in ArgDef.__dataclass_fields__}
        return {field: value for field, value in values.items() if value or field == "name"}

    def attribute(attr: Any) -> dict[str, Any]:
        record = {"type": attr.type}
        if attr.HasField("default_value"):
            record["default"] = plain_value(attr.default_value)
        if attr.HasField("allowed_values"):
            record["allowed"] = sorted(plain_value(attr.allowed_values), key=str)
        if attr.has_minimum:
            record["minimum"] = attr.minimum
        return record

    record = {
        "inputs": [argument(arg) for arg in message.input_arg],
        "outputs": [argument(arg) for arg in message.output_arg],
        "attrs": {attr.name: attribute(attr) for attr in message.attr},
        "stateful": message.is_stateful,
        "removed_at": message.deprecation.version,
        "advice": message.deprecation.explanation,
    }
    return {key: value for key, value in record.items() if value}
