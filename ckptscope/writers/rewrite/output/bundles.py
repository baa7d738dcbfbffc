"""A draft's tensors as a bundle of one shard."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from ckptscope.errors import DamagedError, UnsupportedError
from ckptscope.formats.bundle_writer import BundleWriter
from ckptscope.readers.bundle import BundleSource
from ckptscope.writers.rewrite.draft import Draft
from ckptscope.writers.rewrite.output.copying import Meter
from ckptscope.writers.rewrite.output.stored import StoredBytes, stored_order


def write_bundle(draft: Draft, prefix: str, meter: Meter) -> None:
    """In the input's order, which `salvage` relies on to rebuild a lost index. Slices stay slices."""
    originals = draft.artifact.tensors
    ordered = sorted(draft.tensors.items(), key=lambda item: stored_order(originals[item[1].name]))
    stored = StoredBytes(meter)
    with BundleWriter(prefix) as writer:
        try:
            for name, tensor in ordered:
                key, source = name.encode("utf-8", "surrogateescape"), tensor.source
                if isinstance(source, BundleSource) and not source.big_endian:
                    for piece in tensor.pieces:
                        chunks = cast(Iterator[bytes], stored.chunks(tensor, piece))
                        writer.add_stored(key, tensor.dtype, tensor.shape, chunks, piece.crc or 0, piece.box)
                elif tensor.is_numeric:
                    writer.add(key, tensor.dtype, tensor.shape, meter.counting(tensor.chunks()))
                elif tensor.dtype == "string":
                    writer.add_strings(key, tensor.shape, tensor.strings())
                else:
                    raise UnsupportedError(source.path, f"the {tensor.dtype} values of {name} cannot be converted")
        except ValueError as error:
            raise DamagedError(draft.artifact.path, f"its records contradict each other: {error}") from error
        finally:
            # Not as a `with` block: the reader would take a failure to write for one of its own.
            stored.close()
