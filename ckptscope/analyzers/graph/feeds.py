"""What feeds a node or a scope."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from ckptscope.analyzers.graph.result import FedNode, Feed, InputsOf, Scalar
from ckptscope.analyzers.graph.stored import GraphStore
from ckptscope.graphs.ops import CONSTANT_OPS, STORED_OPS, SWITCH_OPS, ports
from ckptscope.graphs.tracing.parameters import stored_form
from ckptscope.graphs.tracing.steps import INPUT, Step, Value
from ckptscope.model.graph import data_inputs

# An unfused batch norm is a few multiplications and additions, whose inputs are all called x and y.
_NORM_ROLES = {"gamma": "scale", "beta": "offset", "moving_mean": "mean", "moving_variance": "variance"}
_PLAIN_TYPES = ("string", "int", "float", "bool", "list(string)", "list(int)", "list(float)", "list(bool)")


class Inflow(NamedTuple):
    """A tensor that flows in, as the graph or the function that it lies in spells it."""

    key: str
    function: str | None
    tensor: str


def scope_names(steps: Sequence[Step]) -> Iterator[str]:
    """Every name that `members` accepts in full, and the last part of each scope."""
    for step in steps:
        yield step.name
        if scope := step.name.rpartition("/")[0]:
            yield scope
            yield from scope.split("/")


def members(steps: Sequence[Step], name: str) -> list[Step]:
    """The steps that compute something under this name. Outer scopes may be left out of it."""
    name = name.strip(" /").removesuffix(":0")
    live = [step for step in steps if not step.dead and step.node is not None and step.op != INPUT]
    exact = [step for step in live if step.name == name]
    for found in (
        exact,
        [step for step in live if step.name.startswith(name + "/")],
        [step for step in live if f"/{name}/" in f"/{step.name}/"],
        [step for step in live if f"/{name.lower()}/" in f"/{step.name.lower()}/"],
    ):
        if computing := [step for step in found if _computes(step)]:
            return computing
    return exact or [step for step in live if f"/{name}/" in f"/{step.name}/" and step.op in STORED_OPS]


def _computes(step: Step) -> bool:
    is_copy = bool(step.outputs) and step.outputs[0].step is step and step.outputs[0].copy_of is not None
    return bool(step.inputs) and not is_copy and step.op != "PlaceholderWithDefault"


def _roles(step: Step) -> list[str]:
    known = ports(step.node, step.definition.inputs, step.definition) if step.node and step.definition else []
    roles = [f"{arg.name}[{n}]" if arg.number_attr or arg.type_list_attr else arg.name for arg, n, _ in known]
    return [*roles, *(f"input {n}" for n in range(len(roles), len(step.inputs)))]


def _attributes(step: Step) -> dict[str, Scalar | tuple[Scalar, ...]]:
    def plain(value: Any) -> Any:
        return float(f"{value:.7g}") if isinstance(value, float) else value

    known = step.definition.attrs if step.definition else {}
    values = {name: step.attr(name) for name, attr in known.items() if attr.type in _PLAIN_TYPES}
    return {
        name: tuple(map(plain, value)) if isinstance(value, list) else plain(value)
        for name, value in values.items()
        if value not in (None, [], "")
    }


def _conditions(value: Value, name: str) -> Iterator[Value]:
    """The predicates of the scope's own branches that a value comes through."""
    while value.step.op in SWITCH_OPS and len(value.step.inputs) == 2 and f"/{name}/" in f"/{value.step.name}":
        yield value.step.inputs[1]
        value = value.step.inputs[0]


def _kind(step: Step) -> Literal["input", "variable", "constant", "computed"]:
    if step.op in STORED_OPS:
        return "constant" if step.op in CONSTANT_OPS else "variable"
    return "input" if step.op in (INPUT, "PlaceholderWithDefault") else "computed"


def _feed(depth: int, step: Step, role: str, source: Value, store: GraphStore) -> Feed:
    origin = source.step
    if origin.op in STORED_OPS and step.op in ("Mul", "Add", "AddV2", "Sub"):
        role = _NORM_ROLES.get(origin.name.rpartition("/")[2], role)
    default = origin.inputs[0].origin().step if origin.op == "PlaceholderWithDefault" and origin.inputs else origin
    op = origin.node.op if origin.node is not None else origin.op
    return Feed(depth, step.name, role, source.name, op, _kind(origin), *stored_form(source), store.values(default))


def inputs_of(name: str, found: list[Step], depth: int, store: GraphStore) -> tuple[InputsOf, list[Inflow]]:
    """With a tap for each tensor that flows in, under the name of its source."""
    inside = set(found)
    under_root = {step.inputs[0].step for step in found if step.op in ("Rsqrt", "Sqrt") and step.inputs}
    feeds: list[Feed] = []
    taps: list[Inflow] = []
    seen, flags, level = set(found), set(), found
    for distance in range(1, depth + 1):
        earlier: list[Step] = []
        decisions = []
        for step in level:
            for position, (role, value) in enumerate(zip(_roles(step), step.inputs, strict=False)):
                source = value.origin()
                decisions += [(step, flag.origin()) for flag in _conditions(value, name)]
                if value.dead or (source.step in inside and source.step.op not in STORED_OPS):
                    continue
                if step in under_root and step.op in ("Add", "AddV2") and isinstance(source.scalar, float):
                    role = "epsilon"
                feeds.append(_feed(distance, step, role, source, store))
                for reference in data_inputs(step.node)[position : position + 1] if step.node is not None else ():
                    taps.append(Inflow(source.name, step.place.function, reference))
                if source.step not in seen and _kind(source.step) == "computed":
                    seen.add(source.step)
                    earlier.append(source.step)
        for step, flag in decisions:
            if flag not in flags:
                flags.add(flag)
                feeds.append(_feed(distance, step, "condition", flag, store))
        if not (level := earlier):
            break
    feeds += [_feed(1, s, "value", s.outputs[0], store) for s in found if s.op in STORED_OPS and s.outputs]
    return InputsOf(name, tuple(_node(step, inside) for step in found), tuple(feeds)), taps


def _node(step: Step, inside: set[Step]) -> FedNode:
    siblings = (source.name for value in step.inputs if (source := value.origin().step) in inside)
    return FedNode(step.name, step.op.strip("()"), step.place.function, _attributes(step), tuple(siblings))
