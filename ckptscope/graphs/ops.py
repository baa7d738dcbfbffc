"""Families of ops, and what an op's definition says about a node."""

from __future__ import annotations

from typing import Any, NamedTuple

from ckptscope.formats.protos import NodeDef
from ckptscope.model.graph import VARIABLE_OPS, Graph
from ckptscope.releases import ArgDef, OpDef, newest_op, plain_value

REFERENCE_OFFSET = 100  # from the number of a dtype to that of a reference to it
MAX_OUTPUTS = 1 << 16  # of one node
# A function's arguments and results count as nodes, as they do in TensorFlow's runtime.
ARGUMENT, RESULT = "_Arg", "_Retval"
CONSTANT_OPS = frozenset({"Const", "HostConst"})
STORED_OPS = VARIABLE_OPS | CONSTANT_OPS
ASSIGN_OPS = frozenset({"Assign", "AssignVariableOp"})
MERGE_OPS = frozenset({"Merge", "RefMerge"})
SWITCH_OPS = frozenset({"Switch", "RefSwitch"})
ENTER_OPS = frozenset({"Enter", "RefEnter"})
EXIT_OPS = frozenset({"Exit", "RefExit"})
NEXT_ITERATION_OPS = frozenset({"NextIteration", "RefNextIteration"})
PLAIN_CALL_OPS = frozenset({"PartitionedCall", "StatefulPartitionedCall", "TPUPartitionedCall", "BatchFunction"})
BRANCH_OPS = frozenset({"If", "StatelessIf", "Case", "StatelessCase"})
LOOP_OPS = frozenset({"While", "StatelessWhile"})
CALL_OPS = PLAIN_CALL_OPS | BRANCH_OPS | LOOP_OPS
# They take a tensor, but none of its values.
SHAPE_OPS = frozenset({"Shape", "ShapeN", "Size", "Rank", "VariableShape", "ZerosLike", "OnesLike"})
PLACEHOLDER_OPS = frozenset({"Placeholder", "PlaceholderV2"})
# The model starts here. What lies behind them is the input pipeline.
SOURCE_OPS = PLACEHOLDER_OPS | {
    "IteratorGetNext", "IteratorGetNextSync", "MultiDeviceIteratorGetNextFromShard", "OptionalGetValue",
    "QueueDequeue", "QueueDequeueV2", "QueueDequeueMany", "QueueDequeueManyV2", "QueueDequeueUpTo",
    "QueueDequeueUpToV2", "InfeedDequeue", "InfeedDequeueTuple", "Unstage",
}  # fmt: skip


class Definitions(dict[str, OpDef | None]):
    """By op: TensorFlow's own, and those that the file defines, which are its functions and its custom ops."""

    def __init__(self, graph: Graph) -> None:
        self._functions = graph.functions
        self._carried = {op.name: op for op in graph.meta.meta_info_def.stripped_op_list.op} if graph.meta else {}

    def __missing__(self, op: str) -> OpDef | None:
        if op in self._functions:
            self[op] = OpDef.from_message(self._functions[op].signature)
        else:
            self[op] = newest_op(op) or (OpDef.from_message(self._carried[op]) if op in self._carried else None)
        return self[op]


def attribute_value(node: NodeDef, name: str, definition: OpDef | None = None) -> Any:
    """As plain data; the default where the node leaves it out, else None."""
    attributes = node.attr
    if name in attributes:
        return plain_value(attributes[name])
    definition = definition or newest_op(node.op)
    return definition.attrs[name].default if definition and name in definition.attrs else None


class OpPort(NamedTuple):
    """One tensor that a node takes or gives."""

    argument: ArgDef
    position: int  # in that argument, which can be a list
    dtype: int | None


def ports(node: NodeDef, arguments: tuple[ArgDef, ...], definition: OpDef) -> list[OpPort]:
    """The inputs or the outputs of `definition`, with each list spelled out."""
    found = []
    for argument in arguments:
        if argument.type_list_attr:
            listed = attribute_value(node, argument.type_list_attr, definition)
            dtypes = listed if isinstance(listed, list) else []
        else:
            count = attribute_value(node, argument.number_attr, definition) if argument.number_attr else 1
            dtype = argument.type or attribute_value(node, argument.type_attr, definition)
            dtypes = [dtype] * count if isinstance(count, int) and count <= MAX_OUTPUTS else []
        found += [OpPort(argument, n, dtype if isinstance(dtype, int) else None) for n, dtype in enumerate(dtypes)]
    return found
