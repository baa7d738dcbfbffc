"""Puts the answer for a TensorFlow graph together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ckptscope.analyzers.graph import feeds, findings, totals
from ckptscope.analyzers.graph.costs import Costs
from ckptscope.analyzers.graph.request import Request
from ckptscope.analyzers.graph.result import Endpoint, GraphMeasure, InputsOf, LoopRow
from ckptscope.analyzers.graph.stored import GraphStore
from ckptscope.analyzers.graph.summary import measure_summary
from ckptscope.findings import codes
from ckptscope.formats.dtypes import Shape
from ckptscope.graphs.batch_norm import left_in_training
from ckptscope.graphs.flaws import graph_flaws
from ckptscope.graphs.interface import choose_graph, find_interface, no_such
from ckptscope.graphs.ops import SOURCE_OPS
from ckptscope.graphs.saved_functions import with_signatures
from ckptscope.graphs.tracing.feeding import Feeding
from ckptscope.graphs.tracing.guessing import guess_shapes
from ckptscope.graphs.tracing.steps import Step, Value, needed_by
from ckptscope.graphs.tracing.trace import Trace
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.wording import command, listed, shape_text


class Survey:
    """One graph, traced for one request. `analysis` fills `taps` in."""

    def __init__(self, artifact: Artifact, request: Request) -> None:
        self._artifact, self._request, self._path = artifact, request, artifact.path
        self.graph = choose_graph(artifact, request.tags)
        self._callable = with_signatures(artifact, self.graph)
        self.interface = interface = find_interface(self._callable, self._path, request.signature)
        switches = {switch.node: switch.inference_value for switch in interface.switches}
        self._feeding = Feeding(request.batch or 1, self._given_shapes(), interface.declared, switches=switches)
        asked = {name: interface.outputs.get(name) or interface.tensor(name) for name in request.outputs}
        self._wanted: Mapping[str, str | None] = asked or interface.outputs
        # An output inside a function is found in the trace of the usual ones.
        self.tensors = [tensor for tensor in self._wanted.values() if tensor]
        self.tensors += interface.outputs.values() if None in asked.values() else ()
        shown = [*self.tensors, *interface.inputs.values(), *interface.labels.values()]
        targets = [interface.index.top.wiring.locate(tensor)[0] for tensor in shown]
        self._trace = Trace(interface.index, self._feeding, targets)
        if guesses := guess_shapes(self._trace):
            feeding = replace(self._feeding, guessed=guesses)
            trace = Trace(interface.index, feeding, targets)
            if not any(step.conflict for step in trace.steps):
                self._feeding, self._trace = feeding, trace
        self.taps: list[feeds.Inflow] = []

    @property
    def can_run(self) -> bool:
        """Whether TensorFlow could run the stored graph as it was traced."""
        return self._callable is self.graph

    def _given_shapes(self) -> dict[str, Shape]:
        interface, given = self.interface, {}
        for name, shape in self._request.shapes.items():
            if not (tensor := interface.inputs.get(name) or interface.tensor(name)):
                sources = (node.name for node in interface.index.top.wiring.with_op(SOURCE_OPS))
                raise no_such(self._path, "input", name, interface.inputs or sources)
            given[tensor] = shape
        return given

    def _output(self, name: str, tensor: str | None) -> tuple[Step, Value | None]:
        if tensor is not None:
            node, index = self.interface.index.top.wiring.locate(tensor)
            value, step = self._trace.value(tensor), self._trace.top[node]
            if value is None and index and self._request.outputs:
                raise no_such(self._path, "tensor", name, [output.name for output in step.outputs] or [step.name])
            return step if value is None else value.step, value
        for step in reversed(self._trace.steps):
            for value in step.outputs if not step.dead else ():
                if f"/{value.name}".endswith(f"/{name.removesuffix(':0')}"):
                    return value.step, value
        known = [*self.interface.outputs, *self._callable.nodes, *(step.name for step in self._trace.steps)]
        raise no_such(self._path, "output or node", name, known)

    def _input_endpoints(self, names: Mapping[str, str]) -> tuple[Endpoint, ...]:
        found = ((name, self._trace.fed[tensor]) for name, tensor in names.items() if tensor in self._trace.fed)
        return tuple(Endpoint(name, f.tensor, f.value.dtype, f.value.shape, f.declared) for name, f in found)

    def _input_names(self, needed: set[Step]) -> dict[str, str]:
        keys = {tensor: key for key, tensor in self.interface.inputs.items()}
        promised = keys if self.interface.signature and not self._request.outputs else ()
        used = (t for t, fed in self._trace.fed.items() if fed.value.step in needed or t in promised)
        return {keys.get(tensor, tensor.removesuffix(":0")): tensor for tensor in used}

    def _is_needed(self, name: str, needed: set[Step]) -> bool:
        step = self._trace.top.get(self.interface.index.top.wiring.by_name[name])
        return step is not None and any(value.step in needed for value in step.outputs)

    def _inputs_of(self, name: str, needed: list[Step], unchecked: list[str]) -> InputsOf:
        trace = self._trace
        found = feeds.members(needed, name) or feeds.members(trace.steps, name)
        if not found:
            trace = Trace(self.interface.index, self._feeding)
            found = feeds.members(trace.steps, name)
        if not found:
            raise no_such(self._path, "node or scope", name, feeds.scope_names(needed + trace.steps))
        store = GraphStore(self._artifact, trace)
        result, self.taps = feeds.inputs_of(name, found, self._request.depth, store)
        unchecked += store.gaps()
        return result

    def analysis(self) -> Analysis[GraphMeasure]:
        request, trace, interface, graph = self._request, self._trace, self.interface, self.graph
        ends = {name: self._output(name, tensor) for name, tensor in self._wanted.items()}
        is_action = any(value is None or step.op.startswith(("Assign", "Apply")) for step, value in ends.values())
        wanted = needed_by((step for step, _ in ends.values()), effects=is_action)
        needed = [step for step in trace.steps if step in wanted and not step.dead]
        costs = Costs(needed, (value for _, value in ends.values() if value))
        names = self._input_names(wanted)
        inputs, loops = self._input_endpoints(names), _loops(needed)
        unchecked = list(findings.gaps(trace, costs, loops))
        if guessed := [f"{i.name} ({shape_text(i.shape)})" for i in inputs if i.tensor in self._feeding.guessed]:
            unchecked.append(f"the shape of {listed(guessed)}, which is not declared but guessed from its use")
        known, tensors = costs.shape_counts()
        ops = Counter(node.op for _, node in graph.iter_nodes())
        switches = tuple(switch for switch in interface.switches if self._is_needed(switch.node, wanted))
        result = GraphMeasure(
            summary="",
            inputs=inputs,
            outputs=tuple(_endpoint(name, self._wanted[name] or end[0].name, end[1]) for name, end in ends.items()),
            outputs_from="argument" if request.outputs else "signature" if interface.signature else "inference",
            batch=findings.batch_of(inputs, request),
            parameter_bytes=costs.parameter_bytes,
            peak_activation_bytes=costs.peak_bytes(),
            total_nodes=ops.total(),
            known_shape_share=known / tensors if tensors else 1.0,
            by_scope=totals.by_scope(needed, costs.rows, {trace.fed[i.tensor].value.step: i.name for i in inputs}),
            op_counts=dict(ops.most_common()),
            by_node=tuple(costs.rows.values()),
            loops=loops,
            candidates=() if request.outputs else interface.candidates,
            training_inputs=self._input_endpoints({n: t for n, t in interface.labels.items() if n not in names}),
            optional_inputs=tuple(_optional_inputs(needed)),
            training_switches=switches,
            signature=interface.signature,
            signatures=tuple(self._callable.signatures),
            tags=graph.tags,
            tag_sets=tuple(other.tags for other in self._artifact.graphs if other.tags),
            devices=dict(Counter(node.device for _, node in graph.iter_nodes() if node.device).most_common()),
            functions=len(graph.functions),
            inputs_of=None if request.inputs_of is None else self._inputs_of(request.inputs_of, needed, unchecked),
            **totals.overall(totals.by_op(costs.rows.values())),
        )
        found = [
            *graph_flaws(interface.index, self._path),
            *findings.op_findings(trace, needed, self._path),
            *findings.input_findings(inputs, request, self._path, is_short=known < tensors),
        ]
        if not is_action and (stuck := left_in_training(interface.index, self.tensors)):
            found.append(codes.BATCH_NORM_IN_TRAINING(stuck))
        found += findings.switch_findings(switches)
        if not ends:
            found.append(codes.NO_OUTPUTS(fix=f"Name one with {command('graph', self._path, '--output')} NODE."))
        return Analysis(replace(result, summary=measure_summary(result)), tuple(found), tuple(unchecked))


def _endpoint(name: str, tensor: str, value: Value | None) -> Endpoint:
    return Endpoint(name, tensor, value.dtype, value.shape) if value else Endpoint(name, tensor, None, None)


def _optional_inputs(needed: Iterable[Step]) -> Iterator[Endpoint]:
    for step in needed:
        if step.op == "PlaceholderWithDefault" and step.place.function is None:
            yield _endpoint(step.name, f"{step.name}:0", step.outputs[0])


def _loops(needed: Iterable[Step]) -> tuple[LoopRow, ...]:
    loops = dict.fromkeys(step.loop for step in needed)
    return tuple(LoopRow(loop.name, loop.trips, loop.may_stop_early) for loop in loops if loop)
