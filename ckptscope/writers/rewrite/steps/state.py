"""`--fix-state`: a state file with relative paths to the checkpoints that exist."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from ckptscope.errors import CkptscopeError, UsageError
from ckptscope.findings import codes
from ckptscope.formats import state_file
from ckptscope.formats.sniff import Content
from ckptscope.formats.state_file import State, encode_state, read_state
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.location import Location
from ckptscope.readers.discover import discover
from ckptscope.readers.members import format_of
from ckptscope.readers.opening import open_location, open_path
from ckptscope.readers.state import follow_state, last_name
from ckptscope.storage import paths
from ckptscope.storage.files import File, files_under, find_file, stat
from ckptscope.storage.output import Output, local_output
from ckptscope.writers.destination import earlier_files, input_paths
from ckptscope.writers.meter import Meter
from ckptscope.writers.rewrite.draft import Draft, Refusal
from ckptscope.writers.rewrite.request import Request
from ckptscope.writers.rewrite.soundness import require_whole
from ckptscope.writers.stored import read_values


def open_latest(path: str) -> Artifact:
    """The checkpoint that a path means; in a folder of several series without a usable state, the last written."""
    try:
        artifact = open_path(path)
    except CkptscopeError as error:
        if error.code != codes.AMBIGUOUS_PATH or not (found := discover(error.file).checkpoints):
            raise
        return open_location(max(reversed(found), key=_modified))
    if artifact.is_whole or not _is_folder(path):
        return artifact
    # A save that was cut off is a common reason for a state file that leads nowhere.
    series = [c for c in discover(path).checkpoints if c.series[0] == artifact.location.series[0]]
    return next(filter(None, map(_whole, reversed(series))), artifact)


def _modified(location: Location) -> float:
    entry = stat(location.files[0].path)
    return (entry and entry.modified) or 0.0


def _is_folder(path: str) -> bool:
    return bool((entry := stat(path)) and entry.is_folder)


def _whole(location: Location) -> Artifact | None:
    try:
        artifact = open_location(location)
    except CkptscopeError:
        return None
    return artifact if all(part.state == "present" for part in artifact.parts if part.purpose != "graph") else None


class StateFolder:
    """One of three outputs: a copy of the folder, a state file alone, or a folder with one rewritten checkpoint."""

    def __init__(self, latest: Artifact, given: str, request: Request, output: str | None) -> None:
        if not latest.format.is_checkpoint:
            raise UsageError(given, "holds no checkpoint that a state file could name, so --fix-state does not apply")
        self._latest, self._output = latest, "" if output is None else local_output(output)
        self._folder = discover(given if _is_folder(given) else latest.location.folder)
        is_whole_folder = _is_folder(given) or any(paths.basename(given) == f.name for f in self._folder.state_files)
        self.is_file_only = os.path.basename(self._output).partition(".")[0] == state_file.NAME
        has_steps = replace(request, fix_state=False) != Request()
        if self.is_file_only and (has_steps or paths.is_url(given)):
            raise UsageError(str(output), "names a state file alone, which needs a local folder and no other step")
        self.rewrites_checkpoint = has_steps or not (is_whole_folder or self.is_file_only)
        everything = list(files_under(self._folder.path)) if not self.rewrites_checkpoint else []
        files = list(dict.fromkeys([*everything, *latest.location.files]))
        self._copied = [] if self.is_file_only or self.rewrites_checkpoint else files
        self._inputs = (
            [file.path for file in files]
            + ([self._folder.path] if self._copied else [])
            + input_paths(*request.sources)
        )
        self.input_bytes = sum(file.size for file in (self._folder.state_files if self.is_file_only else files))
        self._states: dict[str, State] = {}

    def output(self, force: bool) -> Output:
        """An earlier output is a state file, and checkpoints of the names that are written."""
        if self.is_file_only:
            return Output(self._output, self._inputs, force)
        written = [self._latest.location] if self.rewrites_checkpoint else self._folder.checkpoints
        earlier = [file for one in written for file in earlier_files(os.path.join(self._output, one.name), "bundle")]
        names = {state_file.NAME, *(file.name for file in self._folder.state_files if self._copied)}
        states = filter(None, (find_file(os.path.join(self._output, name)) for name in names))
        earlier += [file for file in states if format_of(file) is Content.STATE]
        return Output(self._output, self._inputs, force, form="folder", earlier=[file.path for file in earlier])

    def plan(self, draft: Draft) -> None:
        folder, latest = self._folder, self._latest.location
        if self.rewrites_checkpoint:
            self._states[state_file.NAME] = State(latest.name, (latest.name,))
            draft.record("fix-state", f"Write a state file that names {latest.name}.", [latest.path])
            return
        if _whole(latest) is None:
            require_whole(self._latest)
        whole = [location for location in folder.checkpoints if location.path == latest.path or _whole(location)]
        if broken := [location.path for location in folder.checkpoints if location not in whole]:
            message = f"The state file leaves out {wording.listed(broken)}, of which files are missing or cut short."
            draft.tell(codes.CHECKPOINT_LEFT_OUT, "warning", message, broken, wording.command("verify", broken[0]))
        old = {file.name: follow_state(file, folder) for file in folder.state_files}
        stored = old[state_file.NAME].state if state_file.NAME in old else None
        state = self._states[state_file.NAME] = self._state(latest, whole, stored)
        for name, followed in old.items() if not self.is_file_only else ():
            if name != state_file.NAME and followed.location in whole:
                self._states[name] = self._state(followed.location, whole, followed.state)
        others = f", after {wording.counted(len(state.kept) - 1, 'older one')}" if len(state.kept) > 1 else ""
        draft.record("fix-state", f"Name {state.latest} as the latest checkpoint{others}.", state.kept)
        if self._copied:
            skipped = {*folder.leftovers, *(file for file in folder.state_files if file.name in self._states)}
            self._copied = [file for file in self._copied if file not in skipped]
            if folder.leftovers:
                names = [file.path for file in folder.leftovers]
                draft.record("fix-state", "Leave out the temporary files of interrupted saves.", names)

    def _state(self, latest: Location, whole: list[Location], old: State | None) -> State:
        """CheckpointManager deletes what the list names, so one that the old list left alone stays off it."""
        times = dict(zip(map(last_name, old.kept), old.timestamps, strict=False)) if old else {}
        listed = {last_name(path): position for position, path in enumerate(old.kept if old else ())}
        kept = sorted((c for c in whole if c.name in listed), key=lambda c: listed[c.name])
        kept = kept or [c for c in whole if c.series[0] == latest.series[0]]
        kept = [*(c for c in kept if c.path != latest.path), latest]
        names = tuple(map(self._relative, kept))
        if old and all(c.name in times for c in kept):
            return State(names[-1], names, tuple(times[c.name] for c in kept), old.last_preserved)
        return State(names[-1], names)

    def _relative(self, location: Location) -> str:
        if self.is_file_only and self._output:
            home, folder = Path(self._output).parent, os.path.realpath(location.folder)
            way = paths.way_to(folder, os.path.realpath(home))
            # TensorFlow cancels `link/..` as text, where the system follows the link.
            is_safe = os.path.realpath(os.path.abspath(home / way)) == folder
            return Path(way if is_safe else folder, paths.basename(location.path)).as_posix()
        return paths.relative(location.path, self._folder.path)

    def write(self, path: Path, meter: Meter) -> None:
        for file in self._copied:
            meter.write(path / paths.relative(file.path, self._folder.path), file.chunks())
        for name, state in self._states.items():
            meter.write(path if self.is_file_only else path / name, [encode_state(state)])

    def read_latest(self, path: Path, meter: Meter) -> Artifact:
        """In full, where the new state file leads."""
        file = path if self.is_file_only else path / state_file.NAME
        named = read_state(File(str(file), file.stat().st_size)).latest
        if named != self._states[state_file.NAME].latest:
            raise Refusal(codes.OUTPUT_NOT_VERIFIED, "The new state file does not read back as it was written.")
        latest = self._latest if self.is_file_only else open_path(str(path / named))
        read_values(latest.tensors.values(), meter)
        return latest
