"""What is wrong with a graph, and what its figures leave out."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ckptscope.analyzers.graph.costs import Costs
from ckptscope.analyzers.graph.request import Request
from ckptscope.analyzers.graph.result import Endpoint, LoopRow
from ckptscope.findings import codes
from ckptscope.graphs import shapes
from ckptscope.graphs.ops import CALL_OPS, MERGE_OPS
from ckptscope.graphs.switches import TrainingSwitch
from ckptscope.graphs.tracing.calls import MAX_CALL_DEPTH
from ckptscope.graphs.tracing.rules import RULES
from ckptscope.graphs.tracing.steps import BRANCH_RESULT, Step
from ckptscope.graphs.tracing.trace import Trace
from ckptscope.model.finding import Finding
from ckptscope.model.wording import command, counted, listed, shape_text
from ckptscope.releases import addon_package, newest_op

_EXAMPLE_SIZES = {4: 224, 2: 1024}  # by rank: an image, a signal
_EXAMPLE_LENGTH = 128


def conflict_findings(conflicts: Mapping[str, str]) -> Iterator[Finding]:
    for name, cause in itertools.islice(conflicts.items(), 1):
        others = f" Nor do they at {counted(len(conflicts) - 1, 'other place')}." if len(conflicts) > 1 else ""
        yield codes.SHAPE_CONFLICT(conflicts, place=name, cause=cause, others=others)


def op_findings(trace: Trace, needed: Sequence[Step], path: str) -> Iterator[Finding]:
    if trace.calls.too_large:
        yield codes.CALLS_NOT_FOLLOWED(trace.calls.too_large, depth=MAX_CALL_DEPTH)
    yield from conflict_findings({step.name: step.conflict for step in needed if step.conflict})
    ruleless = {step.op for step in needed if step.op not in RULES and not step.is_joint}
    ruleless -= {*CALL_OPS, *trace.graph.functions}
    if foreign := tuple(sorted(op for op in ruleless if newest_op(op) is None)):
        packages = sorted({package for op in foreign if (package := addon_package(op))})
        text = f"No TensorFlow release defines {listed(foreign)}, whose cost is left out."
        text += f" See the package {listed(packages)}." if packages else ""
        yield codes.UNKNOWN_OP.saying(text, foreign, command("compat", path), severity="warning")
    if plain := tuple(sorted(ruleless.difference(foreign))):
        yield codes.OP_NOT_COSTED(plain)


def input_findings(inputs: Sequence[Endpoint], request: Request, path: str, *, is_short: bool) -> Iterator[Finding]:
    """`is_short` says that some costs or shapes are unknown."""
    if is_short and (open_ := [one for one in inputs if not shapes.is_known(one.shape)]):
        examples = {
            one.name: tuple(_example_size(one) if size is None else size for size in one.shape)
            for one in open_
            if one.shape is not None
        }
        described = listed(f"{one.name} ({shape_text(one.shape)})" for one in open_)
        text = f"The figures leave out what depends on the open sizes of {described}."
        if len(examples) == len(open_):
            text += " The sizes in this command are examples."
            fix: str = request.command(path, examples)
        else:
            fix = "Give each of them a shape with --input NAME=SHAPE."
        yield codes.INPUT_SIZE_UNKNOWN.saying(text, tuple(one.name for one in open_), fix)
    if changed := [one for one in inputs if not shapes.agree(one.shape, one.declared_shape)]:
        described = listed(f"{one.name} as {shape_text(one.declared_shape)}" for one in changed)
        yield codes.INPUT_SHAPE_OVERRIDDEN((one.name for one in changed), described=described)
    if request.batch and (batch := batch_of(inputs, request)) != request.batch:
        yield codes.BATCH_IS_FIXED(batch=batch, asked=request.batch)


def switch_findings(switches: Iterable[TrainingSwitch]) -> Iterator[Finding]:
    for switch in switches:
        if switch.default not in (None, switch.inference_value) and switch.inference_value is not None:
            fix = f"Feed {switch.node} the value {switch.inference_value} for inference."
            yield codes.DEFAULTS_TO_TRAINING([switch.node], fix, kind=switch.kind, default=switch.default)


def _example_size(endpoint: Endpoint) -> int:
    is_real = "float" in (endpoint.dtype or "") or endpoint.dtype == "uint8"
    return _EXAMPLE_SIZES.get(len(endpoint.shape or ()), _EXAMPLE_LENGTH) if is_real else _EXAMPLE_LENGTH


def batch_of(inputs: Sequence[Endpoint], request: Request) -> int:
    """The batch that the figures are for: the one asked for, unless no input's first size is that."""
    asked, firsts = request.batch or 1, [one.shape[0] for one in inputs if one.shape]
    return asked if asked in firsts else firsts[0] or asked if firsts else asked


def gaps(trace: Trace, costs: Costs, loops: Sequence[LoopRow]) -> Iterator[str]:
    if uncosted := [row for row in costs.rows.values() if row.flops is None]:
        ops = listed(dict.fromkeys(row.op for row in uncosted))
        yield f"the cost of {counted(len(uncosted), 'node')} ({ops}), for want of a shape or a rule"
    if endless := [loop.name for loop in loops if loop.trips is None]:
        yield f"how often {listed(endless)} repeats; one trip is counted"
    if early := [loop.name for loop in loops if loop.trips is not None and loop.may_stop_early]:
        yield f"whether {listed(early)} stops early; every trip up to the limit is counted"
    if undecided := [step.name.removesuffix("/Merge") for step in costs.needed if _is_undecided(step)]:
        yield f"which branch of {listed(dict.fromkeys(undecided))} runs; all are counted"
    flags = [fed for fed in trace.fed.values() if fed.assumed is not None]
    needed = set(costs.needed) if flags else set()
    if taken := [
        f"{fed.value.name} is taken to be {str(fed.assumed).lower()}" for fed in flags if fed.value.step in needed
    ]:
        yield f"the cost of training; {listed(taken)}"


def _is_undecided(step: Step) -> bool:
    is_loop = any(value.step.op.endswith("NextIteration") for value in step.inputs)
    return (step.op == BRANCH_RESULT or step.op in MERGE_OPS) and not step.passes_on and not is_loop
