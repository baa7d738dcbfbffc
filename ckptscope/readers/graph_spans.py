"""Who owns the bytes of a graph file: constants, nodes, functions and the sections around them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ckptscope.formats import protos
from ckptscope.formats.graph_file import GraphFile
from ckptscope.formats.graph_outline import Region, outline
from ckptscope.model.byte_map import Span
from ckptscope.model.graph import graphs_of
from ckptscope.model.tensor import Tensor

_LARGE_CONSTANT_BYTES = 1024
_SECTIONS = {
    "meta_info_def": "[op definitions]",
    "collection_def": "[collections]",
    "signature_def": "[signatures]",
    "object_graph_def": "[saved objects]",
}


def graph_spans(file: GraphFile, tensors: Mapping[str, Tensor]) -> Iterator[Span]:
    """`tensors` are the top-level constants that count as the artifact's tensors, however small."""
    path, root = file.file.path, outline(file)
    holders = list(root.find("meta_graphs")) if file.root.DESCRIPTOR.name == "SavedModel" else [root]
    for holder, graph in zip(holders, graphs_of(file), strict=False):
        if graph.meta is None:
            regions = list(holder.children())
        else:
            regions = []
            for section in holder.children():
                if section.field == "graph_def":
                    regions += section.children()
                elif owner := _SECTIONS.get(section.field):
                    yield Span(path, section.start, section.end - section.start, owner, "graph")
        for region, node in zip((r for r in regions if r.field == "node"), graph.graph_def.node, strict=False):
            whole = Span(path, region.start, region.end - region.start, node.name, "graph", "node")
            value = _value_span(path, region, node, node.name, tensors.get(node.name))
            yield from _around(whole, [value]) if value else [whole]
        functions = (found for region in regions if region.field == "library" for found in region.find("function"))
        for region, function in zip(functions, graph.graph_def.library.function, strict=False):
            name = function.signature.name
            nodes = zip(region.find("node_def"), function.node_def, strict=False)
            values = [_value_span(path, place, node, f"{name}/{node.name}", None) for place, node in nodes]
            whole = Span(path, region.start, region.end - region.start, name, "graph", "function")
            yield from _around(whole, list(filter(None, values)))


def _value_span(path: str, region: Region, node: protos.NodeDef, owner: str, tensor: Tensor | None) -> Span | None:
    if (tensor is None and region.end - region.start < _LARGE_CONSTANT_BYTES) or node.op not in ("Const", "HostConst"):
        return None
    value = max(region.find("attr", "value", "tensor"), key=lambda found: found.end - found.start, default=None)
    if value is None:
        return None
    place = path, value.start, value.end - value.start, owner
    return Span(*place, tensor.role, "tensor") if tensor else Span(*place, "constant", "constant")


def _around(whole: Span, inner: list[Span]) -> Iterator[Span]:
    position = whole.offset
    for span in inner:
        yield whole._replace(offset=position, length=span.offset - position)
        yield span
        position = span.offset + span.length
    yield whole._replace(offset=position, length=whole.offset + whole.length - position)
