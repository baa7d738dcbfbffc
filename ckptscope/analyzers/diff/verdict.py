"""Turns a comparison into its answer: a sentence, folded changes and findings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ckptscope.analyzers.diff.compare import Comparison
from ckptscope.analyzers.diff.folding import fold
from ckptscope.analyzers.diff.result import Difference, FoldedChange, LiveRun, Side, TensorChange
from ckptscope.model.finding import Analysis, Finding
from ckptscope.model.role import TENSOR_ROLES
from ckptscope.model.wording import counted, listed


def _structure_sentence(found: Comparison, changes: Sequence[FoldedChange]) -> str:
    if not changes:
        return "Same structure" if found.graphs or found.has_configs else "Same tensor names and shapes"
    if any(change.kind == "rename" for change in changes) and not any(change.kind == "cause" for change in changes):
        return f"Same structure under other names, such as {next(c.place for c in changes if c.kind == 'rename')}"
    leading = [change for change in changes if change.kind == changes[0].kind]
    ways = f" in {len(leading):,} ways, first" if leading[1:] else ""
    return f"The structure differs{ways} at {leading[0].place} ({leading[0].text})"


def _values_clause(found: Comparison, differing: Sequence[TensorChange], has_other_initial_values: bool) -> str:
    if found.structure_only:
        return "values were left out"
    if differing and found.tensors:
        what = (
            "weights differ" if any(t.role in ("weight", "state") for t in differing) else "only training state differs"
        )
        return f"{what} ({len(differing):,} of {counted(len(found.tensors.paired_names), 'tensor')})"
    if has_other_initial_values:
        return "initial values differ"
    if found.unreadable:
        return f"{counted(len(found.unreadable), 'tensor')} could not be read"
    if not found.tensors or not found.tensors.paired_names:
        return "no weights to compare"
    is_partial = any(tensor.change in ("only_a", "only_b", "shape") for tensor in found.tensors.changes)
    return ("the other weights are equal" if is_partial else "same weights") + (
        " within the tolerance" if any(found.tolerance) else ""
    )


def _read_findings(found: Comparison) -> Iterator[Finding]:
    by_cause: dict[tuple[str, str], list[str]] = {}
    for name, error in found.unreadable.items():
        by_cause.setdefault((error.code, error.file), []).append(name)
    for names in by_cause.values():
        message = f"{counted(len(names), 'tensor')} could not be compared: {found.unreadable[names[0]]}"
        yield Finding("unreadable-values", "error", message, tuple(names))


def _live_findings(live: LiveRun | None) -> Iterator[Finding]:
    if live and live.first:
        message = f"In TensorFlow {live.tensorflow} the models first diverge at {live.first.node}."
        yield Finding("runs-diverge", "error", message, (live.first.node,))
    elif live and live.outputs:
        message = f"In TensorFlow {live.tensorflow} the outputs differ, though every node that both have agrees."
        yield Finding("runs-diverge", "error", message, tuple(live.outputs))


def judge(found: Comparison, live: LiveRun | None = None) -> Analysis[Difference]:
    graph = found.graph_changes
    tensors = found.tensors.changes if found.tensors else []
    tensors = sorted(
        tensors, key=lambda t: (t.change == "values", TENSOR_ROLES.index(t.role) if t.role != "state" else 0)
    )
    folded = fold(graph, found.settings, tensors)
    structural = [change for change in folded if change.kind != "values"]
    differing = [tensor for tensor in tensors if tensor.values]
    initial = [change.node for change in graph if change.kind == "values"]
    findings = [*_read_findings(found), *_live_findings(live)]
    if structural:
        places = [change.node or change.function or "" for change in graph if change.kind != "values"]
        places += [change.name for change in found.settings] + [t.name for t in tensors if t.change != "values"]
        message = f"The structure differs in {counted(sum(change.places for change in structural), 'place')}."
        findings.append(Finding("structure-differs", "error", message, tuple(dict.fromkeys(places))))
    if differing or initial:
        labels = [tensor.label for tensor in differing] + initial
        message = f"The values differ in {counted(len(labels), 'tensor')}: {listed(labels, 2)}."
        findings.append(Finding("values-differ", "error", message, (*(t.name for t in differing), *initial)))
    within = f" within {listed(found.scope.names)}" if found.scope.names else ""
    structure, values = _structure_sentence(found, structural), _values_clause(found, differing, bool(initial))
    is_known = found.tensors is not None and not found.structure_only and not found.unreadable
    result = Difference(
        summary=f"{structure}; {values}." if structural else f"{structure}{within}, {values}.",
        a=Side(found.a.path, found.a.kind, found.a.producer),
        b=Side(found.b.path, found.b.kind, found.b.producer),
        same_structure=not structural,
        same_values=False if differing or initial else True if is_known else None,
        changes=folded,
        graph=tuple(sorted(graph, key=lambda change: change.kind != "cause")),
        settings=tuple(found.settings),
        tensors=tuple(tensors),
        nodes_compared=sum(graphs.nodes for _, _, graphs in found.graphs),
        tensors_compared=len(found.tensors.paired_names) if found.tensors else 0,
        paired_by_order=found.tensors.by_order if found.tensors else {},
        noise=tuple(found.noise),
        live=live,
    )
    unread = [f"the values of {listed(found.unreadable)}, which cannot be read"] if found.unreadable else []
    return Analysis(result, tuple(findings), (*found.unchecked, *unread))
