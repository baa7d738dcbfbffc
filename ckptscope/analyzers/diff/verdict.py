"""Turns a comparison into its answer: a sentence, folded changes and findings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ckptscope.analyzers.diff.compare import Comparison
from ckptscope.analyzers.diff.flaws import graph_flaws
from ckptscope.analyzers.diff.folding import fold
from ckptscope.analyzers.diff.result import ComparedFile, Difference, FoldedChange, LiveRun, TensorChange
from ckptscope.analyzers.diff.scope import place_of
from ckptscope.findings import codes
from ckptscope.model.finding import Analysis, Finding
from ckptscope.model.wording import counted, listed


def _structure_sentence(found: Comparison, changes: Sequence[FoldedChange]) -> str:
    if not changes:
        return "Same structure" if found.graphs or found.has_configs else "Same tensor names and shapes"
    if any(change.kind == "rename" for change in changes) and not any(change.kind == "cause" for change in changes):
        return f"Same structure under other names, such as {next(c.place for c in changes if c.kind == 'rename')}"
    leading = [change for change in changes if change.kind == changes[0].kind]
    ways = f" in {len(leading):,} ways, first" if leading[1:] else ""
    return f"The structure differs{ways} at {leading[0].place} ({leading[0].text})"


def _values_clause(found: Comparison, differing: Sequence[TensorChange], do_constants_differ: bool) -> str:
    if found.structure_only:
        return "values were left out"
    if differing and found.tensors:
        what = "only training state differs" if found.tensors.only_training_state else "weights differ"
        return f"{what} ({len(differing):,} of {counted(len(found.tensors.paired_names), 'tensor')})"
    if do_constants_differ:
        return "the values of constants differ"
    if found.unreadable:
        return f"{counted(len(found.unreadable), 'tensor')} could not be read"
    if not found.tensors or not found.tensors.paired_names:
        return "no weights to compare"
    is_partial = any(tensor.change in ("only_a", "only_b", "shape") for tensor in found.tensors.changes)
    return ("the other weights are equal" if is_partial else "same weights") + (
        " within the tolerance" if any(found.tolerance) else ""
    )


def _live_sentence(live: LiveRun | None) -> str:
    if live and live.first:
        return f" When run, they first diverge at {place_of(live.first.function, live.first.node)}."
    return "" if not live else " When run, their outputs differ." if live.outputs else " When run, they agree."


def _read_findings(found: Comparison) -> Iterator[Finding]:
    by_cause: dict[tuple[str, str], list[str]] = {}
    reported = {part.path for side in (found.a, found.b) for part in side.parts if part.state != "present"}
    for name, error in found.unreadable.items():
        if error.file not in reported:
            by_cause.setdefault((error.code, error.file), []).append(name)
    for names in by_cause.values():
        message = f"{counted(len(names), 'tensor')} could not be compared: {found.unreadable[names[0]]}"
        yield codes.UNREADABLE_TENSOR.saying(message, names)


def _live_findings(live: LiveRun | None) -> Iterator[Finding]:
    if live and live.first:
        message = f"In TensorFlow {live.tensorflow} the models first diverge at {live.first.node}."
        yield codes.RUNS_DIVERGE.saying(message, [live.first.node])
    elif live and live.outputs:
        message = f"In TensorFlow {live.tensorflow} the outputs differ, though every node that was compared agrees."
        yield codes.RUNS_DIVERGE.saying(message, live.outputs)


def judge(found: Comparison, live: LiveRun | None = None) -> Analysis[Difference]:
    graph = found.graph_changes
    tensors = found.tensors.changes if found.tensors else []
    folded = fold(graph, found.settings, tensors)
    structural = [change for change in folded if change.kind != "values"]
    differing = [tensor for tensor in tensors if tensor.values]
    constants = [change.node for change in graph if change.kind == "values"]
    findings = [*_read_findings(found), *_live_findings(live)]
    for x, y, _ in found.graphs:
        findings += [*graph_flaws(x, found.a.path), *graph_flaws(y, found.b.path)]
    if structural:
        places = [change.node or change.function or "" for change in graph if change.kind != "values"]
        places += [change.name for change in found.settings] + [t.name for t in tensors if t.change != "values"]
        findings.append(
            codes.STRUCTURE_DIFFERS(dict.fromkeys(places), places=sum(change.places for change in structural))
        )
    if differing or constants:
        labels = [tensor.label for tensor in differing] + constants
        message = f"The values differ in {counted(len(labels), 'tensor')}: {listed(labels, 2)}."
        findings.append(codes.VALUES_DIFFER.saying(message, (*(t.name for t in differing), *constants)))
    within = f" within {listed(found.scope.names)}" if found.scope.names else ""
    structure, values = _structure_sentence(found, structural), _values_clause(found, differing, bool(constants))
    is_known = found.tensors is not None and not found.structure_only and not found.unreadable
    result = Difference(
        summary=(f"{structure}; {values}." if structural else f"{structure}{within}, {values}.") + _live_sentence(live),
        a=ComparedFile(found.a.path, found.a.kind, found.a.producer),
        b=ComparedFile(found.b.path, found.b.kind, found.b.producer),
        same_structure=not structural,
        same_values=False if differing or constants else True if is_known else None,
        changes=folded,
        # A change of mode sums up others, which are listed.
        graph=tuple(sorted((c for c in graph if c.field != "mode"), key=lambda change: change.kind != "cause")),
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
