"""The differences between the stored tensors of two artifacts."""

from __future__ import annotations

from dataclasses import dataclass, field

from ckptscope.analyzers.diff.result import Noise, TensorChange
from ckptscope.analyzers.diff.scope import Scope
from ckptscope.errors import CkptscopeError
from ckptscope.model.progress import Progress
from ckptscope.model.tensor import Tensor
from ckptscope.weights.comparison import can_compare, value_gaps
from ckptscope.weights.gap import Gap, Tolerance
from ckptscope.weights.matching import WeightSet, pair_tensors
from ckptscope.weights.relevance import is_training_state

_EXPORT_RECORDS = {"object_graph": "the list of saved objects", "save_counter": "the number of saves"}


@dataclass
class TensorComparison:
    changes: list[TensorChange] = field(default_factory=list)
    noise: list[Noise] = field(default_factory=list)
    paired_names: list[str] = field(default_factory=list)
    by_order: dict[str, str] = field(default_factory=dict)
    only_training_state: bool = True  # whether no value of the model itself differs
    unreadable: dict[str, CkptscopeError] = field(default_factory=dict)
    left_out: list[Tensor] = field(default_factory=list)  # training state that one format keeps and the other does not


def _paired_change(a: Tensor, b: Tensor, gap: Gap | None, names_count: bool) -> TensorChange | None:
    change = TensorChange(a.name, b.name, a.label, a.role, "values", a.dtype, b.dtype, a.shape, b.shape, gap)
    if a.shape != b.shape:
        return change._replace(change="shape")
    if a.dtype != b.dtype:
        return change._replace(change="dtype")
    # Keras 3 exports this list from a set, in any order.
    if names_count and a.name != b.name and not a.name.startswith("_all_variables/"):
        return change._replace(change="name")
    return change if gap else None


def compare_tensors(
    a: WeightSet, b: WeightSet, scope: Scope, tolerance: Tolerance | None, same_kind: bool, progress: Progress
) -> TensorComparison:
    """Without a `tolerance`, no value is read. Only artifacts of the `same_kind` keep the same training state."""
    pairing, by_order = pair_tensors(a, b)
    pairs = [(x, y) for x in a.tensors if (y := pairing.pairs.get(x)) and scope.holds(x.name, x.label, y.name, y.label)]
    found, same_naming = TensorComparison(), a.naming == b.naming
    found.by_order = {x.name: y.name for x, y in by_order if scope.holds(x.name, x.label, y.name, y.label)}
    gaps: dict[Tensor, Gap | None] = {}
    if tolerance is not None:
        for (x, _), outcome in value_gaps([pair for pair in pairs if can_compare(*pair)], tolerance, progress):
            if isinstance(outcome, CkptscopeError):
                found.unreadable[x.name] = outcome
            else:
                gaps[x] = outcome
    for x, y in pairs:
        change = _paired_change(x, y, gaps.get(x), same_naming)
        if x.purpose not in _EXPORT_RECORDS:
            found.paired_names.append(x.name)
            found.changes += [change] if change else []
        elif change:
            found.noise.append(Noise(x.label, "values", None, None, _EXPORT_RECORDS[x.purpose]))
    for t in (t for t in (*pairing.only_a, *pairing.only_b) if scope.holds(t.name, t.label)):
        if t.purpose in _EXPORT_RECORDS:
            continue
        if not (same_naming and same_kind) and is_training_state(t):
            found.left_out.append(t)
        elif t in pairing.only_a:
            found.changes.append(TensorChange(t.name, None, t.label, t.role, "only_a", t.dtype, None, t.shape, None))
        else:
            found.changes.append(TensorChange(t.name, t.name, t.label, t.role, "only_b", None, t.dtype, None, t.shape))
    incidental = {tensor.name for tensor in (*a.tensors, *b.tensors) if is_training_state(tensor)}
    found.changes.sort(key=lambda change: (change.change == "values", change.name in incidental))
    found.only_training_state = all(change.name in incidental for change in found.changes if change.values)
    return found
