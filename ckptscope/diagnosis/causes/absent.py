"""The path leads to no artifact."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ckptscope.diagnosis.error_text import ErrorText
from ckptscope.diagnosis.result import Explanation
from ckptscope.errors import CkptscopeError, DamagedError
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.fix import GIT_LFS_PULL, PythonCode
from ckptscope.model.location import Location
from ckptscope.readers.discover import leftovers_in
from ckptscope.storage import paths
from ckptscope.storage.files import listing

_HUB_CACHE = re.compile(r".*[/\\][0-9a-f]{40}(?=$|[/\\])")
_PART = re.compile(r"part-(\d{5})-of-(\d{5})\.index")
_ESCAPES = re.compile(r"[\a\b\f\v]|[a-zA-Z]:.*\\x0[0-9a-c]")


def emptied_cache(path: str) -> Iterator[Explanation]:
    """TensorFlow Hub takes any folder in its cache for a whole download."""
    if (cache := _HUB_CACHE.match(path)) and os.path.isdir(folder := cache[0]):
        yield Explanation(
            codes.EMPTIED_CACHE,
            "TensorFlow Hub's cache folder for this model has lost its files, and Hub does not download it again.",
            (
                f"{folder} is there, but holds no whole model. Systems delete old files from their temporary folder.",
                "Set TFHUB_CACHE_DIR to a folder that lasts.",
            ),
            PythonCode("import os", f"os.rename({folder!r}, {folder + '.emptied'!r})  # Hub then downloads it anew"),
            subjects=(folder,),
        )


def scattered_parts(folder: str, error: ErrorText) -> Iterator[Explanation]:
    """Each parameter server writes one part, and the last step of the save merges them on one machine."""
    if not os.path.isdir(folder):
        return
    parts = [(file, m) for file in leftovers_in(folder, listing(folder)) if (m := _PART.fullmatch(file.name))]
    home = paths.parent(parts[-1][0].path) if parts else ""
    here = [match for file, match in parts if paths.parent(file.path) == home]
    if not here or len(here) >= (total := int(here[0][2])):
        return
    is_at_merge = error.mentions("MergeV2Checkpoints") or any(map(_PART.search, error.failed_paths))
    yield Explanation(
        codes.PARTS_ELSEWHERE,
        "Each machine wrote its part of the checkpoint to its own disk, so the parts could not be merged."
        if is_at_merge
        else "A save left only some of its parts here: it was killed, or other machines wrote the rest to their disks.",
        (f"{home} has {len(here)} of {total} parts.",),
        "Save to a folder that every machine shares, such as NFS or a bucket. To keep this save, copy the other parts "
        f"into that folder, and run: {wording.command('verify', folder)}",
        subjects=(home,),
    )


def unreadable(refusal: CkptscopeError) -> Iterator[Explanation]:
    """There is a file, and it is no model."""
    if refusal.code == codes.GIT_LFS_POINTER:
        yield Explanation(refusal.code, f"{refusal.file} {refusal.cause}.", (), GIT_LFS_PULL, subjects=(refusal.file,))
    elif isinstance(refusal, DamagedError):
        fix = "Get a fresh copy of the file."
        yield Explanation(refusal.code, f"{refusal.file} {refusal.cause}.", (), fix, subjects=(refusal.file,))
    elif refusal.code in (codes.FOREIGN_FORMAT, codes.UNKNOWN_FORMAT, codes.UNSUPPORTED):
        yield from _archive(refusal.file) or [
            Explanation(
                refusal.code,
                f"{refusal.file} {refusal.cause}.",
                ("No loader of TensorFlow or Keras can read it, whatever its name.",),
                "Open it with the library that wrote it, or get a fresh copy.",
                subjects=(refusal.file,),
            )
        ]


def _archive(path: str) -> list[Explanation]:
    import tarfile
    import zipfile

    if not os.path.isfile(path):
        return []
    form = "zip" if zipfile.is_zipfile(path) else "tar" if tarfile.is_tarfile(path) else None
    if form is None:
        return []
    folder = re.sub(r"(\.tar)?\.\w+$", "", path) + "-unpacked"
    return [
        Explanation(
            codes.PACKED,
            f"{path} is a {form} archive, which no loader unpacks.",
            (f"Once it is unpacked, {wording.command('why', folder)} checks what is inside.",),
            PythonCode("import shutil", f"shutil.unpack_archive({path!r}, {folder!r}, {form!r})"),
            subjects=(path,),
        )
    ]


def not_found(path: str, refusal: CkptscopeError, nearby: list[Location]) -> Explanation:
    evidence = []
    if not os.path.isabs(path) and not paths.is_url(path) and not os.path.exists(path):
        evidence.append("A relative path counts from the working directory of the program, not from its script.")
    if path.startswith("~"):
        evidence.append("TensorFlow does not expand ~; os.path.expanduser does.")
    if _ESCAPES.search(path):
        evidence.append("Python took a backslash in the path for an escape; write the path with forward slashes.")
    if nearby:
        evidence.append(f"The nearest models are {wording.listed(one.path for one in nearby)}.")
    return Explanation(
        codes.NOT_FOUND,
        f"There is no model at {paths.redact(path)}.",
        (f"{refusal}.", *evidence),
        "Pass the path of a model that exists. A repository often leaves its weights to a separate download.",
        subjects=(path,),
    )
