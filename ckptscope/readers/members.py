"""Which files belong together, for each kind of artifact."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from ckptscope.errors import AccessError, CkptscopeError, DamagedError, LimitError
from ckptscope.findings import codes
from ckptscope.formats import bundle, v1
from ckptscope.formats.sniff import Content, sniff
from ckptscope.model.format import Format
from ckptscope.model.location import Location
from ckptscope.readers import registry
from ckptscope.storage import paths
from ckptscope.storage.entry import FolderEntry
from ckptscope.storage.files import File, files_under, find_file, listed_file, listing

Entries = Mapping[str, FolderEntry]

SAVED_MODEL_GRAPHS = ("saved_model.pb", "saved_model.pbtxt", "saved_model.cpb")
SAVED_MODEL_FILES = (*SAVED_MODEL_GRAPHS, "fingerprint.pb", "keras_metadata.pb", "tfhub_module.pb")
SAVED_MODEL_FOLDERS = ("variables", "assets", "assets.extra", "debug")
KERAS_FILES = ("config.json", "model.weights.h5", "metadata.json")
MEMBER_SUFFIX = re.compile(r"\.(index|meta|data(-\d{5,}-of-\d{5,})?)$")
_MOST_ASKED_FOR = 4096  # shards that are looked up one by one, where nothing lists them


def is_finder_metadata(name: str) -> bool:
    """macOS puts such a twin beside each file that it copies to a foreign disk or packs into an archive."""
    return name.startswith("._")


def is_listable(path: str) -> bool:
    """A web server hands out files, but need not list them."""
    return not paths.is_web(path)


def named(folder: str, names: Iterable[str], entries: Entries | None = None) -> list[File]:
    """Those of `names` that are files."""
    if entries is None:
        return [file for name in names if (file := find_file(paths.join(folder, name)))]
    found = [(name, entries.get(name)) for name in names]
    return [listed_file(paths.join(folder, name), entry) for name, entry in found if entry and not entry.is_folder]


def siblings(path: str) -> Entries | None:
    """None where the files beside `path` can only be asked for by name."""
    try:
        return listing(paths.parent(path)) if is_listable(path) else None
    except AccessError as error:
        if error.code != codes.ACCESS_DENIED:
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
    files = named(paths.parent(prefix), [name + ".index", *shards, name + ".meta"], entries)
    return Location(registry.BUNDLE, prefix, tuple(files)) if files and files[0].name != name + ".meta" else None


def v1_of(folder: str, name: str, shards: list[File], entries: Entries | None = None) -> Location:
    """The V1 checkpoint whose files are `shards`. `name` has no shard suffix."""
    suffix = v1.SHARD_SUFFIX.search(shards[0].name)
    path = paths.join(folder, f"{name}-?????-of-{suffix[2]}") if suffix else shards[0].path
    return Location(registry.V1_CHECKPOINT, path, (*shards, *named(folder, [name + ".meta"], entries)))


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
    shards = named(folder, names, entries)
    return v1_of(folder, name, shards, entries) if any(sniff(s) is Content.V1_CHECKPOINT for s in shards) else None


def checkpoint_at(prefix: str) -> Location | None:
    return bundle_at(prefix) or v1_at(prefix)


def _saved_model_companions(folder: str, entries: Entries | None) -> list[File]:
    files = named(folder, SAVED_MODEL_FILES[len(SAVED_MODEL_GRAPHS) :], entries)
    if not is_listable(folder):
        variables = bundle_at(paths.join(folder, "variables", "variables"))
        return [*files, *(variables.files if variables else ())]
    folders = [name for name in SAVED_MODEL_FOLDERS if entries is None or name in entries]
    return files + [file for name in folders for file in files_under(paths.join(folder, name))]


def renamed_saved_model_companions(graph: File) -> list[File]:
    """The rest of the folder belongs to a graph file of another name only if there is no `saved_model.pb`."""
    folder = paths.parent(graph.path)
    return [] if named(folder, SAVED_MODEL_GRAPHS) else _saved_model_companions(folder, None)


def format_of(file: File) -> Format | Content | None:
    """None too where the file is locked. Opening it says so, and its neighbours stay usable."""
    try:
        return registry.identify(file)
    except CkptscopeError:
        return None


def saved_model_at(folder: str, entries: Entries | None = None) -> Location | None:
    """The SavedModel that `folder` is. A frozen graph that someone named `saved_model.pb` makes none."""
    graphs = named(folder, SAVED_MODEL_GRAPHS, entries)
    if not graphs or format_of(graphs[0]) not in (registry.SAVED_MODEL, None):
        return None
    return Location(registry.SAVED_MODEL, folder, (*graphs, *_saved_model_companions(folder, entries)))


def keras_dir_at(folder: str, entries: Entries | None = None) -> Location | None:
    files = named(folder, KERAS_FILES, entries)
    if [file.name for file in files[:2]] != list(KERAS_FILES[:2]):
        return None
    return Location(registry.KERAS_DIR, folder, (*files, *files_under(paths.join(folder, "assets"))))


def led_by(file: File, found: Format | Content | None) -> Location | None:
    """The artifact that one file leads, whatever its name. `found` is what `registry.identify` says of it."""
    if not isinstance(found, Format):
        return None
    try:
        companions = found.companions(file) if found.companions else ()
    except (DamagedError, LimitError):
        companions = ()  # the reader says why
    return Location(found, file.path, (file.growing() if found.is_log else file, *companions))
