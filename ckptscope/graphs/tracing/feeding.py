"""The shapes with which a graph is fed."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np

from ckptscope.formats.dtypes import Shape
from ckptscope.graphs import shapes
from ckptscope.graphs.ops import SOURCE_OPS
from ckptscope.graphs.shapes import MaybeShape
from ckptscope.graphs.tracing.steps import INPUT, Step, Value
from ckptscope.model.graph import attribute

_SETTING = re.compile(
    r"(^|/)train(ing)?(_\d+)?$|is_?train|(^|[/_])(phase|keep|keepprob|drop|dropout|rate|lr|temperature)($|_)",
    re.IGNORECASE,
)
_LAST_PRODUCER_WITHOUT_SCALARS = 21  # until then, a placeholder's empty shape meant any shape


def is_setting(name: str, shape: MaybeShape) -> bool:
    """Whether an input is a knob such as `keep_prob`, which graphs often declare without a shape."""
    return not shape and bool(_SETTING.search(name))


@dataclass
class Feeding:
    """Tensors are spelled `node:index`."""

    batch: int | None = 1
    given: dict[str, Shape] = field(default_factory=dict)  # by the user
    declared: dict[str, MaybeShape] = field(default_factory=dict)  # by the signature
    guessed: dict[str, Shape] = field(default_factory=dict)  # from their use
    use_stored_shapes: bool = True
    switches: dict[str, bool | int | float | None] = field(default_factory=dict)  # by node, the value for inference

    def __post_init__(self) -> None:
        self.nodes: dict[str, list[int]] = {}  # with the outputs that are fed
        for tensor in (*self.given, *self.declared):
            node, _, index = tensor.rpartition(":")
            self.nodes.setdefault(node, []).append(int(index))


@dataclass(eq=False)
class Fed:
    tensor: str
    value: Value
    declared: MaybeShape
    assumed: bool | int | float | None  # the value of a switch


def feed(step: Step, feeding: Feeding, producer: int) -> list[Fed]:
    """Replaces each output of a top-level step that is an input of the model by one that depends on nothing."""
    fed, is_switch = [], step.name in feeding.switches
    for index, computed in enumerate(step.outputs):
        tensor = f"{step.name}:{index}"
        if step.op not in SOURCE_OPS and tensor not in feeding.given and tensor not in feeding.declared:
            continue
        own = computed.shape
        if own == () and step.op == "Placeholder" and 0 < producer <= _LAST_PRODUCER_WITHOUT_SCALARS:
            noted = attribute(step.node, "_output_shapes")
            own = next(map(shapes.from_proto, noted.list.shape), None) if noted else None
        declared = shapes.possible(shapes.refined(own, feeding.declared.get(tensor)))
        usual = (
            ()
            if is_setting(step.name, declared) or (is_switch and not declared)
            else feeding.guessed.get(tensor, declared)
        )
        shape = feeding.given.get(tensor, usual)
        if shape and shape[0] is None and tensor not in feeding.given:
            shape = (feeding.batch, *shape[1:])
        source = Step(computed.name, INPUT, [], step.place, node=step.node)
        value = Value(source, 0, computed.dtype, shapes.refined(shape, declared), container=computed.container)
        source.outputs, step.outputs[index] = [value], value
        assumed = feeding.switches.get(step.name) if value.shape in ((), (1,)) else None
        # A dropout costs the same whatever it keeps.
        if assumed is not None and not isinstance(assumed, float):
            value.content = np.array([assumed] if value.shape else assumed, object)
        fed.append(Fed(tensor, value, declared, None if value.content is None else assumed))
    return fed
