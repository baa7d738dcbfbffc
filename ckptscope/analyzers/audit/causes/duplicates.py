"""Variables that one side has once and the other several times."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from ckptscope.analyzers.audit.causes.cause import Cause, keys, named
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.variable_set import VariableSet
from ckptscope.findings import codes
from ckptscope.formats.dtypes import Shape
from ckptscope.model.names import without_suffixes
from ckptscope.model.object_graph import ObjectGraph
from ckptscope.model.tensor import Tensor
from ckptscope.model.traversal import reachable

BUILD_ONCE = (
    "Build the model once, or call tf.compat.v1.reset_default_graph() or keras.backend.clear_session() before each "
    "build."
)
# With fewer kinds of weights, two copies look just like two equal layers.
_FEWEST_KINDS = 3


def _kinds(weights: Iterable[Tensor]) -> Counter[tuple[str, Shape]]:
    return Counter((without_suffixes(weight.name), weight.shape) for weight in weights)


def built_twice(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    extra = _kinds(
        tensor for tensor in missed if tensor.role == "weight" and plan.outcomes[tensor.name].problem == "absent"
    )
    if plan.mechanism != "name" or not extra:
        return
    first = _kinds(weight for weight in plan.model.weights if not plan.outcomes[weight.name].problem)
    times = extra.total() // max(first.total(), 1)
    if extra == {kind: count * times for kind, count in first.items()}:
        yield Cause(
            codes.BUILT_TWICE,
            f"The model was built {'twice' if times == 1 else f'{times + 1} times'} in one graph.",
            f"Each saved weight has a copy with a numbered name: {named(missed)}. Running a notebook cell again "
            "does this.",
            keys(missed),
            BUILD_ONCE,
        )


def stored_copies(side: VariableSet) -> Iterator[Cause]:
    """A checkpoint whose weights are all there several times, apart only by the suffixes that TensorFlow adds."""
    kinds = _kinds(side.weights if side.layout == "names" else ())
    times = math.gcd(*kinds.values())
    if times > 1 and len(kinds) >= _FEWEST_KINDS and all(name in side.variables for name, _ in kinds):
        copies = [weight for weight in side.weights if weight.name != without_suffixes(weight.name)]
        yield Cause(
            codes.BUILT_TWICE,
            f"It seems to hold {times} copies of one model.",
            f"Every weight recurs under a numbered name, as in {named(copies, 2)}. If the model was built again by "
            "accident, the last copy was trained, and code that builds it once restores the first without an error.",
            keys(copies),
            BUILD_ONCE,
        )


def _keys_below(graph: ObjectGraph, starts: set[int]) -> set[str]:
    seen = reachable(starts, lambda number: graph.nodes[number].children.values())
    return {attribute.key for number in seen for attribute in graph.nodes[number].attributes}


def sharing(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    saved, model = plan.saved.graph, plan.model.graph
    if not (saved and model) or plan.refusal:
        return
    # Objects of the model at an edge whose saved object went to another one.
    passed_over = {
        model.nodes[receiver].children[name]
        for giver, receiver in plan.bound.items()
        for name, child in saved.nodes[giver].children.items()
        if model.nodes[receiver].children.get(name, plan.bound.get(child)) != plan.bound.get(child)
        and child in plan.bound
    }
    below = _keys_below(model, passed_over - set(plan.bound.values()))
    if untied := [tensor for tensor in missed if tensor.name in below]:
        yield Cause(
            codes.SHARING_DIFFERS,
            "The checkpoint shares one object between two places, and the model has a separate one in each.",
            f"Only the first is restored, which leaves out {named(untied)}.",
            keys(untied),
            "Share the object as the saved model did, or assign the second from the first after the restore.",
        )
    first = {receiver: giver for giver, receiver in reversed(plan.bound.items())}
    lost = {
        own.key
        for giver, receiver in plan.bound.items()
        if first[receiver] != giver and (own := saved.nodes[giver].variable)
    }
    if tied := [tensor for tensor in plan.unused if tensor.name in lost]:
        yield Cause(
            codes.SHARING_DIFFERS,
            "The model shares one variable between places that the checkpoint has separate values for.",
            f"The first value wins, and {named(tied)} is dropped.",
            keys(tied),
            "Give each place its own variable, as the saved model did.",
        )
