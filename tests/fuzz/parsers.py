"""Each parser of ours as a function of bytes, with real inputs to start from. Only a CkptscopeError may come out."""

import io
import struct
import zipfile
from contextlib import suppress
from functools import partial

import numpy as np
import safetensors.numpy

from ckptscope.errors import CkptscopeError
from ckptscope.formats import bundle, chunked_graph, event_file, json_file, rename_map, state_file, v1
from ckptscope.model.location import Location
from ckptscope.readers import registry
from ckptscope.readers.opening import open_location
from ckptscope.storage import zip_archive
from ckptscope.storage.files import File
from tests.fuzz.mutations import as_records, as_table, first_block
from tests.support import FORMATS, PORTS, SAMPLES

_MOST_BYTES = 1 << 20


def _read_all(location):
    artifact = open_location(location)
    assert sum(span.length for span in artifact.byte_map.spans) == sum(part.size for part in artifact.parts)
    for tensor in artifact.tensors.values():
        with suppress(CkptscopeError):
            if tensor.elements <= _MOST_BYTES:
                tensor.read()


def _index(store, data):
    file = store(as_table(data), "m.index")
    shard = store(bytes(range(256)) * 8, "m" + bundle.shard_suffix(0, 1))
    _read_all(Location(registry.BUNDLE, file.path.removesuffix(".index"), (file, shard)))


def _v1(store, data):
    file = store(as_table(data))
    _read_all(Location(registry.V1_CHECKPOINT, file.path, (file,)))


def _raw_table(store, data):
    file = store(data)
    registry.identify(file)
    bundle.read_index(file)
    v1.read_contents(file)


def _graph(store, data):
    file = store(data)
    _read_all(Location(registry.GRAPH_DEF, file.path, (file,)))


def _elements(store, data):
    if len(data) > 1:
        list(bundle.iter_elements(store(data[2:]), "string" if data[0] % 2 else "variant", data[1], None))


def _zip(store, data):
    for member in zip_archive.read_members(store(data)):
        for _ in zip_archive.iter_member(member):
            pass


def _events(store, data):
    list(event_file.read_events(store(as_records(data[: len(data) // 2]) + data[len(data) // 2 :])))


def _texts(store, data):
    file = store(data)
    for parse in (
        state_file.read_state,
        lambda file: rename_map.read_rename_map(file.path),
        lambda file: json_file.read_object(file, "it"),
    ):
        with suppress(CkptscopeError):
            parse(file)


def _small_zip():
    stored = io.BytesIO()
    with zipfile.ZipFile(stored, "w") as archive:
        archive.writestr(zipfile.ZipInfo("config.json"), "{}")
        archive.writestr(zipfile.ZipInfo("model.weights.h5"), "weights" * 9, zipfile.ZIP_DEFLATED)
    return stored.getvalue()


def _port(entry, store, data):
    file = store(data)
    registry.identify(file)
    shards = [store(bytes(range(256)) * 8, f"group1-shard{n}of3.bin") for n in (1, 2, 3) if entry is registry.TFJS]
    _read_all(Location(entry, file.path, (file, *shards)))


def _chunked(store, data):
    chunked_graph.read_chunked(store(data))


def _arrays():
    return {"w": np.arange(6, dtype="f4").reshape(2, 3).T, "b": np.arange(3)}


def _small_npz(save):
    save(stored := io.BytesIO(), **_arrays(), text=["a", "bc"])
    return stored.getvalue()


def _ports(*names):
    return [(PORTS / name).read_bytes() for name in names]


def _whole(*paths):
    return [(FORMATS / path).read_bytes() for path in paths]


def _blocks(*patterns):
    return [first_block(next(FORMATS.glob(pattern))) for pattern in patterns]


PARSERS = {
    "index": (
        _index,
        lambda: _blocks(
            "tf112_dtypes/*.index", "tf222_slice_specs/*.index", "tf113_ema/*.index", "tf23_stateful/*.index"
        ),
    ),
    "v1": (_v1, lambda: _blocks("tf112_v1_dtypes/all.ckpt")),
    "table": (
        _raw_table,
        lambda: [*_whole("tf112_v1_dtypes/all.ckpt"), next(FORMATS.glob("derived_snappy/*.index")).read_bytes()],
    ),
    "graph": (_graph, lambda: _whole("tf115_graph_exports/frozen.pb")),
    "text graph": (
        _graph,
        lambda: [_whole("tf115_graph_exports/frozen.pbtxt")[0].partition(b'node {\n  name: "hidden/kernel/read')[0]],
    ),
    "elements": (
        _elements,
        lambda: [b"\1\2" + bundle.encode_strings([b"ab", b"cde"])[0], b"\0\1\3abc" + struct.pack("<I", 0)],
    ),
    "zip": (_zip, lambda: [_small_zip()]),
    "tflite": (partial(_port, registry.TFLITE), lambda: _ports("int8.tflite", "float16.tflite")),
    "onnx": (partial(_port, registry.ONNX), lambda: _ports("model.onnx")),
    "tfjs": (partial(_port, registry.TFJS), lambda: _ports("tfjs_layers/model.json", "tfjs_graph/model.json")),
    "safetensors": (partial(_port, registry.SAFETENSORS), lambda: [safetensors.numpy.save(_arrays())]),
    "npz": (partial(_port, registry.NPZ), lambda: [_small_npz(np.savez), _small_npz(np.savez_compressed)]),
    "chunked graph": (_chunked, lambda: _ports("chunked.cpb")),
    "events": (_events, lambda: [next(SAMPLES.glob("growth/large/events*")).read_bytes()[:600]]),
    "texts": (
        _texts,
        lambda: [*_whole("tf222_k3_manager/checkpoint"), rename_map.encode_rename_map({"a/b": "c d"}), b'{"a": [1]}'],
    ),
}


def try_parser(name, data, folder):
    def store(contents, file_name="input"):
        (folder / file_name).write_bytes(contents)
        return File(str(folder / file_name), len(contents))

    with suppress(CkptscopeError):
        PARSERS[name][0](store, data)
