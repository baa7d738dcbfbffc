"""The files that a graph reads as it loads. A SavedModel gets copies, and a frozen graph their contents."""

from __future__ import annotations

import ntpath

from ckptscope.errors import DamagedError, LimitError
from ckptscope.findings import codes
from ckptscope.formats.dtypes import NUMBERS, dtype_name, is_float, numpy_dtype
from ckptscope.formats.limits import MAX_ASSET_BYTES
from ckptscope.graphs import shapes
from ckptscope.graphs.ops import attribute_value
from ckptscope.graphs.wiring import Node
from ckptscope.model.graph import Graph, node_name
from ckptscope.model.saver import constant_strings
from ckptscope.readers.saved_model import asset_records
from ckptscope.storage import paths
from ckptscope.storage.files import File, find_file
from ckptscope.writers.convert.graph.draft import GraphDraft, RefusedError, add_node, become
from ckptscope.writers.rewrite.editing.body_editor import STRING, BodyEditor, control_inputs, fill_constant

_TEXT_FILE_OPS = {
    "InitializeTableFromTextFile": "InitializeTable",
    "InitializeTableFromTextFileV2": "InitializeTableV2",
}
_LINE_NUMBER = -1  # in place of a column; -2 is the whole line


def _path_node(initializer: Node) -> Node:
    return initializer.inputs[1].origin(["Identity", "PlaceholderWithDefault"])


def find_assets(draft: GraphDraft, source: Graph, folder: str) -> None:
    """A stored path is of the writer's machine, so only the model's own folder is searched."""
    top = draft.top()
    named = {node_name(record.tensor_info.name): record.filename for record in asset_records(source)}
    readers = (node for node in top.wiring.with_op(_TEXT_FILE_OPS) if len(node.inputs) == 2)
    for node in (*top.wiring.named(source.collected_nodes("asset_filepaths")), *map(_path_node, readers)):
        if node.op == "Const" and node.name not in draft.stored:
            named.setdefault(node.name, constant_strings(top.graph, node.name, 1)[0])
    taken: dict[str, str] = {}
    for name, stored in ((name, stored) for name, stored in named.items() if name in top.nodes):
        own = ntpath.basename(stored)
        places = (place for place in (f"assets/{stored}", stored, f"assets/{own}", own) if paths.stays_inside(place))
        if not own or (file := next(filter(None, (find_file(paths.join(folder, p)) for p in places)), None)) is None:
            raise RefusedError(codes.ASSET_NOT_FOUND([name], f"Copy {own} into {folder or '.'}.", path=stored))
        while taken.setdefault(own, file.path) != file.path:
            own += "_1"
        draft.assets[name] = own, file
        become(top.nodes[name], "Const", ())
        fill_constant(top.nodes[name], STRING, own.encode("utf-8", "surrogateescape"))


def embed_vocabularies(draft: GraphDraft) -> None:
    top, embedded = draft.top(), []
    for node in top.wiring.with_op(_TEXT_FILE_OPS):
        if len(node.inputs) == 2 and (asset := draft.assets.get(_path_node(node).name)):
            _embed(top, node, asset[1])
            embedded.append(asset[0])
    draft.record("stored in the graph", embedded)
    draft.prune()
    if left := [name for name in draft.assets if name in draft.graph.nodes]:
        raise RefusedError(codes.CANNOT_FREEZE(left, reason=f"it names the file {draft.assets[left[0]][0]}"))


def _lines(file: File, count: int) -> list[bytes]:
    """As TensorFlow reads them: without any carriage return, and no more than the vocabulary's size."""
    if file.size > MAX_ASSET_BYTES:
        raise LimitError(file.path, f"is past the limit of {MAX_ASSET_BYTES:,} bytes for a frozen graph's vocabulary")
    lines = file.read(0, file.size).replace(b"\r", b"").removesuffix(b"\n").split(b"\n")
    if len(lines) < count:
        raise DamagedError(file.path, f"has {len(lines):,} lines, and the graph's table needs {count:,}")
    lines = lines[:count] if count >= 0 else lines
    if b"" in lines:
        raise DamagedError(
            file.path, f"line {lines.index(b'') + 1:,} is empty, which TensorFlow refuses in a vocabulary"
        )
    return lines


def _embed(top: BodyEditor, node: Node, file: File) -> None:
    import numpy as np

    table = node.inputs[0].origin(["Identity"]).proto
    lines = _lines(file, attribute_value(node.proto, "vocab_size"))
    delimiter, first = (attribute_value(node.proto, name) for name in ("delimiter", "offset"))
    inputs, types = [node.proto.input[0]], []
    for part in ("key", "value"):
        column, dtype = (
            attribute_value(node.proto, f"{part}_index"),
            dtype_name(attribute_value(table, f"{part}_dtype")),
        )
        constant = add_node(top, f"{node.name}/{part}s", "Const", dtype=NUMBERS[dtype])
        value = constant.attr["value"].tensor
        value.dtype = NUMBERS[dtype]
        value.tensor_shape.CopyFrom(shapes.to_proto((len(lines),)))
        try:
            cells = lines if column < 0 else [line.split(delimiter.encode("latin-1"))[column] for line in lines]
            if column == _LINE_NUMBER:
                value.tensor_content = np.arange(first, first + len(lines), dtype=numpy_dtype(dtype)).tobytes()
            elif dtype == "string":
                value.string_val.extend(cells)
            else:
                numbers = list(map(float if is_float(dtype) else int, cells))
                value.tensor_content = np.array(numbers, numpy_dtype(dtype)).tobytes()
        except (IndexError, ValueError, OverflowError) as error:
            raise DamagedError(file.path, f"a line lacks the {dtype} {part} that the graph's table takes") from error
        inputs.append(constant.name)
        types.append(NUMBERS[dtype])
    become(node.proto, _TEXT_FILE_OPS[node.op], [*inputs, *control_inputs(node.proto)], Tkey=types[0], Tval=types[1])
