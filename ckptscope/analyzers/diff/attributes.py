"""Compares two values of an attribute, and knows those that change with every export."""

from __future__ import annotations

import hashlib
import re
from typing import Any, NamedTuple

from ckptscope.analyzers.diff.pairing import unnumbered
from ckptscope.analyzers.diff.result import Scalar, Value
from ckptscope.analyzers.diff.values import EXACT, Tolerance, can_compare, value_gap
from ckptscope.formats.dtypes import dtype_name, is_float, shape_of
from ckptscope.formats.protos import AttrValue, TensorProto, TensorShapeProto
from ckptscope.graphs.body import function_stem
from ckptscope.model.graph import VARIABLE_OPS, Graph
from ckptscope.model.tensor import Tensor
from ckptscope.model.wording import shape_text
from ckptscope.releases import AttrDef

_MOST_SHOWN_ELEMENTS = 8
_MOST_SHOWN_BYTES = 200
_ANY_SHAPE = "any shape"
_HINT, _LABEL = "a hint that TensorFlow derives from the rest", "a label for messages"
RENUMBERED = "a name that is numbered anew"
_NOISY = {
    "_output_shapes": _HINT, "_input_shapes": _HINT, "_handle_dtypes": _HINT, "_handle_shapes": _HINT,
    "_read_only_resource_inputs": _HINT, "_collective_manager_ids": _HINT, "_has_manual_control_dependencies": _HINT,
    "_acd_function_control_output": _HINT, "_lower_using_switch_merge": _HINT, "_num_original_outputs": _HINT,
    "_construction_context": _LABEL, "_user_specified_name": _LABEL, "debug_name": _LABEL,
    "_original_func_name": _LABEL, "_tf_api_names": _LABEL,
    "config_proto": "the settings of the exporting process",
}  # fmt: skip
_NUMBERED = ("_gradient_op_type", "token", "forward_function_name", "backward_function_name", "_XlaScope")
_TEMPORARY = re.compile(r"(?<=_temp_)[0-9a-f]{32}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# A table or a generator is named by a counter, and by the file that it was read from.
_RESOURCE_NUMBER = re.compile(r"(?<=hash_table_).*|(_load_\d+)+|\d+")


class Unequal(NamedTuple):
    a: Value
    b: Value


def why_noise(op: str, name: str, a: Value, b: Value) -> str | None:
    """Why this difference of an attribute means nothing, if so."""
    if name in _NOISY:
        return _NOISY[name]
    if name == "metadata" and "Dataset" in op:
        return _LABEL
    if name == "_class" and unnumbered(str(a)) == unnumbered(str(b)):
        return RENUMBERED
    if not (isinstance(a, str) and isinstance(b, str)):
        return None
    random = _TEMPORARY if name == "value" else _UUID
    if random.sub("", a) == random.sub("", b):
        return "a random temporary name"
    is_numbered = name in _NUMBERED or (name == "shared_name" and op not in VARIABLE_OPS)
    return RENUMBERED if is_numbered and _RESOURCE_NUMBER.sub("", a) == _RESOURCE_NUMBER.sub("", b) else None


def _text(stored: bytes) -> str:
    if len(stored) <= _MOST_SHOWN_BYTES:
        return stored.decode("utf-8", "backslashreplace")
    return f"{len(stored):,} bytes, SHA-256 {hashlib.sha256(stored).hexdigest()[:12]}"


def _described(tensor: Tensor) -> str:
    return f"{tensor.dtype} {shape_text(tensor.shape)}"


def _tensor_value(tensor: Tensor) -> Value:
    if tensor.elements > _MOST_SHOWN_ELEMENTS or not (tensor.is_numeric or tensor.dtype == "string"):
        return _described(tensor)
    values = tensor.read().ravel()
    items = (values.astype(float) if is_float(tensor.dtype) else values).tolist()
    shown = [_text(i) if isinstance(i, bytes) else str(i) if isinstance(i, complex) else i for i in items]
    return tuple(shown) if tensor.shape else shown[0]


def stored_shape_text(proto: TensorShapeProto) -> str:
    return _ANY_SHAPE if proto.unknown_rank else shape_text(shape_of(proto))


def _item(form: str, item: Any) -> Scalar:
    if form == "s":
        return _text(item)
    if form == "type":
        return dtype_name(item)
    if form == "shape":
        return stored_shape_text(item)
    if form == "func":
        settings = ", ".join(f"{key}={shown_value(item.attr[key])}" for key in sorted(item.attr))
        return function_stem(item.name) + (f"[{settings}]" if settings else "")
    if form == "tensor":
        return _text(item.SerializeToString(deterministic=True))
    number: Scalar = item
    return "nan" if item != item else number


def shown_value(value: AttrValue) -> Value:
    """An AttrValue as plain data. Values that mean the same come out equal."""
    form = value.WhichOneof("value")
    if form == "list":
        return tuple(_item(field.name, item) for field, items in value.list.ListFields() for item in items)
    return _item(form, getattr(value, form)) if form else ()


def default_value(definition: AttrDef) -> Value:
    """In the form of `shown_value`."""

    def item(plain: Any) -> Scalar:
        if "type" in definition.type:
            return dtype_name(plain)
        if "shape" in definition.type:
            return _ANY_SHAPE if plain == "?" else shape_text([None if size < 0 else size for size in plain])
        if "float" in definition.type and plain != "nan":
            return float(plain)
        return _text(plain.encode("latin-1")) if isinstance(plain, str) else plain

    if definition.default is None:
        return None
    return tuple(map(item, definition.default)) if definition.type.startswith("list") else item(definition.default)


def compare_constants(
    graphs: tuple[Graph, Graph], name: str, protos: tuple[TensorProto, TensorProto], tolerance: Tolerance
) -> Unequal | None:
    """By value, since one value can be stored in several ways. A scalar is a setting, and must be exact."""
    if protos[0] == protos[1] and not graphs[0].file.held_content(protos[0]):
        return None
    a, b = (graph.tensor(name, proto) for graph, proto in zip(graphs, protos, strict=True))
    if not all(tensor.is_numeric or tensor.dtype == "string" for tensor in (a, b)):
        return Unequal(_item("tensor", protos[0]), _item("tensor", protos[1]))
    gap = value_gap(a, b, tolerance if a.elements > 1 else EXACT) if can_compare(a, b) else None
    if a.dtype == b.dtype and a.shape == b.shape and not gap:
        return None
    shown = Unequal(_tensor_value(a), _tensor_value(b))
    if shown.a != shown.b:
        return shown
    return Unequal(_described(a), _described(b) + (f" with {gap.differing:,} other values" if gap else ""))
