"""Where a state file leads, and what is wrong with it. A path in it is never followed out of its folder."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ckptscope.errors import ChangedError, CkptscopeError
from ckptscope.findings import codes
from ckptscope.findings.code import Code
from ckptscope.formats import v1
from ckptscope.formats.state_file import State, read_state
from ckptscope.model import wording
from ckptscope.model.finding import Finding
from ckptscope.model.location import Location
from ckptscope.readers import members
from ckptscope.readers.discover import Folder
from ckptscope.storage import paths
from ckptscope.storage.files import File


class Followed(NamedTuple):
    state: State | None  # None if it cannot be read
    location: Location | None  # the checkpoint that it means, as found in this folder
    findings: tuple[Finding, ...]


def last_name(stored: str) -> str:
    """The checkpoint's name in a path written on any system."""
    return v1.SHARD_SUFFIX.sub("", re.split(r"[/\\]", stored)[-1])


def follow_state(file: File, folder: Folder) -> Followed:
    fix = wording.command("rewrite", folder.path, "--fix-state", "-o", wording.output_beside(folder.path, "fixed"))

    def finding(code: Code, message: str) -> Finding:
        return code.saying(f"{file.path} {message}", (file.path,), fix)

    try:
        state = read_state(file)
    except ChangedError:
        return Followed(None, None, ())  # a job is saving, and the newest checkpoint stands in
    except CkptscopeError as error:
        message = f"{error.cause}, so tf.train.latest_checkpoint finds nothing."
        return Followed(None, None, (finding(codes.UNREADABLE_STATE_FILE, message),))
    findings = []
    if state.has_bom:
        message = "starts with a byte order mark, so tf.train.latest_checkpoint cannot parse it and returns None."
        findings.append(finding(codes.UNREADABLE_STATE_FILE, message))
    stored, name = state.latest, last_name(state.latest)
    location = next((found for found in folder.checkpoints if found.name == name), None)
    if location is None and paths.stays_inside(name):
        location = members.checkpoint_at(paths.join(folder.path, name))  # saved since the folder was listed
    if paths.stays_inside(stored) and "\\" not in stored:
        subfolder = os.path.dirname(os.path.normpath(stored))
        reached = members.checkpoint_at(paths.join(folder.path, stored)) if subfolder else location
    else:
        reached = location if _leads_back(stored, folder.path) else None
        if reached and os.path.isabs(stored):
            message = f"holds the absolute path {stored}, which goes stale as soon as the folder is moved or copied."
            findings.append(finding(codes.ABSOLUTE_STATE_PATH, message))
    if not reached:
        problem = f"not the {name} that lies beside it" if location else "which is not in this folder"
        message = (
            f"points to {stored}, {problem}. tf.train.latest_checkpoint follows that path and returns None where "
            "nothing is there, and Checkpoint.restore(None) restores nothing without a word."
        )
        findings.append(finding(codes.STALE_STATE_FILE, message))
    return Followed(state, reached or location, tuple(findings))


def _leads_back(stored: str, folder: str) -> bool:
    """Whether an absolute or climbing path ends in the state file's own folder."""
    if paths.is_url(folder) or paths.is_url(stored) or "\0" in stored:
        return stored.rpartition("/")[0] == folder.rstrip("/")
    if os.sep == "/" and "\\" in stored:
        return False  # written on Windows
    homes = {os.path.normcase(resolve(folder)) for resolve in (os.path.abspath, os.path.realpath)}
    places = [os.path.dirname(os.path.normpath(os.path.join(home, stored))) for home in homes]
    # Following links on a network path would contact its host.
    places += [os.path.realpath(place) for place in places if not place.startswith(("//", "\\\\"))]
    return not homes.isdisjoint(map(os.path.normcase, places))
