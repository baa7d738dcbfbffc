"""Tests of a file and its first bytes, for the formats that `sniff` does not tell apart. None imports a reader."""

from __future__ import annotations

import re

from ckptscope.errors import DamagedError, LimitError
from ckptscope.formats import json_file
from ckptscope.storage.files import File

# `json.dump(model.to_json(), file)` writes the config as one JSON string.
_JSON_OBJECT = re.compile(rb'(?:\xef\xbb\xbf)?\s*"?\{')
_KERAS_MODEL_CLASS = re.compile(rb'"class_name\\?":\s*\\?"(?:Sequential|Model|Functional)\\?"')
_TFJS_KEY = re.compile(rb'"(?:modelTopology|weightsManifest)"\s*:')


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
