"""The checkpoints and event files of a training folder and its subfolders."""

from __future__ import annotations

import os
import re
from collections import deque
from dataclasses import dataclass, field

from ckptscope.analyzers.history.epoch_logs import is_csv_log, metrics_in_name
from ckptscope.errors import AccessError, CkptscopeError
from ckptscope.formats.event_file import starts_as_events
from ckptscope.formats.state_file import read_state
from ckptscope.model.location import Location
from ckptscope.model.names import natural
from ckptscope.readers.discover import Folder, discover
from ckptscope.readers.locate import locate
from ckptscope.readers.state import last_name
from ckptscope.storage import paths
from ckptscope.storage.files import File, stat

MAX_FOLDERS = 10_000
# Enough for `logs/fit/DATE/train`. A save may lie in a home folder, all of which is not its run.
_LEVELS_NEAR_A_SAVE = 4
_NUMBER = re.compile(r"(?<![A-Za-z\d])\d+(?:\.\d+)?|\d+(?:\.\d+)?(?=\D*$)")
_ANY_NUMBER = re.compile(r"\d+(?:\.\d+)?|(?<![a-z])nan(?![a-z])")
_EXTENSION = re.compile(r"(\.weights)?\.(h5|hdf5|keras|json)$")


@dataclass
class TrainingFolder:
    path: str
    series: dict[str, list[Location]] = field(default_factory=dict)  # saves of one model, by name pattern
    runs: dict[str, list[File]] = field(default_factory=dict)  # event files, by subfolder as TensorBoard groups them
    csv_logs: dict[str, File] = field(default_factory=dict)  # by their path under the folder
    saved_at: dict[str, float] = field(default_factory=dict)  # by checkpoint path, from state files
    state_files: list[File] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    @property
    def files(self) -> list[File]:
        """Those of the saves and the event files."""
        groups = [*(save.files for saves in self.series.values() for save in saves), *self.runs.values()]
        return [file for files in groups for file in files]

    @property
    def file_paths(self) -> list[str]:
        """All that is read, and so must not be replaced."""
        return [file.path for file in (*self.files, *self.csv_logs.values(), *self.state_files)]


def series_name(relative: str) -> str:
    """`ckpt-*` for `ckpt-7`, and `weights.*-*.h5` for `weights.03-0.52.h5`. Folders keep their numbers."""
    folder, slash, name = relative.rpartition("/")
    extension = match[0] if (match := _EXTENSION.search(name)) else ""
    numbers = _ANY_NUMBER if metrics_in_name(name) else _NUMBER
    return folder + slash + numbers.sub("*", name.removesuffix(extension)) + extension


def _is_save(location: Location) -> bool:
    """A converted model in the folder is no stage of the training."""
    return location.format.holds_variables and not location.format.is_port


def _event_files(folder: Folder) -> list[File]:
    framed = [location.files[0] for location in folder.locations if location.format.is_log]
    # A file whose first bytes are damaged is known by its name alone.
    named = [file for file in (*framed, *folder.others) if "tfevents" in file.name.lower()]
    return named + [file for file in framed if "tfevents" not in file.name.lower() and starts_as_events(file)]


def _save_times(folder: Folder) -> dict[str, float]:
    times: dict[str, float] = {}
    for file in folder.state_files:
        try:
            state = read_state(file)
        except CkptscopeError:
            continue  # the file's own time stands in
        times.update(zip(map(last_name, state.kept), state.timestamps, strict=False))
    return {location.path: times[location.name] for location in folder.checkpoints if location.name in times}


def _add_csv_logs(found: TrainingFolder, folder: Folder, relative: str) -> None:
    for file in folder.others:
        try:
            if is_csv_log(file):
                found.csv_logs[f"{relative}/{file.name}".lstrip("/")] = file
        except AccessError as error:
            found.unchecked.append(str(error))


def _walk(root: str, most_levels: int | None = None) -> TrainingFolder:
    found, exports = TrainingFolder(root), {}
    waiting, visited = deque([(root, "")]), 0
    while waiting and visited < MAX_FOLDERS:
        (path, relative), visited = waiting.popleft(), visited + 1
        try:
            folder = discover(path)
        except AccessError as error:
            if not relative:
                raise
            found.unchecked.append(str(error))
            continue
        if files := _event_files(folder):
            found.runs[relative] = files
        _add_csv_logs(found, folder, relative)
        found.state_files += folder.state_files
        found.saved_at.update(_save_times(folder))
        for location in folder.locations:
            name = relative if location.path == path else f"{relative}/{location.name}".lstrip("/")
            if location.format.is_saved_model:
                exports[name or location.name] = location
            elif _is_save(location):
                found.series.setdefault(series_name(name), []).append(location)
        if most_levels and relative.count("/") + bool(relative) >= most_levels:
            continue
        below = [sub for sub in folder.subfolders if not os.path.islink(sub) and paths.basename(sub)[0] != "."]
        waiting += [(sub, f"{relative}/{paths.basename(sub)}".lstrip("/")) for sub in below]
    if waiting:
        found.unchecked.append(f"the folders under {root} past the limit of {MAX_FOLDERS:,}; name one run's folder")
    # Beside checkpoints, a SavedModel is an export. Alone, it is how Keras's ModelCheckpoint saved.
    for name, location in ({} if found.series else exports).items():
        found.series.setdefault(series_name(name), []).append(location)
    for locations in found.series.values():
        locations.sort(key=lambda location: natural(location.path))
    return found


def find_training(path: str) -> TrainingFolder:
    """A folder stands for all that is in it, a log for itself, and one save for its series and the logs."""
    entry = stat(path) if path else None
    if entry and entry.is_folder:
        found = _walk(path)
        if not (found.series or found.runs or found.csv_logs):
            locate(path)  # raises with the cause, unless a lone graph is there
        return found
    if entry and "tfevents" in paths.basename(path).lower():
        return TrainingFolder(path, runs={"": [File(path, entry.size)]})
    if entry and is_csv_log(file := File(path, entry.size), is_given=True):
        return TrainingFolder(path, csv_logs={"": file})
    location = locate(path)
    if location.format.is_log:
        return TrainingFolder(path, runs={"": list(location.files)})
    found = _walk(location.folder, _LEVELS_NEAR_A_SAVE)
    if not location.format.is_folder:
        own = series_name(location.name)
        alone = [location] if location.format.holds_variables else []
        found.series = {own: saves} if (saves := found.series.get(own, alone)) else {}
    return found
