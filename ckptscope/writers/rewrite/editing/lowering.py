"""Ops in terms of older ones that give the same values. Each function returns whether it applied to the node."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ckptscope.formats.protos import NodeDef
from ckptscope.graphs.body import OUTPUT_SHAPES
from ckptscope.graphs.ops import attribute_value
from ckptscope.model.graph import data_inputs, node_name
from ckptscope.writers.rewrite.editing.body_editor import (
    FLOAT,
    STRING,
    BodyEditor,
    control_inputs,
    delete_at,
    type_of,
)

AVERAGE_FACTOR = "exponential_avg_factor"
_VERSION_OF_1_14 = 38


def _renamed(older: str, body: BodyEditor, node: NodeDef) -> bool:
    """For an op that has the same inputs and outputs."""
    node.op = older
    return True


def _scalar(body: BodyEditor, node: NodeDef, suffix: str, value: float) -> str:
    """A constant of the node's type."""
    constant = body.constant(node, suffix, FLOAT, value)
    if attribute_value(node, "T") == FLOAT:
        return constant
    return body.compute(node, f"{suffix}_cast", "Cast", [constant], SrcT=FLOAT, DstT=type_of(node))


def leaks_by_maximum(graph_def_version: int) -> bool:
    """Before 1.15 the kernel gave max(x, alpha * x), which differs for an alpha above 1. Freezing leaves version 0."""
    return 0 < graph_def_version <= _VERSION_OF_1_14


def _leaky_relu(body: BodyEditor, node: NodeDef) -> bool:
    """As the writer's kernel does it."""
    features, dtype = node.input[0], type_of(node)
    if not leaks_by_maximum(body.graph.graph_def.versions.producer):
        return _select_leak(body, node, features, features)
    result = body.compute(node, "maximum", "Maximum", [features, _leak(body, node, features)], T=dtype)
    body.forward(node, [result], [dtype])
    return True


def _leaky_relu_grad(body: BodyEditor, node: NodeDef) -> bool:
    return _select_leak(body, node, node.input[0], node.input[1])


def _leak(body: BodyEditor, node: NodeDef, values: str) -> str:
    alpha = _scalar(body, node, "alpha", float(attribute_value(node, "alpha")))
    return body.compute(node, "leak", "Mul", [values, alpha], T=type_of(node))


def _select_leak(body: BodyEditor, node: NodeDef, values: str, features: str) -> bool:
    dtype, zero = type_of(node), _scalar(body, node, "zero", 0.0)
    is_positive = body.compute(node, "is_positive", "Greater", [features, zero], T=dtype)
    result = body.compute(node, "select", "Select", [is_positive, values, _leak(body, node, values)], T=dtype)
    body.forward(node, [result], [dtype])
    return True


def _batch_norm(body: BodyEditor, node: NodeDef) -> bool:
    """The sixth output is scratch space that only the gradient takes, and the older gradient does without."""
    if attribute_value(node, "data_format") not in ("NHWC", "NCHW"):
        return False
    body.redirect(body.output(node, 5), body.output(node, 4))
    node.op = "FusedBatchNormV2"
    if OUTPUT_SHAPES in node.attr:
        delete_at(node.attr[OUTPUT_SHAPES].list.shape, [5])
    return True


def _batch_norm_grad(body: BodyEditor, node: NodeDef) -> bool:
    if attribute_value(node, "data_format") not in ("NHWC", "NCHW"):
        return False
    before = [body.output(node, index) for index in range(5)]
    node.op = "FusedBatchNormGradV2"
    delete_at(node.input, [5])
    for index, old in enumerate(before):
        body.redirect(old, body.output(node, index))
    return True


def _no_op(body: BodyEditor, node: NodeDef) -> bool:
    """A hint about copying. It has no output, but others wait for it."""
    waits = [f"^{node_name(reference)}" for reference in data_inputs(node) if node_name(reference) in body.nodes]
    node.input[:] = dict.fromkeys([*waits, *control_inputs(node)])
    node.op = "NoOp"
    node.ClearField("attr")
    return True


def _with_patterns(older: str, names: tuple[str, ...], body: BodyEditor, node: NodeDef) -> bool:
    """The static regex ops have as attributes what the older ones take as inputs."""
    patterns = [body.constant(node, name, STRING, node.attr[name].s) for name in names]
    node.input[:] = [*data_inputs(node), *patterns, *control_inputs(node)]
    node.op = older
    for name in names:
        del node.attr[name]
    return True


def _batch_matmul_v3(body: BodyEditor, node: NodeDef) -> bool:
    if not attribute_value(node, "Ta") == attribute_value(node, "Tb") == attribute_value(node, "Tout"):
        return False
    node.attr["T"].CopyFrom(node.attr["Tout"])
    for name in ("Ta", "Tb", "Tout"):
        node.attr.pop(name, None)
    return _renamed("BatchMatMulV2", body, node)


def _without_broadcast(older: str, ignored_axes: int, body: BodyEditor, node: NodeDef) -> bool:
    """Applies where the stored shapes prove that nothing is broadcast."""
    shapes = [body.stored_shape(reference) for reference in data_inputs(node)]
    compared = [shape[: len(shape) - ignored_axes] for shape in shapes if shape is not None]
    is_alike = len(compared) == len(shapes) and all(shape == compared[0] and None not in shape for shape in compared)
    return is_alike and _renamed(older, body, node)


LOWERINGS: dict[str, Callable[[BodyEditor, NodeDef], bool]] = {
    "AddV2": partial(_renamed, "Add"),
    "BatchMatMulV2": partial(_without_broadcast, "BatchMatMul", 2),
    "BatchMatMulV3": _batch_matmul_v3,
    "DisableCopyOnRead": _no_op,
    "FusedBatchNormGradV3": _batch_norm_grad,
    "FusedBatchNormV3": _batch_norm,
    "LeakyRelu": _leaky_relu,
    "LeakyReluGrad": _leaky_relu_grad,
    "SelectV2": partial(_without_broadcast, "Select", 0),
    "StaticRegexFullMatch": partial(_with_patterns, "RegexFullMatch", ("pattern",)),
    "StaticRegexReplace": partial(_with_patterns, "RegexReplace", ("pattern", "rewrite")),
}


def unfuse_average(body: BodyEditor, node: NodeDef) -> None:
    """In training, a newer batch norm also updates the moving statistics. An older one gives those of the batch."""
    factor = float(attribute_value(node, AVERAGE_FACTOR))
    del node.attr[AVERAGE_FACTOR]
    if not attribute_value(node, "is_training") or factor == 1:
        return
    inner = body.clone(node, "batch")
    inner.input[3] = inner.input[4] = body.constant(node, "empty", FLOAT, [])
    count = 6 if node.op == "FusedBatchNormV3" else 5
    values = [body.output(inner, index) for index in range(count)]
    share, rest = body.constant(node, "factor", FLOAT, factor), body.constant(node, "rest", FLOAT, 1 - factor)
    for index in (1, 2):
        old = body.compute(node, "old", "Mul", [node.input[index + 2], rest], T=FLOAT)
        new = body.compute(node, "new", "Mul", [values[index], share], T=FLOAT)
        values[index] = body.compute(node, "average", "Add", [old, new], T=FLOAT)
    body.forward(node, values, [type_of(node), *[FLOAT] * (count - 1)])


def drop_gradient_shapes(body: BodyEditor) -> list[str]:
    """Releases disagree on the shapes of a batch norm's gradient, and the importer refuses another's."""
    nodes = body.with_op("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")
    noted = [node for node in nodes if OUTPUT_SHAPES in node.attr and not attribute_value(node, "is_training")]
    for node in noted:
        del node.attr[OUTPUT_SHAPES]
    return [body.label(node.name) for node in noted]
