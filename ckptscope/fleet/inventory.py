"""What the walk alone tells: the jobs, the runs that they belong to, and the files that are no artifact's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from ckptscope.errors import CkptscopeError
from ckptscope.findings import codes
from ckptscope.fleet.examine import Job
from ckptscope.fleet.folding import Folding
from ckptscope.model import wording
from ckptscope.model.finding import Finding
from ckptscope.readers.discover import Folder
from ckptscope.readers.members import MEMBER_SUFFIX
from ckptscope.readers.state import follow_state
from ckptscope.readers.walk import TOOL_FOLDERS, Found, Visit
from ckptscope.storage import paths

_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


class Inventory:
    def __init__(self, root: str, depth: int | None, folding: Folding) -> None:
        self._root, self._depth, self._folding = root, depth, folding
        self._runs: list[list[str]] = []  # the folders with a state file, from the root down to the present one
        self.in_use: set[str] = set()  # checkpoints that a state file or a link leads to
        self.leftover_files = self.leftover_bytes = self.other_files = self.other_bytes = 0

    def jobs(self, visits: Iterable[Visit], stamp: Callable[[Found], str] | None) -> Iterator[Job]:
        for visit in visits:
            self._note(visit)
            is_folder = bool(visit.folder.entries)
            names = list(filter(None, paths.relative(visit.folder.path, self._root).split("/"))) if is_folder else []
            self._runs = [run for run in self._runs if names[: len(run)] == run]
            self._runs += [names] if visit.folder.state_files else []
            has_checkpoints = bool(visit.folder.checkpoints)
            for found in visit.artifacts:
                is_shared = any(entry and entry.inode for entry in found.entries)
                is_companion = has_checkpoints and found.location.format.is_graph_only
                run = self._run(found, visit.folder, names)
                yield Job(found.location, found.repeats, run, is_shared, is_companion, stamp(found) if stamp else "")

    def _run(self, found: Found, folder: Folder, names: list[str]) -> str:
        """Exports and logs belong to the training folder above them."""
        if found.location.path == folder.path:
            names = names[:-1]
        if self._depth is not None:
            names = names[: self._depth]
        elif self._runs and not found.location.format.is_checkpoint:
            names = self._runs[-1]
        return "/".join(names) or "."

    def _note(self, visit: Visit) -> None:
        folder = visit.folder
        if visit.error:
            self._folding.add(folder.path, Finding.from_error(visit.error))
            self._folding.add_gap(folder.path, "what lies in a folder that could not be listed")
        for path in visit.skipped:
            is_tools = paths.basename(path) in TOOL_FOLDERS
            self._folding.add_gap(path, "the folders of tools" if is_tools else "links to folders outside the scan")
        for file in folder.others:
            if error := folder.unreadable.get(file.path):
                self._folding.add(file.path, Finding.from_error(error))
            elif file.name.lower().endswith(_ARCHIVES):
                self._folding.add_gap(file.path, "what archives hold; scan takes one as its root")
        self.other_files += len(folder.others) + len(folder.state_files)
        self.other_bytes += sum(file.size for file in (*folder.others, *folder.state_files))
        self.in_use.update(MEMBER_SUFFIX.sub("", target) for target in visit.link_targets)
        self._note_leftovers(folder)
        self._note_states(folder)

    def _note_leftovers(self, folder: Folder) -> None:
        self.leftover_files += len(folder.leftovers)
        self.leftover_bytes += sum(file.size for file in folder.leftovers)
        for file in folder.leftovers:
            message = f"{file.path} ({wording.size(file.size)}) is a temporary file of an interrupted save."
            fix = "Delete such files once no training job writes to their folder."
            self._folding.add(file.path, codes.LEFTOVER_FILES.saying(message, (), fix, file.size))

    def _note_states(self, folder: Folder) -> None:
        for file in folder.state_files:
            try:
                _, location, findings = follow_state(file, folder)
            except CkptscopeError as error:
                location, findings = None, (Finding.from_error(error),)
            if location:
                self.in_use.add(location.path)
            for finding in findings:
                self._folding.add(file.path, finding)
