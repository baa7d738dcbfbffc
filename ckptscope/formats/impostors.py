"""What a file is when it is not what its name promises."""

from __future__ import annotations

import re

from ckptscope.errors import CkptscopeError, DamagedError, UnsupportedError
from ckptscope.formats import line_endings
from ckptscope.storage.files import File

HEAD_BYTES = 4096
MANGLED_TEXT = "was decoded as UTF-8 text and saved again, which destroyed its bytes; get a fresh binary copy"
_LFS_POINTER = re.compile(rb"(?:\xef\xbb\xbf)?version https://git-lfs\.github\.com/spec/(?:.*\ssize (\d{1,20}))?", re.S)
_WEB_PAGE = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype\s+html|html|head|body|!--|\?xml)", re.IGNORECASE)
_REPLACEMENT = "\ufffd".encode()
_FOREIGN = (
    # The length of a safetensors header can start with the same two bytes.
    (rb"\x80[\x02-\x05](?!..\0{4}\{)", "a Python pickle, as PyTorch and scikit-learn write"),
    (rb"\0\x05\x16\x07", "the metadata that macOS keeps beside a file"),
    (rb"GGUF", "a GGUF model"),
    (rb"\x93NUMPY", "one NumPy array (np.savez makes an .npz of it)"),
    (rb"\x1f\x8b\x08", "a gzip archive (unpack it first)"),
    (rb".{257}ustar", "a tar archive (unpack it, or name a member: tar://MEMBER::ARCHIVE)"),
    (rb"\xff\xfe.\0.\0|\xfe\xff\0.\0.", "UTF-16 text (save it again as UTF-8)"),
)


def lfs_size(head: bytes) -> int | None:
    """The size of the file that a Git LFS pointer stands for."""
    match = _LFS_POINTER.match(head)
    return int(match[1]) if match and match[1] else None


def is_mangled_text(sample: bytes) -> bool:
    """Whether these are binary bytes that were decoded as UTF-8, with replacement, and encoded again."""
    # Only a character that the sample's edges split may be invalid.
    return sample.count(_REPLACEMENT) >= 3 and len(sample) - len(sample.decode(errors="ignore").encode()) <= 6


def placeholder(file: File) -> DamagedError | None:
    """Why `file` holds none of its real contents, if it is empty, a Git LFS pointer, a web page or mangled text."""
    head = file.head(HEAD_BYTES)
    if not head:
        return DamagedError(file.path, "is empty (0 bytes)", code="empty-file")
    if _LFS_POINTER.match(head):
        size = lfs_size(head)
        real = "the real file" if size is None else f"the real file of {size:,} bytes"
        return DamagedError(file.path, f"is a Git LFS pointer, not {real}; run git lfs pull", code="git-lfs-pointer")
    if _WEB_PAGE.match(head):
        cause = "is an HTML or XML page that a server sent instead of the file; download it again from a direct link"
        return DamagedError(file.path, cause, code="html-page")
    if is_mangled_text(head):
        return DamagedError(file.path, MANGLED_TEXT, code="utf8-round-trip")
    return None


def explain(file: File, fallback: CkptscopeError) -> CkptscopeError:
    """The real reason that `file` did not parse, where its first bytes tell; else `fallback`."""
    if cause := placeholder(file):
        return cause
    head = file.head(HEAD_BYTES)
    if not any(head):
        blank = "starts with nothing but zeros, as after a crash or a download that reserved its space and stopped"
        return DamagedError(file.path, blank, code="zeroed")
    for pattern, what in _FOREIGN:
        if re.match(pattern, head, re.DOTALL):
            return UnsupportedError(
                file.path, f"is {what}, not a TensorFlow or Keras model file", code="foreign-format"
            )
    if line_endings.looks_converted(head):
        return DamagedError(file.path, line_endings.CAUSE, code="line-endings")
    return fallback
