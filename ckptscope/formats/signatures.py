"""Tests of a file and its first bytes, for the formats that `sniff` does not tell apart. None imports a reader."""

from __future__ import annotations

import re
from contextlib import suppress

from ckptscope.errors import DamagedError, LimitError
from ckptscope.formats import json_file
from ckptscope.formats.wire import BYTES, WireError, read_field
from ckptscope.storage.files import File
from ckptscope.storage.paged import PagedBytes

# `json.dump(model.to_json(), file)` writes the config as one JSON string.
_JSON_OBJECT = re.compile(rb'(?:\xef\xbb\xbf)?\s*"?\{')
_KERAS_MODEL_CLASS = re.compile(rb'"class_name\\?":\s*\\?"(?:Sequential|Model|Functional)\\?"')
_SAFETENSORS = re.compile(rb'.{4}\0{4}\{\s*["}]', re.DOTALL)
_PYTORCH = re.compile(rb"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19|PK\x03\x04.{26}[^\0]{0,200}/data\.pkl", re.DOTALL)
_ONNX_GRAPH = 7  # its field number
_TFJS_KEY = re.compile(rb'"(?:modelTopology|weightsManifest)"\s*:')


def is_json(head: bytes) -> bool:
    return bool(_JSON_OBJECT.match(head))


def is_tfjs(file: File, head: bytes) -> bool:
    return is_json(head) and bool(_TFJS_KEY.search(head))


def is_safetensors(file: File, head: bytes) -> bool:
    """One file, or the list of a model's shards."""
    if _SAFETENSORS.match(head):
        return True
    return is_json(head) and b'"weight_map"' in head and b'.safetensors"' in head


def is_npz(file: File, head: bytes) -> bool:
    name_end = 30 + int.from_bytes(head[26:28], "little")
    if not head.startswith(b"PK\x03\x04") or not head[30:name_end].endswith(b".npy"):
        return False
    # A zipped folder may start with an array too.
    return file.name.lower().endswith(".npz") or b"/" not in head[30:name_end]


def is_tflite(file: File, head: bytes) -> bool:
    return head[4:8] == b"TFL3"


def is_onnx(file: File, head: bytes) -> bool:
    """Its IR version comes first, then perhaps some texts and a number, then the graph, which opens with a node."""
    if not re.match(rb"\x08[\x02-\x20]", head):
        return False
    data, position = PagedBytes(file.read, file.size), 2
    with suppress(WireError):
        for _ in range(_ONNX_GRAPH):
            field = read_field(data, position)
            if field.number >= _ONNX_GRAPH:
                is_graph = (field.number, field.wire_type) == (_ONNX_GRAPH, BYTES)
                return is_graph and data[field.body : field.body + 1] in b"\x0a\x12"
            position = field.end
    return False


def is_pytorch(head: bytes) -> bool:
    """What `torch.save` writes, as a zip since 1.6 and as bare pickles before."""
    return bool(_PYTORCH.match(head))


def is_keras_json(file: File, head: bytes) -> bool:
    """What `model.to_json()` gives. Python 2 wrote the keys in any order, so only the whole file can tell."""
    if not _JSON_OBJECT.match(head) or b'"class_name' not in head or _TFJS_KEY.search(head):
        return False
    try:
        stored = json_file.read_object(file, "the config")
    except (DamagedError, LimitError):
        return bool(_KERAS_MODEL_CLASS.search(head))
    config = stored.get("config")
    has_layers = isinstance(config, list) or (isinstance(config, dict) and "layers" in config)
    return "class_name" in stored and (has_layers or (config is not None and "keras_version" in stored))
