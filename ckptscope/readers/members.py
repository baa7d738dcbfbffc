"""Which files belong together, for each kind of artifact."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from ckptscope.errors import AccessError, CkptscopeError
from ckptscope.formats import bundle, json_file, v1
from ckptscope.formats.sniff import Content, sniff
from ckptscope.model.location import Kind, Location
from ckptscope.storage import paths
from ckptscope.storage.entry import Entry
from ckptscope.storage.files import File, files_under, find_file, listing

Entries = Mapping[str, Entry]

SAVED_MODEL_GRAPHS = ("saved_model.pb", "saved_model.pbtxt", "saved_model.cpb")
SAVED_MODEL_FILES = (*SAVED_MODEL_GRAPHS, "fingerprint.pb", "keras_metadata.pb")
SAVED_MODEL_FOLDERS = ("variables", "assets", "assets.extra", "debug")
KERAS_FILES = ("config.json", "model.weights.h5", "metadata.json")
MEMBER_SUFFIX = re.compile(r"\.(index|meta|data(-\d{5,}-of-\d{5,})?)$")
_MOST_ASKED_FOR = 4096  # shards that are looked up one by one, where nothing lists them
_KINDS: dict[Content, Kind] = {
    Content.BUNDLE_INDEX: "bundle",
    Content.V1_CHECKPOINT: "v1_checkpoint",
    Content.HDF5: "keras_h5",
    Content.KERAS_ZIP: "keras_zip",
    Content.SHARD_LIST: "keras_sharded_weights",
    Content.EVENTS: "events",
    Content.GRAPH_DEF: "graph_def",
    Content.META_GRAPH: "meta_graph",
    Content.SAVED_MODEL: "saved_model",
}


def is_listable(path: str) -> bool:
    """A web server hands out files, but need not list them."""
    return not paths.is_web(path)


def _named(folder: str, names: Iterable[str], entries: Entries | None = None) -> list[File]:
    """Those of `names` that are files."""
    if entries is None:
        return [file for name in names if (file := find_file(paths.join(folder, name)))]
    found = [(name, entries.get(name)) for name in names]
    return [File(paths.join(folder, name), entry.size) for name, entry in found if entry and not entry.is_folder]


def siblings(path: str) -> Entries | None:
    """None where the files beside `path` can only be asked for by name."""
    try:
        return listing(paths.parent(path)) if is_listable(path) else None
    except AccessError as error:
        if error.code != "access-denied":
            raise
        return None


def _shards_by_index(prefix: str) -> list[str]:
    index = find_file(paths.with_suffix(prefix, ".index"))
    header = bundle.read_index(index).header if index and sniff(index) is Content.BUNDLE_INDEX else None
    count = header.shards if header and header.shards <= _MOST_ASKED_FOR else 1
    return [paths.basename(prefix) + bundle.shard_suffix(number, count) for number in range(count)]


def bundle_at(prefix: str) -> Location | None:
    """The bundle with this prefix, if its index or any of its shards exists."""
    if paths.is_top(prefix):
        return None
    name, entries = paths.basename(prefix), siblings(prefix)
    if entries is None:
        shards = _shards_by_index(prefix)
    else:
        shards = [other for other in entries if other.startswith(name) and bundle.SHARD_SUFFIX.match(other, len(name))]
    files = _named(paths.parent(prefix), [name + ".index", *shards, name + ".meta"], entries)
    return Location("bundle", prefix, tuple(files)) if files and files[0].name != name + ".meta" else None


def v1_of(folder: str, name: str, shards: list[File], entries: Entries | None = None) -> Location:
    """The V1 checkpoint whose files are `shards`. `name` has no shard suffix."""
    suffix = v1.SHARD_SUFFIX.search(shards[0].name)
    path = paths.join(folder, f"{name}-?????-of-{suffix[2]}") if suffix else shards[0].path
    return Location("v1_checkpoint", path, (*shards, *_named(folder, [name + ".meta"], entries)))


def v1_at(path: str) -> Location | None:
    """The V1 checkpoint at a file, a bare prefix or a shard pattern."""
    if paths.is_top(path):
        return None
    folder, given = paths.parent(path), paths.basename(path)
    name, suffix, entries = v1.SHARD_SUFFIX.sub("", given), v1.SHARD_SUFFIX.search(given), siblings(path)
    if not suffix and (file := find_file(path)):
        return v1_of(folder, name, [file], entries) if sniff(file) is Content.V1_CHECKPOINT else None
    if suffix:
        names = [f"{name}-{number:05d}-of-{suffix[2]}" for number in range(int(suffix[2]))]
    else:
        names = [other for other in entries or () if other.startswith(name) and v1.SHARD_SUFFIX.match(other, len(name))]
        names = [other for other in names if other[-5:] == names[0][-5:]]
    shards = _named(folder, names, entries)
    return v1_of(folder, name, shards, entries) if any(sniff(s) is Content.V1_CHECKPOINT for s in shards) else None


def checkpoint_at(prefix: str) -> Location | None:
    return bundle_at(prefix) or v1_at(prefix)


def _saved_model_companions(folder: str, entries: Entries | None) -> list[File]:
    files = _named(folder, SAVED_MODEL_FILES[len(SAVED_MODEL_GRAPHS) :], entries)
    if not is_listable(folder):
        variables = bundle_at(paths.join(folder, "variables", "variables"))
        return [*files, *(variables.files if variables else ())]
    folders = [name for name in SAVED_MODEL_FOLDERS if entries is None or name in entries]
    return files + [file for name in folders for file in files_under(paths.join(folder, name))]


def content_of(file: File) -> Content | None:
    """None too where the file is locked. Opening it says so, and its neighbours stay usable."""
    try:
        return sniff(file)
    except CkptscopeError:
        return None


def saved_model_at(folder: str, entries: Entries | None = None) -> Location | None:
    """The SavedModel that `folder` is. A frozen graph that someone named `saved_model.pb` makes none."""
    graphs = _named(folder, SAVED_MODEL_GRAPHS, entries)
    if not graphs or content_of(graphs[0]) not in (Content.SAVED_MODEL, None):
        return None
    return Location("saved_model", folder, (*graphs, *_saved_model_companions(folder, entries)))


def keras_dir_at(folder: str, entries: Entries | None = None) -> Location | None:
    files = _named(folder, KERAS_FILES, entries)
    if [file.name for file in files[:2]] != list(KERAS_FILES[:2]):
        return None
    return Location("keras_dir", folder, (*files, *files_under(paths.join(folder, "assets"))))


def shard_names(shard_list: File) -> list[str]:
    """The files that a `.weights.json` names, which may lie anywhere."""
    mapping = json_file.read_object(shard_list, "the shard list").get("weight_map")
    groups = mapping.values() if isinstance(mapping, dict) else ()
    names = (name for group in groups for name in (group if isinstance(group, list) else [group]))
    return sorted({name for name in names if isinstance(name, str)})


def _weight_shards(shard_list: File) -> list[File]:
    try:
        return _named(paths.parent(shard_list.path), filter(paths.stays_inside, shard_names(shard_list)))
    except CkptscopeError:
        return []  # the reader says why


def of_content(file: File, content: Content | None) -> Location | None:
    """The artifact that one file leads, whatever its name."""
    if content not in _KINDS:
        return None
    folder, companions = paths.parent(file.path), []
    if content is Content.SHARD_LIST:
        companions = _weight_shards(file)
    elif content is Content.SAVED_MODEL and not _named(folder, SAVED_MODEL_GRAPHS):
        companions = _saved_model_companions(folder, None)
    return Location(_KINDS[content], file.path, (file, *companions))
