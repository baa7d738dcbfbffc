"""Runs a graph on shapes instead of values, through its functions and its control flow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from ckptscope.analyzers.graph import shapes
from ckptscope.analyzers.graph.calls import CALL_OPS, Calls
from ckptscope.analyzers.graph.evaluation import MAX_OUTPUTS, add_outputs, evaluate, fill_from_stored
from ckptscope.analyzers.graph.feeding import SOURCE_OPS, Fed, Feeding, feed
from ckptscope.analyzers.graph.loops import count_trips, settle_sequences
from ckptscope.analyzers.graph.steps import MERGE_OPS, Loop, Place, Step, Value
from ckptscope.analyzers.graph.wiring import ARGUMENT, EXIT_OPS, Edge, Wiring, op_definitions
from ckptscope.model.graph import Graph

Trouble = Literal["dangling", "cycle", "duplicate", "recursion", "missing function", "too large"]
_MOST_PASSES = 8  # over a body whose loops change their shapes


class Trace:
    """`steps` come in an order in which they can run. Only loop variables have a later step as an input."""

    def __init__(self, graph: Graph, wiring: Wiring, feeding: Feeding, targets: Iterable[int] | None = None) -> None:
        self.graph, self.wiring, self._feeding = graph, wiring, feeding
        self.definitions = op_definitions(graph)
        self.steps: list[Step] = []
        self.fed: dict[str, Fed] = {}
        self.troubles: dict[Trouble, dict[str, None]] = defaultdict(dict)
        self._uses_stored = feeding.use_stored_shapes
        self._calls = Calls(self)
        self._cut: list[tuple[Step, dict[int, Step], int]] = []
        wanted = None if targets is None else wiring.ancestors(targets)
        self.top = self.run(wiring, Place(), (), [n for n in wiring.order if wanted is None or n in wanted])
        # A cycle is traced with one edge cut. What lies behind that edge is needed all the same.
        for missing, done, source in self._cut:
            missing.inputs += done[source].outputs[:1] if source in done else ()

    def value(self, tensor: str) -> Value | None:
        """A top-level tensor; None for a node without outputs."""
        number, index = self.wiring.locate(tensor)
        return self._output(self.top[number], index) if number in self.top else None

    def run(self, wiring: Wiring, place: Place, arguments: Sequence[Value], order: Sequence[int]) -> dict[int, Step]:
        """Adds the steps of one body, and returns them by their nodes' numbers."""
        where = f" in {place.function}" if place.function else ""
        self.troubles["dangling"].update({f"{name} ← {missing}{where}": None for name, missing in wiring.dangling})
        self.troubles["cycle"].update({name + where: None for name in wiring.cycles})
        self.troubles["duplicate"].update({name + where: None for name in wiring.duplicates})
        start, widened = len(self.steps), dict[int, shapes.MaybeShape]()
        loops: dict[tuple[Loop | None, str], Loop] = {}
        for passes_left in reversed(range(_MOST_PASSES)):
            del self.steps[start:]
            done: dict[int, Step] = {}
            for number in order:
                step = done[number] = self._step(wiring, number, place, done, arguments)
                if wiring.back_edges:
                    self._place_in_loop(step, loops)
                self._complete(step)
                if number in wiring.back_edges and step.outputs:
                    value = step.outputs[0]
                    value.shape, value.content = widened.get(number, value.shape) if passes_left else None, None
            if not wiring.back_edges or self._close_loops(wiring, done, widened):
                break
        return done

    def fetch(self, edge: Edge, done: dict[int, Step], arguments: Sequence[Value], place: Place) -> Value:
        source, index = edge
        if source == ARGUMENT and index < len(arguments):
            return arguments[index]
        if source in done:
            if (value := self._output(done[source], index)) is not None:
                return value
            self.troubles["dangling"][f"{done[source].name}:{index}, an output that the op lacks"] = None
        missing = Step("(missing)", "(missing)", [], place)
        if source >= 0 and source not in done:
            self._cut.append((missing, done, source))
        return Value(missing, 0)

    def _output(self, step: Step, index: int) -> Value | None:
        if step.definition is None and len(step.outputs) <= index < MAX_OUTPUTS:
            self._calls.spend(index - len(step.outputs))
            step.outputs += [Value(step, n, dead=step.dead) for n in range(len(step.outputs), index + 1)]
            if self._uses_stored:
                fill_from_stored(step)
        return step.outputs[index] if index < len(step.outputs) else None

    def _step(self, wiring: Wiring, number: int, place: Place, done: dict[int, Step], args: Sequence[Value]) -> Step:
        op, name = wiring.ops[number], wiring.names[number]
        inputs = [self.fetch(edge, done, args, place) for edge in wiring.inputs[number]]
        step = Step(place.prefix + name, op, inputs, place, place.loop, wiring.nodes[number], self.definitions(op))
        dead = [value.dead for value in inputs]
        if number in wiring.controls:
            step.after = [done[other] for other in wiring.controls[number] if other in done]
            dead += [other.dead for other in step.after if op not in MERGE_OPS]
        step.dead = bool(dead) and all(dead) if op in MERGE_OPS else any(dead)
        return step

    def _complete(self, step: Step) -> None:
        add_outputs(step)
        if len(step.outputs) > 8:
            self._calls.spend(len(step.outputs))
        if not step.dead:
            if step.op in CALL_OPS or step.op in self.graph.functions:
                self._calls.follow(step)
            else:
                evaluate(step, self.graph)
            if self._uses_stored:
                fill_from_stored(step)
        self.steps.append(step)
        if step.place.function is None and (step.op in SOURCE_OPS or step.name in self._feeding.nodes):
            self._feed(step)

    def _feed(self, step: Step) -> None:
        for index in self._feeding.nodes.get(step.name, ()):
            self._output(step, index)
        for fed in feed(step, self._feeding, self.graph.graph_def.versions.producer):
            self.fed[fed.tensor] = fed
            self.steps.append(fed.value.step)
            # The stored shapes describe the graph as it was built, not as it is now fed.
            self._uses_stored &= shapes.agree(fed.declared, fed.value.shape)

    @staticmethod
    def _place_in_loop(step: Step, loops: dict[tuple[Loop | None, str], Loop]) -> None:
        """A TensorFlow 1 loop has no body of its own: it is whatever lies between its Enter and Exit nodes."""
        base = step.place.loop
        earlier = [*(value.step for value in step.inputs), *step.after]
        depth = len(step.place.calls)
        step.loop = next((s.loop for s in earlier if s.loop is not base and len(s.place.calls) >= depth), base)
        if step.op in ("Enter", "RefEnter"):
            frame = str(step.attr("frame_name"))
            name = step.place.prefix + frame.removesuffix("/while_context")
            step.loop = loops.setdefault((step.loop, frame), Loop(name, step.loop))
        elif step.op in EXIT_OPS and step.loop is not None and step.loop is not base:
            step.loop = step.loop.parent

    def _close_loops(self, wiring: Wiring, done: dict[int, Step], widened: dict[int, shapes.MaybeShape]) -> bool:
        """Connects the back edges. False if a trip changes a shape, so that the body has to be traced again."""
        is_stable = True
        for number, (source, _) in wiring.back_edges.items():
            merge = done.get(number)
            if merge and merge.inputs and merge.outputs and source in done and done[source].outputs:
                following, shape = done[source].outputs[0], merge.outputs[0].shape
                merge.inputs.append(following)
                merge.passes_on = False
                if not following.dead and (wider := shapes.either(shape, following.shape)) != shape:
                    widened[number], is_stable = wider, False
        for step in done.values():
            if step.op == "LoopCond" and step.loop and step.inputs:
                count_trips(step.loop, step.inputs[0])
        return not settle_sequences(done.values()) and is_stable
