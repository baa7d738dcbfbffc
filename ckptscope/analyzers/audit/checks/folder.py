"""Whether `tf.train.latest_checkpoint` leads to a whole checkpoint."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.errors import CkptscopeError
from ckptscope.findings import codes
from ckptscope.formats import state_file
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.location import Location
from ckptscope.readers import members
from ckptscope.readers.discover import Folder, discover
from ckptscope.readers.opening import open_location
from ckptscope.readers.state import follow_state

STATE_CODES = (codes.STALE_STATE_FILE, codes.UNREADABLE_STATE_FILE, codes.ABSOLUTE_STATE_PATH)
MOST_OLDER_CHECKPOINTS = 50
RELATIVE_PATHS = (
    "Save with a relative prefix (or Saver(save_relative_paths=True), or CheckpointManager), and assert that "
    "tf.train.latest_checkpoint(folder) is not None before you restore."
)


def folder_of(artifact: Artifact) -> Folder | None:
    """None where the artifact has no state file by its nature, or its folder cannot be listed."""
    if not artifact.format.is_checkpoint or not members.is_listable(artifact.path):
        return None
    try:
        return discover(artifact.location.folder)
    except CkptscopeError:
        return None


def state_problems(artifact: Artifact, folder: Folder) -> Iterator[Cause]:
    # The reader has met the problem already if the user named the folder, as their code then does too.
    was_followed = any(finding.code in STATE_CODES for finding in artifact.location.findings)
    if artifact.location.is_named_by_folder and not any(file.name == state_file.NAME for file in folder.state_files):
        yield Cause(
            codes.NO_STATE_FILE,
            "The folder has no state file, so a restore through tf.train.latest_checkpoint gets nothing from it.",
            "That function returns None, and Checkpoint.restore(None) restores nothing without a word.",
            (folder.path,),
            wording.command("rewrite", folder.path, "--fix-state", "-o", wording.output_beside(folder.path, "fixed")),
        )
    for file in folder.state_files:
        if file.name != state_file.NAME and not was_followed:
            continue
        followed = follow_state(file, folder)
        for finding in followed.findings:
            headline = ""
            if finding.code == codes.STALE_STATE_FILE and followed.state:
                headline = f"The state file is stale: it points to {followed.state.latest}"
            elif finding.severity != "note":
                headline = "The state file cannot be parsed"
            yield Cause(
                finding.code,
                headline
                and f"{headline}, so a restore through tf.train.latest_checkpoint gets nothing from this folder.",
                finding.message,
                finding.subjects,
                finding.fix,
                RELATIVE_PATHS if headline else None,
                "error" if headline and was_followed else finding.severity,
                repeats_headline=False,
            )


def _restores(artifact: Artifact) -> bool:
    """A checkpoint does without its `.meta`."""
    return all(part.state == "present" for part in artifact.parts if part.purpose != "graph")


def _is_whole(location: Location) -> bool:
    try:
        return _restores(
            open_location(replace(location, files=tuple(f for f in location.files if not f.name.endswith(".meta"))))
        )
    except CkptscopeError:
        return False


def incomplete(artifact: Artifact, folder: Folder) -> Iterator[Cause]:
    own = artifact.location
    series = [location for location in folder.checkpoints if location.series[0] == own.series[0]]
    if not _restores(artifact):
        others = [location for location in reversed(series) if location.name != own.name]
        whole = next(filter(_is_whole, others[:MOST_OLDER_CHECKPOINTS]), None)
        is_newest = len(series) > 1 and series[-1].name == own.name
        headline = f"The newest checkpoint, {own.name}, is incomplete" if is_newest else f"{own.name} is incomplete"
        yield Cause(
            codes.INCOMPLETE_CHECKPOINT,
            f"{headline}; the newest whole one is {whole.name}."
            if whole
            else f"{headline}, and no whole one was found beside it.",
            "A save or a copy was cut off.",
            (own.path,),
            wording.command("audit", whole.path) if whole else "Copy it again from where it was saved.",
            severity="error",
        )
    elif series and series[-1].name != own.name and not _is_whole(series[-1]):
        headline = f"The newer checkpoint {series[-1].name} is incomplete."
        yield Cause(codes.INCOMPLETE_CHECKPOINT, headline, f"{own.name} is whole.", (series[-1].path,))
    if folder.leftovers:
        detail = (
            f"An interrupted save left {wording.counted(len(folder.leftovers), 'temporary file')}, as "
            f"{folder.leftovers[0].path}."
        )
        yield Cause(codes.INTERRUPTED_SAVE, "", detail, tuple(file.path for file in folder.leftovers), severity="note")
