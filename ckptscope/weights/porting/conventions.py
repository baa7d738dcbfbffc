"""Holds each pair against the conventions of the whole port. A weight can have the right values in the wrong place."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from ckptscope.model.names import natural, unnumbered
from ckptscope.model.tensor import Tensor
from ckptscope.weights.porting.outcome import Fault, Outcome, Placement
from ckptscope.weights.porting.parts import WHOLE, Order
from ckptscope.weights.porting.search import Match
from ckptscope.weights.porting.source import SourceWeight, split_name

# Whether an op takes its matrix as outputs by inputs, which is the transpose of TensorFlow's.
_TAKES_TRANSPOSED = {
    **dict.fromkeys(("FULLY_CONNECTED", "LSTM", "GRU", "RNN", "UNIDIRECTIONAL_SEQUENCE_LSTM"), True),
    **dict.fromkeys(("Gemm", "MatMul", "MatMulInteger", "_FusedMatMul"), False),
}
_TORCH_KERNEL = re.compile(r"(^|[._])weight(_(ih|hh)(_l\d+)?(_reverse)?)?$")
_TORCH_RECURRENT = re.compile(r"(weight|bias)_(ih|hh)")
# By the number of gates, where each of Keras's gates lies.
_ONNX_GATES, _TORCH_GATES = {3: (0, 1, 2), 4: (0, 2, 3, 1)}, {3: (1, 0, 2), 4: (0, 1, 2, 3)}
_TFLITE_GATES = {position: gate for first in (1, 5, 12) for gate, position in enumerate(range(first, first + 4))}
_PROJECTION = re.compile(r"(?<![a-z])(?:(query|q(?=[._/]))|(key|k(?=[._/]))|(value|v(?=[._/])))(?![a-z])")
_ONNX_BATCH_NORM = ("", "gamma", "beta", "mean", "variance")
_SAME_VARIABLE = {"kernel": "gamma", "bias": "beta"}
_Sound = dict[SourceWeight, Placement]
_Vote = tuple[frozenset[Order], frozenset[Order]]  # the orders that give the values, and those that give the shape


def _is_transposing(tensor: Tensor) -> bool | None:
    """None for a tensor that no known op takes as a matrix."""
    use = tensor.uses[0] if tensor.uses else None
    if not use or use.op not in _TAKES_TRANSPOSED or not use.position:
        return None
    return _TAKES_TRANSPOSED[use.op] != bool(dict(use.attributes).get("transB"))


def _vote(weight: SourceWeight, match: Match) -> tuple[Hashable, _Vote]:
    """The kernels that must agree with this one, and its own layout as if its op took TensorFlow's."""
    tensor, rank = match.part.tensor, len(weight.shape)
    is_transposing = _is_transposing(tensor) if rank == 2 and not weight.is_depthwise else None
    orders, possible = (frozenset(o[::-1] if is_transposing else o for o in found) for found in match[1:3])
    op = "" if is_transposing is not None or not tensor.uses else tensor.uses[0].op.removeprefix("_Fused")
    return (rank, weight.is_depthwise, op), (orders, possible)


def _usual_order(weight: SourceWeight, match: Match) -> Order | None:
    """Of a kernel, where the op or the name says which framework it is for."""
    tensor, rank = match.part.tensor, len(weight.shape)
    if weight.is_depthwise or not weight.is_channels_last:
        return None
    if rank > 2:
        is_torch = not tensor.uses and _TORCH_KERNEL.search(tensor.name)
        return (2, 1, 0) if is_torch and len(tensor.shape) == len(weight.tensor.shape) else None
    if _is_transposing(tensor) is not None or (not tensor.uses and tensor.name.endswith("kernel")):
        return 0, 1
    return (1, 0) if not tensor.uses and _TORCH_KERNEL.search(tensor.name) else None


def _follows(own: _Vote, votes: Counter[_Vote], usual: Order | None) -> bool | None:
    """Whether it has the layout of the others. Kernels whose shape leaves no choice count first."""
    orders, possible = own

    def tally(only_forced: bool) -> tuple[int, int]:
        counted = [(theirs, n) for (theirs, choices), n in votes.items() if theirs == choices or not only_forced]
        return sum(n for theirs, n in counted if theirs & orders), sum(
            n for theirs, n in counted if theirs & possible and not theirs & orders
        )

    agreeing, opposing = tally(only_forced=True)
    if agreeing or opposing:
        return None if agreeing and opposing else bool(agreeing)
    if usual:
        return usual in orders
    agreeing, opposing = tally(only_forced=False)
    return None if agreeing == opposing or agreeing + opposing < 2 else agreeing > opposing


def _check_layouts(sound: _Sound) -> None:
    votes: dict[Hashable, Counter[_Vote]] = defaultdict(Counter)
    kernels = [(w, p, m) for w, p in sound.items() if not (w.is_vector or w.is_embedding) for m in p.matches]
    for weight, _, match in kernels:
        kind, vote = _vote(weight, match)
        votes[kind][vote] += 1
    for weight, placement, match in kernels:
        kind, vote = _vote(weight, match)
        if weight.is_depthwise or vote[0] == vote[1] or match.part.tensor.purpose == "embedding":
            continue
        follows = _follows(vote, votes[kind], _usual_order(weight, match))
        if follows is None:
            placement.doubt = "its shape fits either way round, and the other kernels do not settle which is meant"
        elif not follows:
            placement.fault = Fault("permuted", "it is the wrong way round for this port, which its shape hides")


def _gate_places(gates: int, placement: Placement) -> tuple[int, ...] | None:
    """Where each gate lies in the port; None where they are tensors of their own that no known op takes."""
    matches = placement.matches
    if len(matches) % gates:
        is_ordered = _is_in_order(placement)
        return tuple(range(gates)) if is_ordered else ()
    if matches[0].part.cut != WHOLE:
        places = tuple(match.part.number % gates for match in matches)
        return places[:gates] if places == places[:gates] * (len(places) // gates) else ()
    uses = [[_TFLITE_GATES.get(use.position) for use in m.part.tensor.uses if "LSTM" in use.op] for m in matches]
    return tuple(gate if gate in found else -1 for gate, found in enumerate(uses)) if all(uses) else None


def _is_in_order(placement: Placement) -> bool:
    """Whether those of its parts that share a tensor of the port kept their order."""
    numbers = defaultdict(list)
    for match in placement.matches:
        numbers[match.part.tensor].append(match.part.number)
    return all(found == sorted(found) for found in numbers.values())


def _check_gates(sound: _Sound) -> None:
    places = {w: found for w, p in sound.items() if w.gates and (found := _gate_places(w.gates, p)) is not None}
    for weight, found in places.items():
        assert weight.gates
        tensor, placement = sound[weight].matches[0].part.tensor, sound[weight]
        if tensor.uses:
            wanted = _ONNX_GATES[weight.gates] if tensor.uses[0].op in ("LSTM", "GRU") else tuple(range(weight.gates))
        elif _TORCH_RECURRENT.search(tensor.name):
            wanted = _TORCH_GATES[weight.gates]
        elif split_name(tensor.name)[1] == weight.variable and "cell" in tensor.name:
            wanted = tuple(range(weight.gates))
        else:
            wanted = Counter(o for w, o in places.items() if w.gates == weight.gates).most_common(1)[0][0]
            placement.doubt = "nothing in the port says which order of gates it is meant to have"
        if not _is_same_arrangement(weight, found, wanted):
            placement.fault, placement.doubt = (
                Fault("permuted", "its gates are not in the order that the port needs"),
                None,
            )
        elif found != tuple(range(weight.gates)):
            placement.steps += ("gates reordered",)
    for weight, placement in sound.items():
        # Parts that fill one tensor, which the whole did not match, are interleaved: a window turned on its side.
        tensors = {match.part.tensor for match in placement.matches}
        is_interleaved = bool(placement.matches[1:]) and [tensor.elements for tensor in tensors] == [weight.size]
        is_moved = is_interleaved or not _is_in_order(placement)
        if is_moved and not weight.gates and not _TORCH_RECURRENT.search(weight.tensor.name):
            placement.fault = Fault("permuted", "the port has its parts in another order")


def _is_same_arrangement(weight: SourceWeight, found: Order, wanted: Order) -> bool:
    """Gates with equal values, as an untrained bias has, can be matched either way."""
    if found == wanted or not weight.is_vector or sorted(found) != sorted(wanted):
        return found == wanted
    gates = weight.read().reshape(-1, len(wanted), weight.size // (6 if weight.tensor.shape[1:] else len(wanted)))
    return all((gates[:, found.index(place)] == gates[:, wanted.index(place)]).all() for place in wanted)


def _projection(name: str) -> int | None:
    """0, 1 or 2 for attention's query, key or value."""
    found = list(_PROJECTION.finditer(name.replace(".ATTRIBUTES", "")))
    return (found[0].lastindex or 1) - 1 if len(found) == 1 else None


def _misplaced(weight: SourceWeight, match: Match, names: dict[str, SourceWeight]) -> bool:
    """Whether the port's name or op says that this is another variable."""
    tensor, own = match.part.tensor, _projection(weight.tensor.label)
    if match.part.cut.parts == 3 and own is not None:
        return match.part.number != own
    if tensor.name in names:
        return names[tensor.name] is not weight
    if tensor.uses:
        use = tensor.uses[0]
        variable = _ONNX_BATCH_NORM[use.position] if use.op == "BatchNormalization" and use.position < 5 else ""
    elif None not in (own, _projection(tensor.name)) and own != _projection(tensor.name):
        return True
    else:
        variable = split_name(tensor.name)[1]
    mine, theirs = (_SAME_VARIABLE.get(name, name) for name in (weight.variable, variable))
    return weight.is_vector and bool(mine and theirs) and mine != theirs


def _check_places(sound: _Sound, outcome: Outcome) -> None:
    stored = {tensor.name for tensor in outcome.index.places}
    namings = ({getattr(w.tensor, name): w for w in outcome.weights} for name in ("name", "label"))
    names = next((naming for naming in namings if naming.keys() <= stored), {})
    for weight, placement in sound.items():
        if len(placement.matches) == 1 and _misplaced(weight, match := placement.matches[0], names):
            placement.fault = Fault("permuted", f"its values are in {match.part.tensor.name}, which is for another")


def _home(placement: Placement) -> Hashable:
    """The port's layer: the op that takes the tensor, or the scope of its name."""
    tensor = placement.matches[0].part.tensor
    return tensor.uses[0].node if tensor.uses else split_name(tensor.name)[0] or None


def _crossed(sound: _Sound) -> Iterator[list[SourceWeight]]:
    """Kernels of one shape whose biases went to one another's layers."""
    layers = [w for w, p in sound.items() if not w.is_vector and w.bias in sound and len(p.matches) == 1]
    kernel_at = {_home(sound[weight]): weight for weight in layers}
    groups = defaultdict(list)
    for weight in layers:
        assert weight.bias
        home = _home(sound[weight.bias])
        if home is not None and home != _home(sound[weight]) and home in kernel_at:
            groups[weight.outputs].append(weight)
    return (group for group in groups.values() if group[1:])


def _check_layers(sound: _Sound) -> None:
    def rank(weight: SourceWeight) -> tuple[int, str]:
        tensor = sound[weight].matches[0].part.tensor
        return tensor.uses[0].node if tensor.uses else 0, natural(tensor.name)

    for kernels in _crossed(sound):
        biases = [kernel.bias for kernel in kernels if kernel.bias]
        moved = [group for group in (kernels, biases) if group != sorted(group, key=rank)] or [kernels, biases]
        for weight in (weight for group in moved for weight in group):
            sound[weight].fault = Fault("permuted", "the port has it in another layer")
    # Numbered layers of one kind keep their order, though nothing forces them to.
    series = defaultdict(list)
    for weight, placement in sound.items():
        tensor = placement.matches[0].part.tensor
        if not (weight.is_vector or tensor.uses or placement.fault):
            series[unnumbered(weight.tensor.label), unnumbered(tensor.name), weight.shape].append(weight)
    for weights in series.values():
        by_port = sorted(weights, key=rank)
        if by_port != sorted(weights, key=lambda weight: natural(weight.tensor.label)):
            for weight in (weight for weight, other in zip(weights, by_port, strict=True) if weight is not other):
                sound[weight].doubt = "the port has it at another place in the order of layers of its shape"


def check_conventions(outcome: Outcome) -> None:
    placed = ((weight, outcome.placements.get(weight)) for weight in outcome.weights)
    sound = {w: p for w, p in placed if p and p.matches and not p.fault and not p.is_indirect}
    _check_layouts(sound)
    _check_gates(sound)
    # Where two weights are equal, it is arbitrary which of them went where.
    samples = Counter(placement.matches[0].sample.tobytes() for placement in sound.values())
    distinct = {
        w: p
        for w, p in sound.items()
        if samples[p.matches[0].sample.tobytes()] == 1 and len(set(p.matches[0].sample)) > 1
    }
    _check_places(distinct, outcome)
    _check_layers(distinct)
