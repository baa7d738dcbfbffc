"""What a bundle's shards hold and in which order, according to a source other than its index."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ckptscope.analyzers.verify.neighbours import by_shard
from ckptscope.formats import bundle
from ckptscope.formats.dtypes import Shape, dtype_name, shape_of
from ckptscope.formats.protos import SavedObject, TensorShapeProto
from ckptscope.formats.slices import Box, parse_slice_spec, resolve, slice_key
from ckptscope.graphs.index import GraphIndex
from ckptscope.model.graph import Graph, attribute, node_name
from ckptscope.model.object_graph import ATTRIBUTES, OBJECT_GRAPH_KEY, OPTIMIZER_SLOT, escape
from ckptscope.model.saver import saved_entries


class PlannedTensor(NamedTuple):
    """A tensor or a slice of one."""

    key: bytes
    dtype: str
    shape: Shape | None  # of the whole tensor; None for a table or an iterator
    box: Box | None = None
    gap: int = 0  # unused bytes before it
    crc: int | None = None  # in the source

    @property
    def stored_key(self) -> bytes:
        return self.key if self.box is None else slice_key(self.key, self.box)


class BundleLayout(NamedTuple):
    source: str  # a path
    shards: list[list[PlannedTensor]]
    big_endian: bool = False
    padding: int = 0  # the most unused bytes at the end of a shard


def from_index(path: str, index: bundle.Index) -> BundleLayout:
    wholes = {slice_key(entry.key, box): (entry, box) for entry in index.entries for box in entry.slices}
    placed, shards = by_shard(index.entries), []
    for number in range(index.header.shards if index.header else 0):
        items, end = [], 0
        for entry in placed[number]:
            whole, box = wholes.get(entry.key, (entry, None))
            items.append(PlannedTensor(whole.key, entry.dtype, whole.shape, box, max(0, entry.offset - end), entry.crc))
            end = entry.offset + entry.size
        shards.append(items)
    widest_gap = max((item.gap for items in shards for item in items), default=0)
    return BundleLayout(
        path, shards, bool(index.header and index.header.big_endian), (1 << widest_gap.bit_length()) - 1
    )


def from_graph(graph: Graph) -> list[BundleLayout]:
    """Each save op writes one shard, in the order of its inputs. Several plans are alternatives."""
    shards = list(_of_functions(graph) if graph.meta and graph.meta.object_graph_def.nodes else _of_saver(graph))
    layouts = [shards] if shards else []
    if len(shards) == 2 and [item.key for item in shards[1]] == [OBJECT_GRAPH_KEY.encode()]:
        # Up to 2.2, the function saves the object graph apart, but the export itself was saved by device.
        layouts += [[shards[0] + shards[1]], shards[::-1]]
    return [BundleLayout(graph.file.file.path, layout) for layout in layouts]


def _item(key: str, spec: str, dtype: str, shape: Shape | None) -> PlannedTensor:
    stored = key.encode("utf-8", "surrogateescape")
    if not (part := parse_slice_spec(spec)):
        return PlannedTensor(stored, dtype, shape)
    shape, box = part
    return PlannedTensor(stored, dtype, shape, None if resolve(box, shape) == resolve(None, shape) else box)


def _static(shape: TensorShapeProto | None) -> Shape | None:
    return None if shape is None or shape.unknown_rank or None in (sizes := shape_of(shape)) else sizes


def _of_saver(graph: Graph) -> Iterator[list[PlannedTensor]]:
    for _, entries in itertools.groupby(saved_entries(graph), key=lambda entry: entry.save_op):
        items = []
        for entry in entries:
            shape = None if entry.variable is None else attribute(entry.variable, "shape")
            items.append(_item(entry.key, entry.slice_spec, entry.dtype, _static(shape.shape if shape else None)))
        yield items


def _of_functions(graph: Graph) -> Iterator[list[PlannedTensor]]:
    """TensorFlow 2 saves in a function. The shapes are in the SavedModel's own tree of objects."""
    assert graph.meta
    call = graph.nodes.get(node_name(graph.meta.saver_def.save_tensor_name))
    called = None if call is None else attribute(call, "f")
    if called is None or called.func.name not in graph.functions:
        return
    nodes = GraphIndex(graph).body(called.func.name).nodes
    shapes = _ObjectShapes(graph.meta.object_graph_def.nodes)

    def strings(reference: str) -> Iterator[str]:
        value = attribute(nodes[name], "value") if (name := node_name(reference)) in nodes else None
        stored = [text.decode("utf-8", "surrogateescape") for text in value.tensor.string_val] if value else []
        return itertools.chain(stored, itertools.repeat(stored[-1] if stored else ""))

    for save in sorted(nodes.values(), key=lambda node: (len(node.name), node.name)):
        if save.op == "SaveV2" and len(save.input) > 3 and (types := attribute(save, "dtypes")):
            saved = zip(types.list.type, strings(save.input[1]), strings(save.input[2]), strict=False)
            yield [_item(key, spec, dtype_name(dtype), shapes.of(key)) for dtype, key, spec in saved]


class _ObjectShapes:
    def __init__(self, nodes: Sequence[SavedObject]) -> None:
        self._nodes = nodes
        self._children = {
            (number, escape(child.local_name)): child.node_id for number, n in enumerate(nodes) for child in n.children
        }
        self._slots = {
            (number, slot.original_variable_node_id, escape(slot.slot_name)): slot.slot_variable_node_id
            for number, node in enumerate(nodes)
            for slot in node.slot_variables
        }

    def _follow(self, path: str) -> int:
        number = 0
        for name in filter(None, path.split("/")):
            number = self._children.get((number, name), -1)
        return number

    def of(self, key: str) -> Shape | None:
        path, is_slot, slot = key.partition(ATTRIBUTES)[0].partition(OPTIMIZER_SLOT)
        number = self._follow(path)
        if is_slot:
            optimizer, _, name = slot.rpartition("/")
            number = self._slots.get((self._follow(optimizer), number, name), -1)
        is_variable = 0 <= number < len(self._nodes) and self._nodes[number].HasField("variable")
        return _static(self._nodes[number].variable.shape) if is_variable else None
