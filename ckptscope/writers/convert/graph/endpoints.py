"""Where the copy starts and ends: its outputs, its inputs, and the switches that get a fixed value."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from ckptscope.errors import UsageError
from ckptscope.findings import codes
from ckptscope.formats.dtypes import NUMBERS, Shape, dtype_name, item_size, numpy_dtype
from ckptscope.graphs import shapes
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.interface import Interface, no_such
from ckptscope.graphs.ops import ENTER_OPS, EXIT_OPS, PLACEHOLDER_OPS, SOURCE_OPS, attribute_value
from ckptscope.graphs.switches import TrainingSwitch
from ckptscope.graphs.tracing.feeding import Feeding
from ckptscope.graphs.tracing.trace import Trace
from ckptscope.graphs.wiring import Edge, Node, Wiring, ancestors, ancestors_short_of, in_stored_order
from ckptscope.model import wording
from ckptscope.model.graph import VARIABLE_OPS, attribute, node_name
from ckptscope.writers.convert.graph.draft import (
    OUTPUTS,
    SETUP,
    GraphDraft,
    RefusedError,
    add_node,
    become,
    reference_to,
)
from ckptscope.writers.convert.graph.request import GraphRequest
from ckptscope.writers.convert.result import Adaptation, CopyEndpoint
from ckptscope.writers.rewrite.editing.body_editor import BodyEditor, control_inputs

_FIRST_VERSION_WITH_SCALAR_INPUTS = 22  # before it, a placeholder of any shape was stored as a scalar
_MOST_SET_ELEMENTS = 1 << 20
_DEFAULTED = "PlaceholderWithDefault"


def _short(tensor: str) -> str:
    return tensor.removesuffix(":0")


class Endpoints:
    """A name that the source's top level lacks may be of a node inside a function, so it waits for the inlining."""

    def __init__(self, interface: Interface, request: GraphRequest, path: str) -> None:
        self._interface, self._request, self._path = interface, request, path
        named = {_short(n): interface.outputs.get(n) or interface.tensor(n) for n in request.fetches}
        self.fetches: dict[str, str | None] = named or dict(interface.outputs)  # by key, the source's tensor
        if not self.fetches:
            raise UsageError(path, "no node looks like an output; name one with --fetch NODE")
        self._keys = {tensor: key for key, tensor in interface.inputs.items()} if interface.signature else {}
        self._waiting = {*request.feeds, *request.fixed}
        self.feeds: dict[str, tuple[str, str]] = {}  # by the copy's placeholder, its key and the source's tensor
        self.fixed: dict[str, Any] = {}  # by the source's tensor
        self._descriptions: dict[str, str] = {}  # of what was fixed, by node

    def first_outputs(self) -> list[str]:
        """The tensors that the draft starts from."""
        known = [tensor for tensor in self.fetches.values() if tensor]
        return known if len(known) == len(self.fetches) else [*known, *self._interface.outputs.values()]

    def cut(self, draft: GraphDraft) -> None:
        """Before the inlining, since a fixed flag settles which branch is inlined."""
        self._apply_request(draft, is_last=False)
        top = draft.top()
        for switch in self._interface.switches:
            is_free = switch.node not in self.feeds and switch.node not in self._descriptions
            if switch.node in top.nodes and switch.inference_value is not None and is_free:
                self._fix(top, (top.wiring.by_name[switch.node], 0), switch.inference_value, switch)

    def cut_inlined(self, draft: GraphDraft) -> None:
        top = draft.top()
        outputs = iter(list(top.nodes[OUTPUTS].input))
        inner = {key: self._find(top.wiring, key) for key, tensor in self.fetches.items() if tensor is None}
        top.nodes[OUTPUTS].input[:] = [reference_to(*inner[k]) if k in inner else next(outputs) for k in self.fetches]
        for key, (node, port) in zip(self.fetches, draft.top().wiring.by_name[OUTPUTS].edges, strict=True):
            self._require_tensor(top, top.wiring.by_name[node.name], port, key)
        self._apply_request(draft, is_last=True)

    def _find(self, wiring: Wiring, name: str) -> Edge:
        """A node inside a function may be named without the calls that lead to it."""
        stem, colon, port = name.partition(":")
        found = [stem] if stem in wiring.by_name else [own for own in wiring.by_name if own.endswith(f"/{stem}")]
        source = self._interface.index.top.wiring
        found = [own for own in found if own == stem or own not in source.by_name]
        if len(found) > 1:
            raise UsageError(self._path, f"{name} could be {wording.listed(found)}; give the whole name")
        if not found or (edge := wiring.edge(found[0] + colon + port)) is None:
            if source.edge(name):
                raise UsageError(self._path, f"the outputs do not depend on {name}")
            keys = (*self._interface.inputs, *self._interface.outputs)
            raise no_such(
                self._path, "node", name, (n for n in (*keys, *source.by_name, *wiring.by_name) if " " not in n)
            )
        return edge

    def _require_tensor(self, top: BodyEditor, node: Node, port: int, name: str) -> None:
        if top.definitions[node.op] and port >= len(outputs := top.outputs(node.proto)):
            has = wording.counted(len(outputs), "output") if outputs else "no output"
            raise UsageError(self._path, f"{name} is no tensor: the op {node.op} has {has}")
        if node in _inside_loops(top.wiring):
            raise UsageError(self._path, f"{name} lies inside a loop, where TensorFlow can neither fetch nor feed it")

    def _apply_request(self, draft: GraphDraft, *, is_last: bool) -> None:
        request, switches = self._request, {switch.node: switch for switch in self._interface.switches}
        top, feeds = draft.top(), {}
        for name in (name for name in (*request.fixed, *request.feeds) if name in self._waiting):
            tensor = self._interface.inputs.get(name, name)
            if not (is_last or top.wiring.edge(tensor)):
                continue
            edge = self._find(top.wiring, tensor)
            self._require_tensor(top, *edge, name)
            if name in request.feeds and name in request.fixed:
                raise UsageError(self._path, f"{name} is given to both --feed and --set")
            self._waiting.discard(name)
            if name in request.fixed:
                self._fix(top, edge, request.fixed[name], switches.get(edge[0].name))
            else:
                feeds[reference_to(*edge)] = request.feeds[name]
        self._feed(draft, feeds)

    def _dtype(self, top: BodyEditor, edge: Edge) -> str:
        node, port = edge
        if top.definitions[node.op] is None:
            raise UsageError(self._path, f"the type of {node.name} is unknown, as is its op {node.op}")
        is_variable = node.op in VARIABLE_OPS
        return dtype_name(attribute_value(node.proto, "dtype")) if is_variable else top.outputs(node.proto)[port].dtype

    def _fix(self, top: BodyEditor, edge: Edge, given: object, switch: TrainingSwitch | None) -> None:
        node, dtype = edge[0], self._dtype(top, edge)
        if len(top.outputs(node.proto)) > 1:
            raise UsageError(self._path, f"--set takes a node with one output, and {node.name} has several")
        value = _parsed_value(node.name, given, dtype, _stored_shape(node, top))
        # Inside a branch or a loop, a constant has to wait for what the node took.
        waits = [] if node.op in SOURCE_OPS | {_DEFAULTED} else [f"^{source.name}" for source in node.inputs]
        become(node.proto, "Const", [*waits, *control_inputs(node.proto)], dtype=NUMBERS[dtype])
        tensor = node.proto.attr["value"].tensor
        tensor.dtype = NUMBERS[dtype]
        tensor.tensor_shape.CopyFrom(shapes.to_proto(value.shape))
        if dtype == "string":
            tensor.string_val.extend(value.flat)
        else:
            tensor.tensor_content = value.tobytes()
        self.fixed[f"{node.name}:0"] = value
        shown = given if dtype == "string" or value.size > 1 else f"{value.flat[0]!s}"
        is_flag = switch is not None and switch.controls and switch.kind in ("training flag", "Keras learning phase")
        what = f"the {switch.kind}{f' for {wording.listed(switch.controls)}' if is_flag else ''}, " if switch else ""
        self._descriptions[node.name] = f"{what}fixed at {shown}"

    def _feed(self, draft: GraphDraft, feeds: dict[str, Shape | None]) -> None:
        """The placeholder for a node's first output takes its name, and the node another."""
        if not feeds:
            return
        top = draft.top()
        edges = {edge: shape for name, shape in feeds.items() if (edge := top.wiring.edge(name))}
        dtypes = {edge: self._dtype(top, edge) for edge in edges}
        computed = [node for node, _ in edges if node.op not in PLACEHOLDER_OPS]
        trace = _traced(top, computed)
        with top.editing():
            for (node, port), given in sorted(edges.items(), key=lambda item: -item[0][1]):
                tensor, dtype = f"{node.name}:{port}", dtypes[node, port]
                if dtype in ("resource", "variant"):
                    raise UsageError(self._path, f"{_short(tensor)} is a {dtype}, which cannot be fed")
                is_declared = node.op in PLACEHOLDER_OPS | {_DEFAULTED}
                value = None if is_declared else trace.value(tensor)
                shape = given if given is not None else value.shape if value else _stored_shape(node, top)
                placeholder = add_node(top, f"{node.name}_{port}", "Placeholder") if port else node.proto
                if port:
                    top.redirect(tensor, placeholder.name)
                elif others := [n for n in range(1, len(top.outputs(node.proto))) if (node, n) not in edges]:
                    rest = top.clone(node.proto, "source")
                    for number in others:
                        top.redirect(f"{node.name}:{number}", f"{rest.name}:{number}")
                become(placeholder, "Placeholder", (), dtype=NUMBERS[dtype])
                placeholder.attr["shape"].shape.CopyFrom(shapes.to_proto(shape))
                self.feeds[placeholder.name] = self._keys.get(tensor, placeholder.name), tensor

    def feed_the_rest(self, draft: GraphDraft) -> None:
        """Each source of data that the outputs still need. Where the user named the inputs, there may be none."""
        wiring = draft.top().wiring
        defaulted = (n for n in wiring.with_op([_DEFAULTED]) if self._is_input(n))
        sources, edges = {*wiring.with_op(SOURCE_OPS), *defaulted}, dict[Edge, None]()
        needed = ancestors_short_of([wiring.by_name[OUTPUTS]], sources)
        for node in needed:
            edges.update((edge, None) for edge in node.edges if edge[0] in sources)
            edges.update(((other, 0), None) for other in node.controls if other.op in PLACEHOLDER_OPS)
        names = [reference_to(*edge) for edge in sorted(edges, key=lambda edge: (edge[0].number, edge[1]))]
        if idle := [tensor for name, (_, tensor) in self.feeds.items() if name not in names]:
            raise UsageError(self._path, f"the outputs do not depend on {wording.listed(map(_short, idle))}")
        names = [name for name in names if name not in self.feeds]
        self._require_decided({node.name for node in needed} | set(names))
        if self._request.feeds and names:
            cause = f"the outputs also need {wording.listed(names)}; add --feed NODE or --set NODE=VALUE for each"
            raise UsageError(self._path, cause)
        if self._interface.signature and not self._request.fetches:
            draft.record("now an input, which the signature lacked", (n for n in names if f"{n}:0" not in self._keys))
        draft.record("now an input, in place of the pipeline", (n for n in names if _is_pipeline(wiring, n)))
        self._feed(draft, dict.fromkeys(names))

    def _is_input(self, defaulted: Node) -> bool:
        return f"{defaulted.name}:0" in self._keys or any(
            source.origin(["Identity"]).op in SOURCE_OPS - PLACEHOLDER_OPS for source in defaulted.inputs
        )

    def _require_decided(self, needed: set[str]) -> None:
        for switch in self._interface.switches:
            is_given = switch.node in self._descriptions or switch.node in self.feeds
            is_plain = not switch.controls and (switch.default is not None or f"{switch.node}:0" in self._keys)
            is_saved = self._interface.index.top.wiring.by_name[switch.node].op in VARIABLE_OPS and not switch.controls
            if switch.node in needed and not (is_given or is_plain or is_saved):
                fix = f"Fix it with --set {switch.node}=VALUE, or keep it as an input with --feed {switch.node}."
                raise RefusedError(codes.UNDECIDED_SWITCH([switch.node], fix))

    def record_fixed(self, draft: GraphDraft) -> None:
        """Before the branches are folded, which takes the switches away."""
        needed = {node.name for node in ancestors(draft.top().wiring.named([OUTPUTS]))}
        for name, description in self._descriptions.items():
            if name in needed and Adaptation(description, (name,)) not in draft.changes:
                draft.record(description, [name])

    def finish(self, draft: GraphDraft) -> tuple[list[CopyEndpoint], list[CopyEndpoint], list[str]]:
        """Takes the draft's own two nodes out. Returns the inputs, the outputs and the setup."""
        top = draft.top()
        tensors, setup = [], [node_name(name) for name in top.nodes[SETUP].input]
        for (key, asked), edge in zip(self.fetches.items(), top.wiring.by_name[OUTPUTS].edges, strict=True):
            tensor, dtype = f"{edge[0].name}:{edge[1]}", self._dtype(top, edge) if top.definitions[edge[0].op] else None
            if dtype in ("resource", "variant"):
                raise UsageError(self._path, f"{key} is a {dtype}, which cannot be fetched")
            if tensor != asked and dtype:
                tensor = add_node(top, _as_node_name(key), "Identity", [tensor], T=NUMBERS[dtype]).name + ":0"
            tensors.append((key, tensor, dtype))
        top.remove({OUTPUTS, SETUP})
        top = draft.top()
        trace = _traced(top, top.wiring.named(tensor for _, tensor, _ in tensors), use_stored_shapes=False)
        is_traced = all(_stored_shape(top.wiring.by_name[name], top) is not None for name in self.feeds)
        outputs = [
            CopyEndpoint(key, tensor, dtype, value.shape if (value := trace.value(tensor)) and is_traced else None)
            for key, tensor, dtype in tensors
        ]
        inputs = [
            CopyEndpoint(
                self.feeds[node.name][0], f"{node.name}:0", self._dtype(top, (node, 0)), _stored_shape(node, top)
            )
            for node in in_stored_order(top.wiring.named(self.feeds))
        ]
        return inputs, outputs, setup


def _as_node_name(key: str) -> str:
    name = "".join(letter if letter.isascii() and (letter.isalnum() or letter in "./-") else "_" for letter in key)
    return name if name[:1].isalnum() else f"output{name}"


def _is_pipeline(wiring: Wiring, name: str) -> bool:
    node = wiring.by_name[node_name(name)]
    return node.op not in PLACEHOLDER_OPS and node.op != _DEFAULTED


def _traced(top: BodyEditor, targets: Iterable[Node], *, use_stored_shapes: bool = True) -> Trace:
    index = GraphIndex(top.graph)
    feeding = Feeding(batch=None, use_stored_shapes=use_stored_shapes)
    return Trace(index, feeding, index.top.wiring.named(node.name for node in targets))


def _stored_shape(node: Node, top: BodyEditor) -> shapes.MaybeShape:
    if constant := top.graph.constant(node.proto):
        return constant.shape
    stored = attribute(node.proto, "shape")
    shape = shapes.from_proto(stored.shape) if stored else None
    is_old = top.graph.graph_def.versions.producer < _FIRST_VERSION_WITH_SCALAR_INPUTS
    return None if shape == () and is_old and node.op == "Placeholder" else shape


def _inside_loops(wiring: Wiring) -> set[Node]:
    depths: dict[Node, int] = {}
    for node in () if ENTER_OPS.isdisjoint(wiring.ops) else wiring.order:
        before = max((depths.get(other, 0) for other in node.inputs + node.controls), default=0)
        depths[node] = before + (node.op in ENTER_OPS) - (node.op in EXIT_OPS)
    return {node for node, depth in depths.items() if depth > 0}


def _parsed_value(name: str, given: object, dtype: str, shape: shapes.MaybeShape) -> Any:
    """A number, true or false, or a list of them in brackets. One value fills a whole shape."""
    import numpy as np

    problem = f"--set {name} takes {dtype}{f' values for the shape {wording.shape_text(shape)}' if shape else ''}"
    try:
        if dtype == "string":
            value = np.array(given if isinstance(given, bytes) else str(given).encode(), object)
        elif item_size(dtype):
            exact = np.asarray(_numbers(given) if isinstance(given, str) else given)
            with np.errstate(all="ignore"):
                value = exact.astype(numpy_dtype(dtype))
            if exact.dtype.kind not in "biuf" or (value.dtype.kind in "biu" and not np.array_equal(value, exact)):
                raise ValueError(given)
        else:
            raise ValueError(dtype)
        if shape and not value.shape and (shapes.product(shape) or _MOST_SET_ELEMENTS) < _MOST_SET_ELEMENTS:
            value = np.broadcast_to(value, [size or 0 for size in shape])
        if not shapes.agree(shape, value.shape):
            raise ValueError(shape)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise UsageError("", f"{problem}, not {given}") from error
    return value


def _numbers(text: str) -> Any:
    try:
        return json.loads(text.lower())
    except ValueError:
        return float(text)  # such as .5 and 1.
