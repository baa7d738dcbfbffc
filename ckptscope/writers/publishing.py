"""The one way from a plan to an output: write a draft, open it again, verify it, publish it."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ckptscope.analyzers.info.loading import loading_calls
from ckptscope.errors import CkptscopeError, OutputError
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.readers.opening import open_path
from ckptscope.storage.files import files_under
from ckptscope.storage.output import Output
from ckptscope.writers.contents import Contents
from ckptscope.writers.formats import writer_of
from ckptscope.writers.meter import Meter
from ckptscope.writers.stored import check_zip, read_values


class Published(NamedTuple):
    bytes: int
    load: tuple[str, ...]  # Python that loads it


def publish(
    output: Output, sources: list[Artifact], write: Callable[[Path], Artifact], *, for_newest: bool = False
) -> Published:
    """`write` makes the draft, verifies it and returns it, opened. Any exception publishes nothing.

    `for_newest` is for a copy that aims at no release: its Keras call is then one that works today.
    """
    with output.staged() as draft:
        calls = tuple(loading_calls(written := write(draft)))
        if for_newest and written.format.keras:
            from ckptscope.analyzers.compat.load_calls import checked_calls

            calls = checked_calls(written, calls, nodes=0).result
        for source in sources:
            source.require_unchanged()
        size = sum(file.size for file in files_under(str(draft.parent)))
    staged_path, final_path = (repr(path)[1:-1] for path in (str(draft), output.path.rstrip("/" + os.sep)))
    return Published(size, tuple(call.replace(staged_path, final_path) for call in calls))


def write_verified(contents: Contents, kind: str, meter: Meter, path: Path) -> Artifact:
    writer_of(kind)(contents, path, meter)
    return read_back(contents, meter, path)


def read_back(contents: Contents, meter: Meter, path: Path) -> Artifact:
    try:
        written = open_path(str(path))
        check_zip(written)
        fault = contents.fault_in(written) or _tensor_fault(contents, written, meter)
    except CkptscopeError as error:
        fault = error.cause
    if fault:
        cause = f"did not read back as it was written, and was not kept: {fault}"
        raise OutputError(path.name, cause, code=codes.OUTPUT_NOT_VERIFIED)
    return written


def _tensor_fault(contents: Contents, written: Artifact, meter: Meter) -> str | None:
    """A bundle is held to its own checksums, which came with the values. Other formats are held to `contents`."""
    for name, planned in contents.tensors.items():
        found = written.tensors.get(name)
        if found is None or (found.dtype, found.shape) != (planned.dtype, planned.shape):
            return f"{name} is missing, or has another dtype or shape"
    checksums = read_values((written.tensors[name] for name in contents.tensors), meter)
    for name in checksums.keys() - contents.checksums.keys():
        deque(contents.values(name), maxlen=0)
    wrong = [name for name, crc in checksums.items() if crc != contents.checksums[name]]
    return f"the values of {wording.listed(wrong)} differ" if wrong else None
