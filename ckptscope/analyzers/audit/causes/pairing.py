"""Which unused saved variable a missed one of the model most likely is. Shape, dtype and role must agree."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache

from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.variable_set import natural, path_of, unnumbered
from ckptscope.model.tensor import Tensor

Pair = tuple[Tensor, Tensor]  # saved, model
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
    stem = part if part in _RETIRED else unnumbered(part)
    return _RETIRED[stem] + part[len(stem) :] if stem in _RETIRED else re.sub(r"^Cell(\d+)$", r"cell_\1", part)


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
    yield (lambda path, _: unnumbered("/".join(path))), True
    for kept in range(depth, 1, -1):
        yield (lambda path, _, kept=kept: tuple(path[-kept:])), False  # type: ignore[misc]
    for at in range(depth):
        yield (lambda path, _, at=at: (*path[:at], "", *path[at + 1 :])), False  # type: ignore[misc]
    yield (lambda _, own: own), False
    yield (lambda path, _: unnumbered("/".join(modern(path)[-2:]))), True
    yield (lambda path, _: modern(path)[-1:]), False


def pair_up(plan: RestorePlan, missed: list[Tensor], across_keras: bool) -> list[Pair]:
    sides = (plan.saved, plan.model)
    # A key that the model asks for is spoken for, even where it does not fit.
    taken = {outcome.source for outcome in plan.outcomes.values()}
    spare = [tensor for tensor in plan.unused if tensor.name not in taken]
    pools = [{tensor.name: (tensor, path_of(tensor.name)) for tensor in pool} for pool in (spare, missed)]
    depth = min(_DEEPEST, max((len(path) for _, path in pools[1].values()), default=0))
    pairs: list[Pair] = []
    for likeness, in_order in _likenesses(depth, across_keras):
        if not all(pools):
            break
        alike: dict[Hashable, tuple[list[Tensor], list[Tensor]]] = defaultdict(lambda: ([], []))
        for number, pool in enumerate(pools):
            for key, (tensor, path) in pool.items():
                mark = likeness(path, sides[number].own_names[key])
                alike[mark, tensor.shape, tensor.dtype, tensor.role][number].append(tensor)
        for olds, news in alike.values():
            if len(olds) == len(news) and (in_order or len(olds) == 1):
                ordered = (sorted(group, key=lambda tensor: natural(tensor.name)) for group in (olds, news))
                for old, new in zip(*ordered, strict=True):
                    pairs.append((pools[0].pop(old.name)[0], pools[1].pop(new.name)[0]))
    return _whole_layers(
        pairs, [tensor for tensor, _ in pools[1].values()], [tensor for tensor, _ in pools[0].values()]
    )


def _by_scope(tensors: list[Tensor]) -> dict[tuple[str, ...], set[tuple[str, ...]]]:
    """The last names of the weights in each scope."""
    found: dict[tuple[str, ...], set[tuple[str, ...]]] = defaultdict(set)
    for path in (path_of(tensor.name) for tensor in tensors if tensor.role == "weight"):
        found[tuple(path[:-1])].add(modern(path[-1:]))
    return found


def _whole_layers(pairs: list[Pair], unpaired: list[Tensor], spare: list[Tensor]) -> list[Pair]:
    """A bias that fits means nothing where the kernels beside it do not."""
    offered, wanted = _by_scope(spare), _by_scope(unpaired)
    return [
        (old, new)
        for old, new in pairs
        if offered[tuple(path_of(old.name)[:-1])].isdisjoint(wanted[tuple(path_of(new.name)[:-1])])
    ]
