"""What has to run once before the outputs can: the initializers of tables and of variables that were not saved."""

from __future__ import annotations

from collections import defaultdict

from ckptscope.findings import codes
from ckptscope.formats.dtypes import NUMBERS
from ckptscope.graphs import entry_points
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.inference import resource_of
from ckptscope.graphs.ops import ASSIGN_OPS, CALL_OPS, SOURCE_OPS
from ckptscope.graphs.wiring import Node, ancestors, in_stored_order
from ckptscope.model.graph import VARIABLE_OPS, node_name
from ckptscope.writers.convert.graph.draft import OUTPUTS, SETUP, GraphDraft, RefusedError, add_node
from ckptscope.writers.convert.graph.saved_values import IMPORT_OPS, RESTORE_OPS, SavedValues
from ckptscope.writers.convert.graph.variables import hold_stored
from ckptscope.writers.rewrite.editing.body_editor import STRING, BodyEditor

INIT_ALL_TABLES = "init_all_tables"  # the name that scripts for frozen graphs expect
_INT64, _BOOL, _RESOURCE = NUMBERS["int64"], NUMBERS["bool"], NUMBERS["resource"]


def _fills_table(op: str) -> bool:
    return op.startswith("InitializeTable") or op in IMPORT_OPS


def possible_setup(index: GraphIndex, saved: SavedValues) -> list[str]:
    """A frozen graph keeps no record of its initializers, so they are also told by their ops."""
    graph, wiring = index.graph, index.top.wiring
    unfit = {*SOURCE_OPS, *RESTORE_OPS}
    unrecorded = wiring.with_op(set(filter(_fills_table, wiring.ops)))
    names = [node.name for node in unrecorded if unfit.isdisjoint(other.op for other in ancestors([node]))]
    for variable in graph.collected_variables("local_variables"):
        node = wiring.by_name.get(node_name(variable.variable_name))
        names += [variable.initializer_name] if node and not saved.of_variable(node) else []
    return [*entry_points.init_nodes(graph), *names]


def _holds_state(top: BodyEditor, node: Node) -> bool:
    definition = top.definitions[node.op]
    return not node.inputs and bool(definition and any(a.is_ref or a.type == _RESOURCE for a in definition.outputs))


def _target(node: Node) -> Node:
    return node.inputs[0].origin(["Identity", "RefIdentity"])


def narrow_setup(draft: GraphDraft, saved: SavedValues) -> None:
    """Keeps of the setup what fills something that the outputs need, and adds the restoring of saved tables."""
    top = draft.top()
    wiring, fillers = top.wiring, defaultdict(list)
    needed = ancestors(wiring.named([OUTPUTS]))
    for node in in_stored_order(ancestors(wiring.named([SETUP])) - needed):
        definition = top.definitions[node.op]
        if node.inputs and definition and (not definition.outputs or node.op in ASSIGN_OPS | CALL_OPS):
            fillers[resource_of(_target(node))].append(node)
    chosen, restored, pending = [], [], in_stored_order(needed)
    for node in (node for node in pending if _holds_state(top, node)):
        own = fillers.pop(resource_of(node), [])
        if node.op not in VARIABLE_OPS and len(contents := saved.of_table(node)) == 2:
            inputs = [add_node(top, f"{node.name}/saved_{part}", "Const") for part in ("keys", "values")]
            for constant, tensor in zip(inputs, contents, strict=True):
                hold_stored(draft, constant, tensor)
            op, types = IMPORT_OPS[node.op.endswith("V2")], [NUMBERS[tensor.dtype] for tensor in contents]
            names = [node.name, *(constant.name for constant in inputs)]
            chosen.append(add_node(top, f"{node.name}/restore", op, names, Tin=types[0], Tout=types[1]).name)
            restored.append(node.name)
            continue
        chosen += [filler.name for filler in own]
        more = ancestors(own) - needed
        needed |= more
        pending += in_stored_order(more)
    top.nodes[SETUP].input[:] = [f"^{name}" for name in chosen]
    draft.record("filled from the checkpoint", restored)
    draft.prune()


def share_tables(draft: GraphDraft) -> None:
    """`tf.saved_model.load` runs the setup as a graph of its own, where a table without a name would be another."""
    top = draft.top()
    for node in top.wiring.nodes:
        if _holds_state(top, node) and "shared_name" in getattr(top.definitions[node.op], "attrs", ()):
            node.proto.attr["shared_name"].s = resource_of(node)[1].encode("latin-1", "replace")


def fill_on_first_use(draft: GraphDraft) -> None:
    """Nothing runs a frozen graph's setup, so each table gets it as a branch that runs while the table is empty."""
    top = draft.top()
    wiring, groups = top.wiring, defaultdict(list)
    steps = wiring.by_name[SETUP].controls
    if others := [step.name for step in steps if not _fills_table(step.op)]:
        raise RefusedError(codes.CANNOT_FREEZE(others, reason="it has to run once after loading"))
    for step in steps:
        groups[resource_of(_target(step))].append(step)
    ready = {resource: _fill_if_empty(top, own) for resource, own in groups.items()}
    for node in wiring.nodes:
        for position, source in enumerate(node.inputs):
            table = source.origin(["Identity"])
            if node not in steps and node.op != "Identity" and _holds_state(top, table) and resource_of(table) in ready:
                node.proto.input[position] = ready[resource_of(table)]
    top.nodes[SETUP].input[:] = []
    if ready:
        top.nodes[SETUP].input.append(
            f"^{add_node(top, INIT_ALL_TABLES, 'NoOp', (f'^{n}' for n in ready.values())).name}"
        )
    draft.record("fills itself at its first use", (_target(own[0]).name for own in groups.values()))


def _fill_if_empty(top: BodyEditor, steps: list[Node]) -> str:
    """Returns the handle of the filled table."""
    table = _target(steps[0])
    is_resource = top.outputs(table.proto)[0].dtype == "resource"

    def add(suffix: str, op: str, *inputs: str, **types: int) -> str:
        return add_node(top, f"{table.name}/{suffix}", op, inputs, **types).name

    size = add("size", "LookupTableSizeV2" if is_resource else "LookupTableSize", table.name)
    is_filled = add("is_filled", "Cast", size, SrcT=_INT64, DstT=_BOOL)
    switch = add("switch", "Switch", is_filled, is_filled, T=_BOOL)
    if_empty = add("if_empty", "Identity", switch, T=_BOOL)
    for step in steps:
        step.proto.input.append(f"^{if_empty}")
    filled = add("filled", "Identity", if_empty, *(f"^{step.name}" for step in steps), T=_BOOL)
    merge = add("merge", "Merge", filled, f"{switch}:1", T=_BOOL)
    top.nodes[merge].attr["N"].i = 2
    op, dtype = ("Identity", _RESOURCE) if is_resource else ("RefIdentity", STRING)
    return add("ready", op, table.name, f"^{merge}", T=dtype)
