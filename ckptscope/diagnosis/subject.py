"""From a path, an error or both to the artifact that they concern."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from ckptscope.diagnosis import search
from ckptscope.diagnosis.error_text import ErrorText
from ckptscope.errors import AccessError, CkptscopeError, PathError, UsageError
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.location import Location
from ckptscope.readers import members
from ckptscope.readers.locate import locate
from ckptscope.storage import paths

_PATH_SYMPTOMS = ("nothing-there", "is-a-folder", "no-saved-model", "no-meta-file", "no-servable", "got-none")


@dataclass(frozen=True)
class Suspect:
    used: str  # the path that the program passed, as far as is known
    location: Location | None
    refusal: CkptscopeError | None = None  # why there is no location
    nearby: list[Location] = field(default_factory=list)  # models that the path did not mean


def _is_under(path: str, folder: str) -> bool:
    return (os.path.realpath(path) + os.sep).startswith(os.path.realpath(folder).rstrip(os.sep) + os.sep)


def path_as_passed(error: ErrorText, location: Location) -> str | None:
    """The path that the loader was given, where the message complains of one."""
    if not (told := next(filter(search.is_local, error.failed_paths), None)):
        return None
    if os.path.exists(told):
        return told
    is_from_elsewhere = "\\" in told or (os.path.isabs(told) and not os.path.exists(os.path.dirname(told)))
    # With the right name, and from another machine: the files were copied here to be looked at.
    return location.path if is_from_elsewhere and search.last_name(told) == location.name else told


def _choose(root: str, error: ErrorText) -> Location | None:
    models = search.concerned(list(search.models_under(root)), error)
    if len(models) > 1:
        names = wording.listed((one.path for one in models), 8)
        cause = f"holds {len(models):,} models that {'the error may concern' if error else 'could be meant'}: {names}"
        raise PathError(root, f"{cause}. Name one", code=codes.AMBIGUOUS_PATH)
    return models[0] if models else None


def _renamed_shard(path: str) -> Location | None:
    stem = members.MEMBER_SUFFIX.sub("", path)
    return members.bundle_at(stem) if stem != path else None


def _resolve(path: str, error: ErrorText) -> Suspect:
    try:
        return Suspect(path, locate(path))
    except (AccessError, UsageError):
        raise
    except CkptscopeError as refusal:
        if paths.is_url(path):
            return Suspect(path, None, refusal)
        if not isinstance(refusal, PathError) or refusal.code == codes.INTERRUPTED_SAVE:
            return Suspect(path, _renamed_shard(path), refusal)
        if os.path.isdir(path):
            return Suspect(path, _choose(path, error), refusal)
        if not error:
            raise
        nearby = list(search.models_under(search.nearest_folder(path)))
        meant = search.namesakes(path, nearby) or search.namesakes(path, list(search.models_under(os.curdir)))
        return Suspect(path, meant[0] if len(meant) == 1 else None, refusal, meant or nearby)


def find_suspect(given: str | None, error: ErrorText) -> Suspect:
    """A path from the message is followed only on this machine, and never out of a path that the user gave."""
    told = search.paths_in(error)
    if given is None:
        here = next((path for path in told if os.path.exists(path) or search.leads_to(path)), None)
        if here is None and told and error.has(*_PATH_SYMPTOMS):
            here = told[0]
        suspect = _resolve(here, error) if here else Suspect(os.curdir, _choose(os.curdir, error))
        if here is None and suspect.location is None:
            raise UsageError("", "no model is under the current folder, and no error names one here; give its PATH")
    else:
        inside = [path for path in told if os.path.isdir(given) and _is_under(path, given) and search.leads_to(path)]
        suspect = _resolve(inside[0] if inside and not members.saved_model_at(given) else given, error)
    if suspect.location is None:
        return suspect
    used = suspect.used if given or told else suspect.location.path
    return Suspect(path_as_passed(error, suspect.location) or used, suspect.location)
