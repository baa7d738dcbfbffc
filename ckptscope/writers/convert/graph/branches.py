"""What constant switches settle: the side of each TensorFlow 1 `cond` that runs, and dropouts that keep everything."""

from __future__ import annotations

from ckptscope.errors import UsageError
from ckptscope.graphs.ops import MERGE_OPS, NEXT_ITERATION_OPS, SWITCH_OPS, attribute_value
from ckptscope.graphs.scalars import COPYING_OPS, Scalars
from ckptscope.graphs.wiring import Edge, Node
from ckptscope.model.graph import data_inputs
from ckptscope.writers.convert.graph.draft import OUTPUTS, SETUP, GraphDraft, become, reference_to
from ckptscope.writers.rewrite.editing.body_editor import INT32, BodyEditor, control_inputs, fill_constant

_ADDING_OPS = ("Add", "AddV2")


def fold_branches(draft: GraphDraft) -> None:
    """A condition can itself come out of a `cond`, so this goes on until none is left to settle."""
    while _fold_once(draft.top()):
        draft.prune()


def _fold_once(top: BodyEditor) -> bool:
    wiring, scalars = top.wiring, Scalars(top.graph)
    conditions = ((node, scalars.of(node.inputs[1])) for node in wiring.with_op(SWITCH_OPS) if len(node.inputs) == 2)
    if not (taken := {node: int(bool(value)) for node, value in conditions if value is not None}):
        return False
    dead: set[Node] = set()

    def is_dead(edge: Edge) -> bool:
        return edge[0] in dead or taken.get(edge[0], edge[1]) != edge[1]

    with top.editing():
        for node in wiring.order:
            if node.op in MERGE_OPS or node.name == SETUP:
                live = [edge for edge in node.edges if not is_dead(edge)]
                if node.inputs and all(source.op in NEXT_ITERATION_OPS for source, _ in live):
                    dead.add(node)
                else:
                    _narrow(top, node, live, [f"^{other.name}" for other in node.controls if other not in dead])
            elif node.op != "ControlTrigger" and (any(map(is_dead, node.edges)) or not dead.isdisjoint(node.controls)):
                dead.add(node)
            elif node in taken:
                _pass_on(node, [data_inputs(node.proto)[0], *control_inputs(node.proto)])
                top.redirect(f"{node.name}:1", node.name)
    if (outputs := wiring.by_name[OUTPUTS]) in dead:
        name = next(edge[0].name for edge in outputs.edges if is_dead(edge))
        raise UsageError(top.graph.file.file.path, f"{name} lies on a branch that inference does not take; see --set")
    return True


def _pass_on(node: Node, inputs: list[str]) -> None:
    op = "RefIdentity" if node.op.startswith("Ref") else "Identity"
    become(node.proto, op, inputs, T=attribute_value(node.proto, "T"))


def _narrow(top: BodyEditor, merge: Node, live: list[Edge], waits: list[str]) -> None:
    if len(live) == 1:
        # A Merge's second output says which input it took.
        position = top.add(merge.proto, "value_index", "Const", [f"^{merge.name}"])
        fill_constant(position, INT32, merge.edges.index(live[0]))
        top.redirect(f"{merge.name}:1", position.name)
        _pass_on(merge, [reference_to(*live[0]), *waits])
    else:
        merge.proto.input[:] = [*(reference_to(*edge) for edge in live), *waits]
        if live:
            merge.proto.attr["N"].i = len(live)


def _is_unit_uniform(node: Node, scalars: Scalars) -> bool:
    """`tf.random.uniform` multiplies by the range and adds the minimum, even where they are 1 and 0."""
    for ops, neutral in ((_ADDING_OPS, 0), (("Mul",), 1)):
        node = node.origin(COPYING_OPS)
        if node.op in ops and len(node.inputs) == 2 and scalars.of(node.inputs[1]) == neutral:
            node = node.inputs[0]
    return node.op in ("RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2")


def _keeps_all(mask: Node, scalars: Scalars) -> bool:
    mask = mask.origin({"Cast", "Identity"})
    if mask.op == "GreaterEqual" and len(mask.inputs) == 2:
        return bool(scalars.of(mask.inputs[1]) == 0) and _is_unit_uniform(mask.inputs[0], scalars)
    if mask.op == "Floor" and mask.inputs and (total := mask.inputs[0]).op in _ADDING_OPS and len(total.inputs) == 2:
        return bool(scalars.of(total.inputs[0]) == 1) and _is_unit_uniform(total.inputs[1], scalars)
    return False


def remove_idle_dropouts(draft: GraphDraft) -> None:
    """They change nothing, but draw random numbers, which most other runtimes lack."""
    top = draft.top()
    scalars, removed = Scalars(top.graph), []
    for node in top.wiring.with_op(("Mul", "RealDiv", "Select", "SelectV2")):
        kept, mask = (1, 0) if node.op.startswith("Select") else (0, 1)
        if len(node.inputs) < 2:
            continue
        if node.op != "RealDiv" and _keeps_all(node.inputs[mask], scalars):
            removed.append(node.name.rpartition("/")[0] or node.name)
        elif kept or "dropout" not in node.name.lower() or scalars.of(node.inputs[1]) != 1:
            continue
        elif scalars.of(node.inputs[0]) is not None or node.inputs[0].op == "RandomUniform":
            continue  # a part of the scale or of the mask
        _pass_on(node, [data_inputs(node.proto)[kept], *control_inputs(node.proto)])
    draft.record("left out, as a dropout that keeps everything", removed)


def drop_idle_waits(draft: GraphDraft) -> None:
    """Waiting for a constant orders nothing, but keeps it in the file."""
    idle: set[Node] = set()
    for node in draft.top().wiring.order:
        if not idle.isdisjoint(node.controls):
            waits = (f"^{other.name}" for other in node.controls if other not in idle)
            node.proto.input[:] = [*data_inputs(node.proto), *waits]
        if node.op in ("Const", "Identity", "NoOp") and idle.issuperset(node.inputs + node.controls):
            idle.add(node)
