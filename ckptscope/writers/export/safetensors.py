"""`.safetensors`: the length of a JSON header, that header, then all values with no gaps."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Sequence

from ckptscope.errors import LimitError
from ckptscope.formats import limits
from ckptscope.formats.dtypes import SAFETENSORS_CODES, item_size
from ckptscope.storage.files import File
from ckptscope.writers.export.entry import Entry, Source

DTYPES = frozenset(SAFETENSORS_CODES)
MAX_RANK = limits.MAX_RANK
MAX_HEADER_BYTES = 100_000_000  # the library's own limit
_METADATA = "__metadata__"
_LENGTH_BYTES = 8


def is_usable(key: str) -> bool:
    return key != _METADATA


def write(path: str, entries: Sequence[Entry], source: Source, framework: str = "tf") -> None:
    # The widest values go first, which aligns every tensor for a reader that maps the file.
    ordered = sorted(entries, key=lambda entry: -item_size(entry.dtype))
    header: dict[str, object] = {_METADATA: {"format": framework}}
    end = 0
    for entry in ordered:
        start, end = end, end + entry.nbytes
        header[entry.key] = {
            "dtype": SAFETENSORS_CODES[entry.dtype],
            "shape": entry.shape,
            "data_offsets": [start, end],
        }
    encoded = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    encoded += b" " * (-len(encoded) % _LENGTH_BYTES)
    if len(encoded) > MAX_HEADER_BYTES:
        raise LimitError("", f"the names are past the {MAX_HEADER_BYTES:,} bytes of a safetensors header; use .npz")
    with open(path, "wb") as stream:
        stream.write(len(encoded).to_bytes(_LENGTH_BYTES, "little") + encoded)
        for entry in ordered:
            stream.writelines(source(entry))


def read(path: str) -> Iterator[tuple[Entry, Iterable[bytes]]]:
    file, dtypes = File(path, os.path.getsize(path)), {code: dtype for dtype, code in SAFETENSORS_CODES.items()}
    length = int.from_bytes(file.read(0, _LENGTH_BYTES), "little")
    for key, stored in json.loads(file.read(_LENGTH_BYTES, length)).items():
        if key != _METADATA:
            start, end = stored["data_offsets"]
            entry = Entry(key, dtypes[stored["dtype"]], tuple(stored["shape"]), end - start)
            yield entry, file.chunks(_LENGTH_BYTES + length + start, entry.nbytes)
