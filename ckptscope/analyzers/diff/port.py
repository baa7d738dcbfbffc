"""A model against its port to another framework: the weights, and not the graph."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ckptscope.analyzers.diff.result import ComparedFile, Difference, FoldedChange, PortPair, PortVerdict, TensorChange
from ckptscope.analyzers.diff.scope import Scope
from ckptscope.errors import UnsupportedError
from ckptscope.findings import codes
from ckptscope.formats.dtypes import is_float
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis, Finding
from ckptscope.model.progress import Progress
from ckptscope.model.tensor import Tensor
from ckptscope.model.wording import counted, listed
from ckptscope.weights.gap import Gap, Tolerance
from ckptscope.weights.matching import WeightSet
from ckptscope.weights.porting.outcome import Outcome, Placement
from ckptscope.weights.porting.pairing import pair_port
from ckptscope.weights.porting.source import SourceWeight
from ckptscope.weights.porting.values import holds_reals
from ckptscope.weights.relevance import is_essential

_CODES = {
    "lost": codes.PORT_LOST,
    "stale": codes.PORT_STALE,
    "permuted": codes.PORT_PERMUTED,
    "ruined": codes.PORT_RUINED,
}
_FEWEST_WEIGHT_LIKE = 8  # values; a graph has smaller constants of its own


def _is_data(tensor: Tensor) -> bool:
    """In a port's graph, as opposed to a setting, or the scales of a quantized tensor."""
    return tensor.elements > 1 and not tensor.name.endswith(("_scale", "_zero_point"))


def _ported(source: Artifact) -> list[Tensor]:
    """What the model computes with."""
    tensors = [tensor for tensor in WeightSet.of(source).tensors if is_essential(tensor)]
    return [tensor for tensor in tensors if _is_data(tensor)] if source.port and source.port.ops else tensors


def _transform(weight: SourceWeight, placement: Placement) -> str:
    steps, matches = list(placement.steps), [match for match in placement.matches if match.orders]
    if placement.is_indirect or not matches:
        return ", ".join(steps)
    tensor, order = matches[0].part.tensor, min(matches[0].orders)
    layout = []
    if matches[1:]:
        layout.append(f"split in {len(matches)}" if len({m.part.tensor for m in matches}) > 1 else "")
    if sum(match.part.size for match in matches) < tensor.elements:
        layout.append("fused with others")
    if order != tuple(sorted(order)):
        axes = [axis for group in order for axis in weight.axes[group]]
        layout.append("transposed" if len(axes) == 2 else f"transposed to axes {','.join(map(str, axes))}")
    elif tensor.shape != weight.tensor.shape and not layout:
        layout.append("reshaped")
    if tensor.quantization and not is_float(tensor.dtype):
        steps.append(f"{tensor.dtype} per {'tensor' if tensor.quantization.axis is None else 'channel'}")
    elif tensor.dtype != weight.tensor.dtype:
        steps.append(tensor.dtype)
    return ", ".join(filter(None, [*layout, *steps])) or "none"


def _verdict(placement: Placement) -> PortVerdict:
    if placement.fault:
        return placement.fault.kind
    return "omitted" if placement.is_omitted else "unknown" if placement.doubt and not placement.matches else "faithful"


def _pair(weight: SourceWeight, placement: Placement) -> PortPair:
    tensors = list(dict.fromkeys(match.part.tensor for match in placement.matches))
    errors = [match.deviation.largest for match in placement.matches if not math.isnan(match.deviation.largest)]
    steps = [abs(scale) for tensor in tensors if tensor.quantization for scale in tensor.quantization.scales]
    return PortPair(
        weight.tensor.name,
        tensors[0].name if tensors else None,
        weight.tensor.label,
        tuple(tensor.name for tensor in tensors),
        _transform(weight, placement),
        max(errors, default=None),
        max(steps, default=None),
        _verdict(placement),
        placement.doubt,
    )


def _change(weight: SourceWeight, placement: Placement) -> TensorChange:
    assert placement.fault
    own, port = weight.tensor, placement.matches[0].part.tensor if placement.matches else None
    deviations = [match.deviation for match in placement.matches if match.deviation.differing]
    gap = None
    if deviations and not placement.is_indirect:
        gap = Gap(sum(d.differing for d in deviations), own.elements, max(d.largest for d in deviations))
    dtype_b, shape_b = (port.dtype, port.shape) if port else (None, None)
    kind, detail = placement.fault
    return TensorChange(
        own.name,
        port.name if port else None,
        own.label,
        own.role,
        kind,
        own.dtype,
        dtype_b,
        own.shape,
        shape_b,
        gap,
        detail,
    )


def _unpaired(outcome: Outcome, has_graph: bool) -> list[str]:
    """A graph has constants of its own. Those that are small or all one value are no weights."""
    names = []
    for part in outcome.index.unpaired():
        tensor = part.tensor
        is_weight_like = part.size >= _FEWEST_WEIGHT_LIKE and np.ptp(outcome.index.sample(part))
        if is_essential(tensor) and (not has_graph or (tensor.uses and _is_data(tensor) and is_weight_like)):
            names.append(tensor.name)
    return list(dict.fromkeys(names))


def _findings(
    changes: list[TensorChange], pairs: list[PortPair], outcome: Outcome, port: Artifact
) -> Iterator[Finding]:
    for kind, code in _CODES.items():
        if faulty := [change for change in changes if change.change == kind]:
            yield code((change.name for change in faulty), labels=[change.label for change in faulty])
    if omitted := [pair for pair in pairs if pair.verdict == "omitted"]:
        yield codes.PORT_OMITS_HEAD((pair.name for pair in omitted), labels=[pair.label for pair in omitted])
    doubts = defaultdict(list)
    for pair in pairs:
        doubts[pair.doubt].append(pair)
    for doubt, doubted in doubts.items():
        if doubt:
            yield codes.PORT_AMBIGUOUS((p.name for p in doubted), labels=[p.label for p in doubted], doubt=doubt)
    unreadable = outcome.unreadable | outcome.index.unreadable
    if unreadable:
        message = f"{counted(len(unreadable), 'tensor')} could not be compared: {next(iter(unreadable.values()))}"
        yield codes.UNREADABLE_TENSOR.saying(message, (tensor.name for tensor in unreadable))


def _summary(changes: list[TensorChange], pairs: list[PortPair], is_complete: bool) -> str:
    total = counted(len(pairs), "weight")
    if len(changes) == len(pairs):
        return f"The port holds none of the source's {total} as it should; it may be a port of another model."
    if changes:
        first = f"{changes[0].label} is {changes[0].change}"
        others = f", and {len(changes) - 1:,} more of {total} differ" if changes[1:] else ""
        return f"The port is not faithful: {first}{others}."
    if not is_complete:
        return "The weights that could be read agree, but not all could be."
    if doubted := sum(bool(pair.doubt) for pair in pairs):
        return f"The port is faithful in {len(pairs) - doubted:,} of {total}; {doubted:,} cannot be judged in full."
    omitted = sum(pair.verdict == "omitted" for pair in pairs)
    held = f"{len(pairs) - omitted:,} of the source's {total}" if omitted else f"all {total} of the source"
    return f"The port is faithful: it holds {held}, to within its own rounding."


def compare_port(
    source: Artifact, port: Artifact, scope: Scope, tolerance: Tolerance, progress: Progress
) -> Analysis[Difference]:
    scope.check((name for tensor in source.tensors.values() for name in (tensor.name, tensor.label)), source.path)
    ported = _ported(source)
    reals = list(filter(holds_reals, ported))
    if not any(scope.holds(tensor.name, tensor.label) for tensor in reals):
        raise UnsupportedError(source.path, f"holds no weights to compare with those of {port.path}")
    outcome, has_graph = pair_port(source, reals, port, tolerance, progress), bool(port.port and port.port.ops)
    weights = [weight for weight in outcome.weights if scope.holds(weight.tensor.name, weight.tensor.label)]
    placed = [(weight, outcome.placements[weight]) for weight in weights if weight in outcome.placements]
    pairs = [_pair(*entry) for entry in placed]
    changes = [_change(weight, placement) for weight, placement in placed if placement.fault]
    findings = list(_findings(changes, pairs, outcome, port))
    if not scope.names and (unpaired := _unpaired(outcome, has_graph)):
        findings.append(codes.PORT_EXTRA(unpaired))
    unchecked = ["the graph: which ops the port computes with its weights, and how its input is prepared"]
    if others := [tensor.label for tensor in ported if tensor.elements and not holds_reals(tensor)]:
        unchecked.append(f"{counted(len(others), 'tensor')} of integers or strings: {listed(others, 2)}")
    is_complete = source.is_whole and port.is_whole and not (outcome.unreadable or outcome.index.unreadable)
    result = Difference(
        summary=_summary(changes, pairs, is_complete) if pairs else "No weight of the source could be read.",
        a=ComparedFile(source.path, source.kind, source.port.producer if source.port else source.producer),
        b=ComparedFile(port.path, port.kind, port.port.producer if port.port else None),
        same_structure=not any(change.change == "lost" and not change.name_b for change in changes),
        same_values=False if changes else True if is_complete else None,
        changes=tuple(FoldedChange("tensor", "cause", c.label, f"{c.change}: {c.detail}", 1) for c in changes),
        graph=(),
        settings=(),
        tensors=tuple(changes),
        nodes_compared=0,
        tensors_compared=len(pairs),
        paired_by_order={},
        noise=(),
        pairs=tuple(pairs),
    )
    return Analysis(result, tuple(findings), tuple(unchecked))
