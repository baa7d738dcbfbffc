"""Writes tests/data/ports/chunked.cpb from a SavedModel that TensorFlow wrote. Needs the package array-record.

No public wheel of TensorFlow writes this format. The container here is real Riegeli's, by way of array-record, and the
chunks are cut as TensorFlow's splitter describes: a large constant, a function and the last nodes go apart.
"""

import struct
import sys
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from ckptscope.formats import protos, riegeli
from ckptscope.formats.wire import field_header, varint
from ckptscope.storage.views import in_memory
from tests.support import DATA, FORMATS

OUTPUT = DATA / "ports" / "chunked.cpb"


def whole_model():
    model = protos.SavedModel.FromString((FORMATS / "tf222_module/saved/saved_model.pb").read_bytes())
    for name, content in (("apart", Random(1).randbytes(70_000)), ("inside", bytes(range(256)) * 300)):
        tensor = model.meta_graphs[0].graph_def.node.add(name=name, op="Const").attr["value"].tensor
        tensor.dtype, tensor.tensor_content = "DT_UINT8", content
        tensor.tensor_shape.dim.add(size=len(content))
    return model


def nested(number, body):
    return field_header(number, len(body)) + body


def number(field, value):
    return varint(field << 3) + varint(value)


def records(model):
    graph = model.meta_graphs[0].graph_def
    to_graph = [number(1, 2), number(3, 0), number(1, 2)]
    to_value = [number(1, 1), number(3, len(graph.node) - 2), number(1, 5), nested(2, nested(1, b"value"))]
    to_function = [number(1, 2), number(1, 1), number(3, 1)]
    tensor = graph.node[-2].attr["value"].tensor
    parts = [([*to_graph, *to_value, number(1, 8), number(1, 4)], tensor.tensor_content)]
    tensor.ClearField("tensor_content")
    parts.append(([*to_graph, *to_function], graph.library.function[1].SerializeToString()))
    graph.library.function[1].Clear()
    parts.append((to_graph, protos.GraphDef(node=graph.node[-3:]).SerializeToString()))
    del graph.node[-3:]
    chunks, message = [model.SerializeToString()], number(1, 0)
    for tags, chunk in parts:
        message += nested(2, b"".join(nested(1, tag) for tag in tags) + nested(3, number(1, len(chunks))))
        chunks.append(chunk)
    return [*chunks, b"".join(nested(2, number(2, len(chunk))) for chunk in chunks) + nested(3, message)]


def without_footer(data, count):
    """array-record appends an index of its own, in further chunks."""
    plain, position = riegeli._without_block_headers(in_memory("", data)), 0
    while count:
        size, stored = struct.unpack("<8xQ8xQ8x", plain.read(position, 40))
        position, count = position + 40 + size, count - (stored >> 8)
    return data[: position + 24 * (position // (65536 - 24) + 1)]


if __name__ == "__main__":
    from array_record.python.array_record_module import ArrayRecordWriter

    writer, stored = ArrayRecordWriter(str(OUTPUT), "group_size:2,brotli,transpose:false"), records(whole_model())
    for record in stored:
        writer.write(record)
    writer.close()
    OUTPUT.write_bytes(without_footer(OUTPUT.read_bytes(), len(stored)))
