"""What the groups and attributes of a Keras HDF5 file say about its model."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ckptscope.errors import CkptscopeError
from ckptscope.formats import hdf5, json_file
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding
from ckptscope.model.keras import Config, KerasModel, SavedLayer

Attributes = dict[str, dict[str, Any]]
_POSITIONAL = re.compile(r"(?:(.*)/)?vars/(\d{1,9})", re.DOTALL)
_TOP_LEVEL = "top_level_model_weights"


def describe(trees: list[hdf5.Tree], artifact: Artifact) -> KerasModel:
    """Several trees are the shards of one model."""
    attributes: Attributes = {path: found for tree in trees for path, found in tree.attributes.items()}
    names = [dataset.name for tree in trees for dataset in tree.datasets]
    root = attributes.get("", {})
    home = "model_weights" if "model_weights" in attributes and not _lists_layers(root) else ""
    stamps = {**attributes.get(home, {}), **root}
    is_named = _lists_layers(attributes.get(home, {})) or "model_config" in root
    return KerasModel(
        "named" if is_named else "positional",
        version=_text(stamps.get("keras_version")),
        backend=_text(stamps.get("backend")),
        config=_config(root, "model_config", artifact),
        training_config=_config(root, "training_config", artifact),
        layers=tuple(_named_layers(attributes, home) if is_named else _positional_layers(attributes, names)),
        optimizer_weights=_weights(attributes, "optimizer_weights") if home else (),
        attributes=attributes,
    )


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _lists_layers(attributes: dict[str, Any]) -> bool:
    return not attributes.keys().isdisjoint(("layer_names", "layer_names0", "nb_layers"))


def _config(root: dict[str, Any], key: str, artifact: Artifact) -> Config | None:
    if not isinstance(text := root.get(key), str):
        return None
    try:
        return json_file.parse_object(text, artifact.path, key)
    except CkptscopeError as error:
        artifact.findings.append(Finding.from_error(error))
        return None


def name_list(attributes: dict[str, Any], key: str) -> list[str]:
    """A list of names, which Keras splits into `key0`, `key1` and so on where it is long."""
    keys = (
        [key]
        if key in attributes
        else itertools.takewhile(attributes.__contains__, (f"{key}{n}" for n in itertools.count()))
    )
    lists = (stored if isinstance(stored := attributes[k], list) else [stored] for k in keys)
    return [name for names in lists for name in names if isinstance(name, str)]


def _count(value: Any, most: int) -> range:
    return range(min(value, most) if isinstance(value, int) else 0)


def _weights(attributes: Attributes, group: str) -> tuple[str, ...]:
    own = attributes.get(group, {})
    names = name_list(own, "weight_names") or [f"param_{n}" for n in _count(own.get("nb_params"), 1000)]
    return tuple(f"{group}/{name}" for name in names)


def _named_layers(attributes: Attributes, home: str) -> Iterator[SavedLayer]:
    own = attributes.get(home, {})
    names = name_list(own, "layer_names") or [f"layer_{n}" for n in _count(own.get("nb_layers"), len(attributes))]
    prefix = home + "/" if home else ""
    for name in names:
        yield SavedLayer(prefix + name, name, _weights(attributes, prefix + name))
    if loose := _weights(attributes, prefix + _TOP_LEVEL):
        yield SavedLayer(prefix + _TOP_LEVEL, _TOP_LEVEL, loose)


def _positional_layers(attributes: Attributes, datasets: list[str]) -> Iterator[SavedLayer]:
    held = defaultdict(list)
    for match in filter(None, map(_POSITIONAL.fullmatch, datasets)):
        held[match[1] or ""].append((int(match[2]), match[0]))
    for path, own in attributes.items():
        group, _, last = path.rpartition("/")
        if last == "vars":
            name = _text(own.get("name")) or group.rpartition("/")[2]
            yield SavedLayer(group, name, tuple(dataset for _, dataset in sorted(held[group])))
