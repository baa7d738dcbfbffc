"""The artifacts that lie directly in a folder. Each file goes to one of them at most."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from ckptscope.errors import ChangedError, CkptscopeError, DamagedError, LimitError
from ckptscope.formats import bundle, impostors, state_file, v1
from ckptscope.formats.sniff import Content
from ckptscope.model.format import Format
from ckptscope.model.location import Location
from ckptscope.readers import members, registry
from ckptscope.storage import paths
from ckptscope.storage.entry import FolderEntry
from ckptscope.storage.files import File, files_under, find_file, listed_file, listing
from ckptscope.storage.output import STAGING_PREFIX

_TEMPORARY_FOLDER = re.compile(rf".+_temp(_[0-9a-f]{{32}})?|{re.escape(STAGING_PREFIX)}.*")
_TEMPORARY_FILE = re.compile(r".+\.(tempstate\d+|tmp[0-9a-f]{32})")
# Opening each of a data set's million files would take long, and none of these is ever a renamed model.
_NEVER_A_MODEL = re.compile(
    r"\.(png|jpe?g|gif|bmp|webp|tiff?|wav|flac|ogg|mp[34]|csv|tsv|parquet|npy|jsonl|md|py|pyc|ipynb|sh|ya?ml|log)$|\.tfrecords?(-\d+-of-\d+)?$",
    re.IGNORECASE,
)
_READS_AT_ONCE = 8
_MOST_GUESSED = 200
_Identified = dict[str, Format | Content | None]


@dataclass
class Folder:
    path: str
    locations: list[Location] = field(default_factory=list)
    state_files: list[File] = field(default_factory=list)
    leftovers: list[File] = field(default_factory=list)  # of interrupted saves
    others: list[File] = field(default_factory=list)
    subfolders: list[str] = field(default_factory=list)  # those that are no part of an artifact here
    entries: members.Entries = field(default_factory=dict)
    unreadable: dict[str, CkptscopeError] = field(default_factory=dict)  # files whose content is unknown, and why

    @property
    def checkpoints(self) -> list[Location]:
        """By series, and in each the oldest first."""
        found = [location for location in self.locations if location.format.is_checkpoint]
        return sorted(found, key=lambda location: (location.series[0], location.series[1] or 0))


def leftovers_in(folder: str, entries: members.Entries) -> list[File]:
    """The files that interrupted saves left behind."""
    found = []
    for name, entry in entries.items():
        path = paths.join(folder, name)
        if entry.is_folder and not entry.is_link and _TEMPORARY_FOLDER.fullmatch(name):
            files = list(files_under(path))
            if name.startswith(STAGING_PREFIX) or all(file.name.startswith("part-") for file in files):
                found += files
        elif not entry.is_folder and _TEMPORARY_FILE.fullmatch(name):
            found.append(listed_file(path, entry))
    return found


def discover(path: str, skip: Callable[[str], bool] | None = None) -> Folder:
    """What lies in the folder at `path`, without the files and folders whose paths `skip` accepts."""
    entries = listing(path) if members.is_listable(path) else _guessed_entries(path)
    if skip:
        entries = {name: entry for name, entry in entries.items() if not skip(paths.join(path, name))}
    folder = Folder(path, leftovers=leftovers_in(path, entries), entries=entries)
    unclaimed = {name: listed_file(paths.join(path, name), e) for name, e in entries.items() if not e.is_folder}
    twins = [unclaimed.pop(name) for name in list(unclaimed) if members.is_finder_metadata(name)]
    claimed_folders = set()

    def claim(files: tuple[File, ...] | list[File], is_partial: bool = False) -> None:
        for file in files:
            if (own := unclaimed.get(file.name)) and own.path == file.path:
                del unclaimed[file.name]
            elif not is_partial:
                claimed_folders.add(_first_name_under(path, file.path))

    def add(location: Location | None) -> None:
        if location:
            folder.locations.append(location)
            # A shard list may name a file in a subfolder without owning the rest of it.
            claim(location.files, is_partial=not location.format.is_folder)

    claim(folder.leftovers)
    add(members.saved_model_at(path, entries) or members.keras_dir_at(path, entries))
    for location in _bundles(path, unclaimed):
        add(location)
    contents = _contents(folder, {name: file for name, file in unclaimed.items() if not _NEVER_A_MODEL.search(name)})
    for location in _v1_checkpoints(path, unclaimed, contents, entries):
        add(location)
    # A shard list or a config claims its files before they can count alone.
    leaders = {name for name, found in contents.items() if isinstance(found, Format) and found.companions}
    for name in sorted(contents, key=lambda name: (name not in leaders, not name.lower().endswith(".json"))):
        if file := unclaimed.get(name):
            if contents[name] is Content.STATE or (name == state_file.NAME and contents[name] is None):
                folder.state_files.append(unclaimed.pop(name))
            else:
                add(_led_by(file, contents[name]))
    folder.others = [file.growing() for file in (*unclaimed.values(), *twins)]
    folder.subfolders = [paths.join(path, n) for n, e in entries.items() if e.is_folder and n not in claimed_folders]
    return folder


def _first_name_under(folder: str, path: str) -> str:
    home = paths.parent(paths.join(folder, "name"))
    while (above := paths.parent(path)) not in (home, path) and paths.basename(above) not in ("", ".."):
        path = above
    return paths.basename(path)


def _guessed_entries(folder: str) -> dict[str, FolderEntry]:
    """A web server lists nothing, but a state file names the checkpoints beside it."""
    state = find_file(paths.join(folder, state_file.NAME))
    if state is None:
        return {}
    files = [state]
    with suppress(DamagedError, LimitError):
        stored = state_file.read_state(state)
        for name in {re.split(r"[/\\]", path)[-1] for path in (stored.latest, *stored.kept[-_MOST_GUESSED:])}:
            if paths.stays_inside(name) and (location := members.checkpoint_at(paths.join(folder, name))):
                files += location.files
    return dict(sorted((file.name, FolderEntry(file.size, is_folder=False, version=file.version)) for file in files))


def _contents(folder: Folder, files: dict[str, File]) -> _Identified:
    def content(file: File) -> Format | Content | None:
        try:
            return registry.identify(file)
        except ChangedError:
            return None
        except CkptscopeError as error:
            folder.unreadable[file.path] = error
            return None

    if len(files) < 2 or paths.on_disk(folder.path):
        return {name: content(file) for name, file in files.items()}
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_READS_AT_ONCE) as threads:
        return dict(zip(files, threads.map(content, files.values()), strict=True))


def _bundles(folder: str, files: dict[str, File]) -> list[Location]:
    """Names are enough here, which spares a read for each checkpoint of a bucket."""
    shards: dict[str, list[File]] = defaultdict(list)
    for name, file in files.items():
        if match := bundle.SHARD_SUFFIX.search(name):
            shards[name[: match.start()]].append(file)
    for name, file in files.items():
        prefix = name.removesuffix(".index")
        if prefix != name and prefix not in shards and members.format_of(file) is registry.BUNDLE:
            shards[prefix] = []
    return [
        Location(
            registry.BUNDLE,
            paths.join(folder, name),
            tuple(filter(None, [files.get(name + ".index"), *data, files.get(name + ".meta")])),
        )
        for name, data in shards.items()
    ]


def _v1_checkpoints(
    folder: str, files: dict[str, File], contents: _Identified, entries: members.Entries
) -> list[Location]:
    groups = defaultdict(list)
    for name in contents:
        suffix = v1.SHARD_SUFFIX.search(name)
        groups[v1.SHARD_SUFFIX.sub("", name), suffix and suffix[2]].append(name)
    return [
        members.v1_of(folder, name, [files[shard] for shard in shards], entries)
        for (name, _), shards in groups.items()
        if any(contents[shard] is registry.V1_CHECKPOINT for shard in shards)
    ]


def _led_by(file: File, found: Format | Content | None) -> Location | None:
    location = members.led_by(file, found) or _unrecognisable(file)
    if location and location.format is registry.KERAS_JSON:
        from ckptscope.readers.keras_json import is_whole_model

        # Without weights that need it, a config is only a note beside the models of the folder.
        return location if location.files[1:] and not is_whole_model(location.files[1]) else None
    return location


def _unrecognisable(file: File) -> Location | None:
    """A file with a model's extension that is locked, empty or a stand-in. Opening it says which."""
    named = registry.by_extension(file.name)
    try:
        if named is None or impostors.placeholder(file) is None:
            return None
    except ChangedError:
        return None
    except CkptscopeError:
        pass
    return Location(named, file.path, (file,)) if named else None
