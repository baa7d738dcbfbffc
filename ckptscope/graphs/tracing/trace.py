"""Runs a graph on shapes instead of values, through its functions and its control flow."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ckptscope.errors import LimitError
from ckptscope.graphs import shapes
from ckptscope.graphs.body import Body
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.ops import (
    ARGUMENT,
    CALL_OPS,
    ENTER_OPS,
    EXIT_OPS,
    MAX_OUTPUTS,
    MERGE_OPS,
    NEXT_ITERATION_OPS,
    RESULT,
    SOURCE_OPS,
)
from ckptscope.graphs.tracing.calls import Calls
from ckptscope.graphs.tracing.evaluation import add_outputs, evaluate, fill_from_stored
from ckptscope.graphs.tracing.feeding import Fed, Feeding, feed
from ckptscope.graphs.tracing.loops import count_trips, settle_sequences
from ckptscope.graphs.tracing.steps import Loop, Place, Step, Value
from ckptscope.graphs.wiring import MISSING, Node, Wiring, ancestors

MAX_EXTRA_OUTPUTS = 1_000_000
_MOST_PASSES = 8  # over a body whose loops change their shapes


class Trace:
    """`steps` come in an order in which they can run. Only loop variables have a later step as an input."""

    def __init__(self, index: GraphIndex, feeding: Feeding, targets: Iterable[Node] | None = None) -> None:
        self.index, self.graph, self._feeding = index, index.graph, feeding
        self.steps: list[Step] = []
        self.fed: dict[str, Fed] = {}
        self.calls = Calls(index, self.steps, self._call)
        self._uses_stored, self._outputs_left = feeding.use_stored_shapes, MAX_EXTRA_OUTPUTS
        self._callers = CALL_OPS | self.graph.functions.keys()
        self._cut: list[tuple[Step, dict[Node, Step], Node]] = []
        wiring = index.top.wiring
        order = wiring.order if targets is None else list(filter(ancestors(targets).__contains__, wiring.order))
        self.top = self._run(wiring, Place(), (), order)
        # A cycle is traced with one edge cut. What lies behind that edge is needed all the same.
        for missing, done, source in self._cut:
            missing.inputs += done[source].outputs[:1] if source in done else ()

    def value(self, tensor: str) -> Value | None:
        """A top-level tensor; None for a node without outputs."""
        node, port = self.index.top.wiring.locate(tensor)
        return self._output(self.top[node], port) if node in self.top else None

    def _call(self, body: Body, place: Place, arguments: Sequence[Value]) -> list[Value]:
        wiring = body.wiring
        done = self._run(wiring, place, arguments, [node for node in wiring.order if node.op not in (ARGUMENT, RESULT)])
        results = (wiring.by_name[name].edges for name in body.results)
        return [self._fetch(*edge, done, arguments, place) for edges in results for edge in edges]

    def _run(self, wiring: Wiring, place: Place, arguments: Sequence[Value], order: list[Node]) -> dict[Node, Step]:
        """Adds the steps of one body."""
        start, back_edges, widened = len(self.steps), wiring.back_edges, dict[Node, shapes.MaybeShape]()
        loops: dict[tuple[Loop | None, str], Loop] = {}
        for passes_left in reversed(range(_MOST_PASSES)):
            del self.steps[start:]
            done: dict[Node, Step] = {}
            for node in order:
                step = done[node] = self._step(node, place, done, arguments)
                if back_edges:
                    _place_in_loop(step, loops)
                self._complete(step)
                if node in back_edges and step.outputs:
                    value = step.outputs[0]
                    value.shape, value.content = widened.get(node, value.shape) if passes_left else None, None
            if not back_edges or _close_loops(back_edges, done, widened):
                break
        return done

    def _fetch(self, source: Node, port: int, done: dict[Node, Step], args: Sequence[Value], place: Place) -> Value:
        if (step := done.get(source)) and (value := self._output(step, port)):
            return value
        if source.op == ARGUMENT and source.number < len(args):
            return args[source.number]
        missing = Step(MISSING, MISSING, [], place)
        if step is None:
            self._cut.append((missing, done, source))
        return Value(missing, 0)

    def _output(self, step: Step, port: int) -> Value | None:
        if step.definition is None and len(step.outputs) <= port < MAX_OUTPUTS:
            self._spend(port - len(step.outputs))
            step.outputs += [Value(step, n, dead=step.dead) for n in range(len(step.outputs), port + 1)]
            if self._uses_stored:
                fill_from_stored(step)
        return step.outputs[port] if port < len(step.outputs) else None

    def _spend(self, outputs: int) -> None:
        self._outputs_left -= outputs
        if self._outputs_left < 0:
            cause = f"its nodes claim more outputs than the limit of {MAX_EXTRA_OUTPUTS:,}"
            raise LimitError(self.graph.file.file.path, cause)

    def _step(self, node: Node, place: Place, done: dict[Node, Step], arguments: Sequence[Value]) -> Step:
        op, edges = node.op, node.edges
        if op in MERGE_OPS:
            edges = [edge for edge in edges if edge[0].op not in NEXT_ITERATION_OPS]
        inputs = [self._fetch(source, port, done, arguments, place) for source, port in edges]
        step = Step(place.prefix + node.name, op, inputs, place, place.loop, node.proto, self.index.definitions[op])
        dead = [value.dead for value in inputs]
        if node.controls:
            step.after = [done[other] for other in node.controls if other in done]
            dead += [other.dead for other in step.after if op not in MERGE_OPS]
        step.dead = bool(dead) and all(dead) if op in MERGE_OPS else any(dead)
        return step

    def _complete(self, step: Step) -> None:
        add_outputs(step)
        if len(step.outputs) > 8:
            self._spend(len(step.outputs))
        if not step.dead:
            if step.op in self._callers:
                self.calls.follow(step)
            else:
                evaluate(step, self.graph)
            if self._uses_stored:
                fill_from_stored(step)
        self.steps.append(step)
        if (step.op in SOURCE_OPS or step.name in self._feeding.nodes) and step.place.function is None:
            self._feed(step)

    def _feed(self, step: Step) -> None:
        for port in self._feeding.nodes.get(step.name, ()):
            self._output(step, port)
        for fed in feed(step, self._feeding, self.graph.graph_def.versions.producer):
            self.fed[fed.tensor] = fed
            self.steps.append(fed.value.step)
            # The stored shapes describe the graph as it was built, not as it is now fed.
            self._uses_stored &= shapes.agree(fed.declared, fed.value.shape)


def _place_in_loop(step: Step, loops: dict[tuple[Loop | None, str], Loop]) -> None:
    """A TensorFlow 1 loop has no body of its own: it is whatever lies between its Enter and Exit nodes."""
    base = step.place.loop
    earlier = [*(value.step for value in step.inputs), *step.after]
    depth = len(step.place.calls)
    step.loop = next((s.loop for s in earlier if s.loop is not base and len(s.place.calls) >= depth), base)
    if step.op in ENTER_OPS:
        frame = str(step.attr("frame_name"))
        name = step.place.prefix + frame.removesuffix("/while_context")
        step.loop = loops.setdefault((step.loop, frame), Loop(name, step.loop))
    elif step.op in EXIT_OPS and step.loop is not None and step.loop is not base:
        step.loop = step.loop.parent


def _close_loops(back_edges: dict[Node, Node], done: dict[Node, Step], widened: dict[Node, shapes.MaybeShape]) -> bool:
    """Connects the back edges. False if a trip changes a shape, so that the body has to be traced again."""
    is_stable = True
    for node, source in back_edges.items():
        merge = done.get(node)
        if merge and merge.inputs and merge.outputs and source in done and done[source].outputs:
            following, shape = done[source].outputs[0], merge.outputs[0].shape
            merge.inputs.append(following)
            merge.passes_on = False
            if not following.dead and (wider := shapes.either(shape, following.shape)) != shape:
                widened[node], is_stable = wider, False
    for step in done.values():
        if step.op == "LoopCond" and step.loop and step.inputs:
            count_trips(step.loop, step.inputs[0])
    return not settle_sequences(done.values()) and is_stable
