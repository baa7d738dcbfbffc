"""Which artifact an error concerns, where the path is absent, wrong, or a folder of several."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from ckptscope.diagnosis.error_text import SAVED_MODEL_CALLS, ErrorText
from ckptscope.errors import CkptscopeError
from ckptscope.model.location import Location
from ckptscope.model.output_names import split_ending
from ckptscope.readers import members
from ckptscope.readers.discover import discover
from ckptscope.readers.locate import locate
from ckptscope.readers.opening import open_location
from ckptscope.storage import paths

MOST_FOLDERS = 100
_MOST_OPENED = 20
_MOST_QUOTED = 50
_NOT_THE_USERS = re.compile(r"\..*|.*-packages|node_modules|__pycache__|v?env")
_KERAS_CALLS = {"load_model", "model_from_json"}


def is_local(path: str) -> bool:
    """A URL or a network share in a message would make us contact its host."""
    return not paths.is_url(path) and not re.match(r"[/\\]{2}|/(dev|proc|sys|net)/", path) and path.isprintable()


def leads_to(path: str) -> Location | None:
    with suppress(CkptscopeError, OSError):
        return locate(path)
    return None


def paths_in(error: ErrorText) -> list[str]:
    """Those that the message complains of, then those in its lines of code that are, or are named like, a model."""
    quoted = [
        path
        for path in error.quoted[:_MOST_QUOTED]
        if is_local(path) and path.strip("./\\") and (split_ending(path)[1] or leads_to(path))
    ]
    return [path for path in (*error.failed_paths, *quoted) if is_local(path)]


def last_name(path: str) -> str:
    """Of a path that was written on any system."""
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def nearest_folder(path: str) -> str:
    """The deepest folder on the way to `path` that exists. The root would be no place to search."""
    while not os.path.isdir(path) and (parent := os.path.dirname(path)) != path:
        path = parent
    return path if path.strip("/") else os.curdir


def models_under(root: str) -> Iterator[Location]:
    """The nearest first, and of each series of checkpoints only the newest. It gives up after `MOST_FOLDERS`."""
    pending = deque([root])
    for _ in range(MOST_FOLDERS):
        if not pending:
            return
        with suppress(CkptscopeError):
            folder = discover(pending.popleft())
            yield from {location.series[0]: location for location in folder.checkpoints}.values()
            yield from (one for one in folder.locations if not (one.format.is_checkpoint or one.format.is_log))
            pending += (
                path
                for path in folder.subfolders
                if not (_NOT_THE_USERS.fullmatch(name := paths.basename(path)) or folder.entries[name].is_link)
            )


def namesakes(path: str, models: list[Location]) -> list[Location]:
    """Those that `path` may have meant: with its name in another place or letter case, or else with another ending."""
    name = members.MEMBER_SUFFIX.sub("", last_name(path)).strip().lower()
    same = [one for one in models if name in (one.name.lower(), one.series[0].lower().rstrip("-"))]
    return same or [one for one in models if split_ending(one.name.lower())[0] == split_ending(name)[0]]


def _suits_call(location: Location, error: ErrorText) -> bool:
    held, calls = location.format, set(error.calls)
    if calls & SAVED_MODEL_CALLS:
        return held.is_saved_model
    if calls & _KERAS_CALLS or error.has("keras-config", "bytecode"):
        return bool(held.keras) or held.is_saved_model
    if "load_weights" in calls or error.has("layer-count", "variable-count"):
        return bool(held.keras) or held.is_checkpoint
    if calls & {"restore", "import_meta_graph"} or error.has("missing-key", "unused", "got-none"):
        return held.is_checkpoint
    return held.graph is not None and bool(calls)


def _names_shared(location: Location, error: ErrorText) -> int:
    """How much of what the message names is in the artifact. Damage counts too, since it makes any load fail."""
    from ckptscope.keras.reading import read_model

    try:
        artifact = open_location(location)
        names = {part for tensor in artifact.tensors.values() for part in tensor.label.split("/")}
        names |= {node.op for _, node in artifact.graph.iter_nodes()} if artifact.graph else set()
        if artifact.keras and (model := read_model(artifact.keras)):
            names |= {name for layer in model.walk() for name in (layer.kind, layer.name, *layer.arguments)}
    except CkptscopeError:
        return int(error.has("damage", "not-hdf5", "not-a-zip", "not-a-proto"))
    shapes = {",".join(map(str, tensor.shape)) for tensor in artifact.tensors.values()}
    told = [value for found in error.symptoms.values() for details in found for value in details.values()]
    parts = {part for value in told for part in value.split("/")}
    return len(parts & names) + sum(value.replace(" ", "") in shapes for value in told) + (not artifact.is_whole)


def concerned(models: list[Location], error: ErrorText) -> list[Location]:
    """Those of `models` that fit the error best: by name, then by the call, then by their contents."""
    for path in (*error.failed_paths, *error.quoted[:_MOST_QUOTED]):
        if named := namesakes(path, models):
            models = named
            break
    models = [one for one in models if _suits_call(one, error)] or models
    if not 1 < len(models) <= _MOST_OPENED:
        return models
    scores = [_names_shared(one, error) for one in models]
    return [one for one, score in zip(models, scores, strict=True) if score == max(scores)]
