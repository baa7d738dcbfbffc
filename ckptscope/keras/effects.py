"""What in a config makes `load_model` run code or read files.

It goes through the stored JSON, not the description: a hostile file can put an object where no description looks.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ckptscope.findings import codes
from ckptscope.model.keras import settings

_OWN_MODULES = ("keras", "tf_keras", "tensorflow", "builtins")
_LOADERS = {
    "TFSMLayer": "loads a SavedModel from a path",
    "KerasLayer": "loads a model from a path or a URL",
    "TorchModuleWrapper": "unpickles a PyTorch module",
}
_FILE_FUNCTIONS = ("get_file", "enable_unsafe_deserialization")


def effects_in(value: Any, owner: str) -> Iterator[tuple[str, str, str]]:
    """The code, what happens and the layer."""
    if isinstance(value, dict):
        kind, own = value.get("class_name"), settings(value)
        owner = own["name"] if isinstance(own.get("name"), str) else owner
        module = value.get("module")
        if (
            kind == "__lambda__"
            or "lambda" in (value.get("function_type"), value.get("output_shape_type"))
            or (kind == "Lambda" and isinstance(own.get("function"), list))
        ):
            yield codes.RUNS_CODE, "holds Python bytecode", owner
        elif isinstance(kind, str) and kind in _LOADERS:
            yield codes.RUNS_CODE, _LOADERS[kind], owner
        elif (
            isinstance(module, str)
            and module.partition(".")[0] not in _OWN_MODULES
            and value.get("function_type") != "function"
        ):
            yield codes.RUNS_CODE, f"names the module {module[:80]}, which Keras may import", owner
        elif kind == "function" and value.get("config") in _FILE_FUNCTIONS:
            yield codes.RUNS_CODE, f"calls {value['config']}", owner
        if isinstance(vocabulary := own.get("vocabulary"), str):
            yield codes.READS_FILES, f"reads its vocabulary from {vocabulary[:120]}", owner
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from effects_in(inner, owner)
