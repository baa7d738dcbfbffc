"""The JSON inside Keras files, within limits."""

from __future__ import annotations

import json
from typing import Any

from ckptscope.errors import DamagedError, LimitError
from ckptscope.formats.limits import MAX_CONFIG_DEPTH, MAX_SIDE_FILE_BYTES
from ckptscope.storage.files import File


def parse_object(text: str | bytes, path: str, what: str) -> dict[str, Any]:
    """A JSON object that is shallow enough to walk recursively."""
    too_deep = LimitError(path, f"{what} is nested more than the limit of {MAX_CONFIG_DEPTH} levels")
    try:
        parsed = json.loads(text)
        if isinstance(parsed, str):  # as `json.dump(model.to_json(), file)` writes it
            parsed = json.loads(parsed)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise DamagedError(path, f"{what} is not valid JSON: {error}") from error
    if not isinstance(parsed, dict):
        raise DamagedError(path, f"{what} is not a JSON object")
    level: list[Any] = [parsed]
    for _ in range(MAX_CONFIG_DEPTH):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return parsed
    raise too_deep


def read_object(file: File, what: str) -> dict[str, Any]:
    if file.size > MAX_SIDE_FILE_BYTES:
        raise LimitError(file.path, f"{what} is past the limit of {MAX_SIDE_FILE_BYTES:,} bytes")
    return parse_object(file.read(0, file.size), file.path, what)
