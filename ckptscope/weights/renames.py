"""Which tensor a renamed one most likely is. Shape, dtype and role must agree."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import lru_cache

from ckptscope.model.names import natural, without_suffixes
from ckptscope.model.object_graph import readable_key
from ckptscope.model.pairing import Pairing
from ckptscope.model.tensor import Tensor

Pair = tuple[Tensor, Tensor]
Likeness = Callable[[list[str], str], Hashable]  # of a path and an own name
_DEEPEST = 16
# What TensorFlow 1.0 and 1.2 did to the names in recurrent cells, and what tf.layers calls the layers of slim.
_RETIRED = {
    "weights": "kernel", "W_0": "kernel", "Matrix": "kernel", "biases": "bias", "B": "bias", "Bias": "bias",
    "Linear": "", "RNN": "rnn", "BiRNN": "bidirectional_rnn", "FW": "fw", "BW": "bw", "Gates": "gates",
    "Candidate": "candidate", "BasicLSTMCell": "basic_lstm_cell", "LSTMCell": "lstm_cell", "GRUCell": "gru_cell",
    "BasicRNNCell": "basic_rnn_cell", "MultiRNNCell": "multi_rnn_cell", "fully_connected": "dense", "Conv": "conv2d",
    "BatchNorm": "batch_normalization", "depthwise_weights": "depthwise_kernel",
    "pointwise_weights": "pointwise_kernel",
}  # fmt: skip


@lru_cache(maxsize=4096)
def _respelled(part: str) -> str:
    stem = part if part in _RETIRED else without_suffixes(part)
    return _RETIRED[stem] + part[len(stem) :] if stem in _RETIRED else re.sub(r"^Cell(\d+)$", r"cell_\1", part)


def path_of(key: str) -> list[str]:
    return readable_key(key).split("/")


def modern(path: list[str]) -> tuple[str, ...]:
    """The path as a later TensorFlow spells it."""
    return tuple(filter(None, map(_respelled, path)))


def _last(own_name: str) -> str:
    return own_name.rpartition("/")[2].lstrip("_")


def _likenesses(depth: int, across_keras: bool) -> Iterator[tuple[Likeness, bool]]:
    """The strongest evidence first, each with whether several look-alikes may be paired in their order."""
    yield (lambda path, _: modern(path)), False
    if across_keras:
        yield (lambda _, own: _last(own)), True
    # Before the common ends, or `dense_1` and `dense_2` saved as `dense` and `dense_1` would be paired crosswise.
    yield (lambda path, _: without_suffixes("/".join(path))), True
    for kept in range(depth, 1, -1):
        yield (lambda path, _, kept=kept: tuple(path[-kept:])), False  # type: ignore[misc]
    for at in range(depth):
        yield (lambda path, _, at=at: (*path[:at], "", *path[at + 1 :])), False  # type: ignore[misc]
    yield (lambda _, own: own), False
    yield (lambda path, _: without_suffixes("/".join(modern(path)[-2:]))), True
    yield (lambda path, _: modern(path)[-1:]), False


def pair_renamed(
    saved: Iterable[Tensor], wanted: Iterable[Tensor], own_names: Mapping[Tensor, str], *, across_keras: bool = False
) -> dict[Pair, bool]:
    """Each pair, and whether order had a say in it. `own_names` are those that the variables had in their program."""
    pairing = Pairing(*(sorted(side, key=lambda tensor: natural(tensor.name)) for side in (saved, wanted)))
    paths = {tensor: path_of(tensor.name) for tensor in (*pairing.only_a, *pairing.only_b)}
    depth = min(_DEEPEST, max((len(paths[tensor]) for tensor in pairing.only_b), default=0))
    pairs: dict[Pair, bool] = {}
    for likeness, in_order in _likenesses(depth, across_keras):
        free = (*pairing.only_a, *pairing.only_b) if pairing.is_open else ()
        marks = {t: (likeness(paths[t], own_names.get(t, t.label)), t.shape, t.dtype, t.role) for t in free}
        pairs |= dict.fromkeys(pairing.match(marks.get, uniquely=True), False)
        if in_order:
            pairs |= dict.fromkeys(pairing.match(marks.get), True)
    # A bias that fits means nothing where the kernels beside it do not.
    offered, asked = _by_scope(pairing.only_a), _by_scope(pairing.only_b)
    return {
        (old, new): by_order
        for (old, new), by_order in pairs.items()
        if offered[tuple(paths[old][:-1])].isdisjoint(asked[tuple(paths[new][:-1])])
    }


def _by_scope(tensors: Iterable[Tensor]) -> dict[tuple[str, ...], set[tuple[str, ...]]]:
    """The last names of the weights in each scope."""
    found: dict[tuple[str, ...], set[tuple[str, ...]]] = defaultdict(set)
    for path in (path_of(tensor.name) for tensor in tensors if tensor.role == "weight"):
        found[tuple(path[:-1])].add(modern(path[-1:]))
    return found
