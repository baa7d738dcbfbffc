"""Whether a running job removed or finished a save after it was found."""

from __future__ import annotations

from ckptscope.errors import CkptscopeError
from ckptscope.model.location import Location
from ckptscope.readers.locate import locate
from ckptscope.storage.files import find_file


def as_it_is_now(location: Location) -> Location | None:
    """None if any of its files is gone. Ask before calling a save damaged: it may have been rotated away."""
    try:
        if not all(find_file(file.path) for file in location.files):
            return None
        # A saver writes the shards first, so a save that was under way has more files by now.
        is_incomplete = (
            location.format.store == "bundle"
            and location.format.is_checkpoint
            and not any(file.name.endswith(".index") for file in location.files)
        )
        return locate(location.path) if is_incomplete and find_file(location.path + ".index") else location
    except CkptscopeError:
        return location
