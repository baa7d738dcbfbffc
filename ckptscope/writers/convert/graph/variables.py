"""Each variable that is only read becomes a constant. One that predicting writes to stays a variable."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from ckptscope.findings import codes
from ckptscope.formats.dtypes import NUMBERS, dtype_name, shape_of
from ckptscope.formats.protos import NodeDef
from ckptscope.graphs import shapes
from ckptscope.graphs.edge_types import mistyped_edges
from ckptscope.graphs.inference import resource_of
from ckptscope.graphs.ops import ASSIGN_OPS, attribute_value
from ckptscope.graphs.wiring import Node, ancestors
from ckptscope.model.graph import VARIABLE_OPS, attribute, data_inputs
from ckptscope.model.tensor import Tensor
from ckptscope.model.wording import shape_text
from ckptscope.writers.convert.graph.draft import OUTPUTS, GraphDraft, RefusedError, become
from ckptscope.writers.convert.graph.handles import Handles, Uses
from ckptscope.writers.convert.graph.saved_values import SavedValues
from ckptscope.writers.rewrite.editing.body_editor import control_inputs

_SMALL_BYTES = 1024  # such a tensor can hold a shape, which later steps have to see


def hold_stored(draft: GraphDraft, node: NodeDef, tensor: Tensor) -> None:
    """Makes the node a constant. A large one gets its values when the copy is written."""
    become(node, "Const", control_inputs(node), dtype=NUMBERS[tensor.dtype])
    value = node.attr["value"].tensor
    value.dtype = NUMBERS[tensor.dtype]
    value.tensor_shape.CopyFrom(shapes.to_proto(tensor.shape))
    if tensor.dtype == "string":
        value.string_val.extend(tensor.strings())
    elif tensor.nbytes <= _SMALL_BYTES:
        value.tensor_content = b"".join(tensor.chunks())
    draft.stored[node.name] = tensor


def _declared_shape(variable: Node) -> shapes.MaybeShape:
    """The oldest variable op spells an unknown shape like that of a scalar."""
    shape = attribute(variable.proto, "shape")
    is_unknown = shape is None or shape.shape.unknown_rank or (variable.op == "Variable" and not shape.shape.dim)
    return None if is_unknown or shape is None else shape_of(shape.shape)


def _stored_value(variable: Node, saved: SavedValues) -> Tensor | None:
    if (entry := saved.of_variable(variable)) is None:
        return None
    tensor, whole = saved.tensor(entry), saved.tensors[entry.key]
    dtype, shape = dtype_name(attribute_value(variable.proto, "dtype") or 0), _declared_shape(variable)
    if tensor is None or tensor.dtype != dtype or not shapes.agree(shape, tensor.shape):
        found = f"{entry.key} is {whole.dtype}, {shape_text(whole.shape)}"
        raise RefusedError(
            codes.WEIGHTS_DO_NOT_FIT([variable.name], wanted=f"{dtype}, {shape_text(shape)}", found=found)
        )
    if not tensor.is_numeric and dtype != "string":
        raise RefusedError(codes.CANNOT_FREEZE([variable.name], reason=f"its values are of the type {dtype}", fix=None))
    return replace(tensor)


def _make_readers_take(uses: list[Uses], dtype: int) -> None:
    for edit in (edit for one in uses for edit in one.edits):
        edit(dtype)


def _is_computed_alike(value: Node, handles: Handles) -> bool:
    """Whether an initial value can be computed anew for each prediction."""
    definitions = (handles.top.definitions[n.op] for n in ancestors([value]) if n.op not in VARIABLE_OPS)
    return all(one and (not one.stateful or one.name == "ReadVariableOp") for one in definitions)


def freeze_variables(draft: GraphDraft, saved: SavedValues) -> list[str]:
    """Returns the variables that stay."""
    with Handles(draft) as handles:
        wiring = handles.top.wiring
        predicting, groups = ancestors(wiring.named([OUTPUTS])), defaultdict(list)
        for node in wiring.with_op(VARIABLE_OPS):
            groups[resource_of(node)].append(node)
        # A flag that was fixed, or a variable that an earlier freezing left half done.
        constants = {edge.source for edge in mistyped_edges(handles.top) if edge.wants_variable}
        uses = {node: handles.uses(node) for node in wiring.nodes if node.op in VARIABLE_OPS or node in constants}
        kept, absent = [], []
        for node in constants:
            if node.op == "Const":
                _make_readers_take([uses[node]], attribute_value(node.proto, "dtype"))
        for nodes in groups.values():
            own = [uses[node] for node in nodes]
            writers, dtype = [node for one in own for _, node in one.writers], attribute_value(nodes[0].proto, "dtype")
            starts = [node for node in writers if node.op in ASSIGN_OPS and wiring.by_name.get(node.name) is node]
            starts = [node for node in starts if node not in predicting]
            tensor = _stored_value(nodes[0], saved)
            if len(writers) == len(starts) == 1 and _is_computed_alike(starts[0].inputs[1], handles):
                _make_readers_take(own, dtype)
                for node in nodes:
                    become(node.proto, "Identity", data_inputs(starts[0].proto)[1:], T=dtype)
                become(starts[0].proto, "NoOp", ())
            elif writers and (tensor or any(writer.op in ASSIGN_OPS for writer in writers)):
                kept.append(nodes[0].name)
                draft.stored.update({nodes[0].name: tensor} if tensor else {})
            elif tensor:
                _make_readers_take(own, dtype)
                for node in nodes:
                    hold_stored(draft, node.proto, tensor)
            else:
                absent.append(nodes[0].name)
    if absent:
        raise RefusedError((codes.VALUES_NOT_SAVED if saved.tensors else codes.NO_CHECKPOINT)(absent))
    return kept
