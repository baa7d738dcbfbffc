"""Repairs that a checksum itself points to: one flipped bit, or a few bytes lost at the end."""

from __future__ import annotations

from ckptscope.analyzers.verify.faults import Fault, Guess, odds
from ckptscope.errors import DamagedError
from ckptscope.findings import codes
from ckptscope.formats import bundle, crc_algebra, table
from ckptscope.formats.crc import crc_of_chunks, mask, unmask
from ckptscope.storage.files import File
from ckptscope.storage.views import Patch, patched

# Where a flip is less easily imitated than this, it is believed even beside a run of zeros.
BEYOND_DOUBT = 1e-4
_LENGTH_BYTES_TRIED = 256


def flip(file: File, offset: int, bit: int, extent: tuple[int, int]) -> Guess:
    chance = crc_algebra.chance_of_imitation(8 * (extent[1] - extent[0]))
    return Guess(Patch(offset, bytes([file.read(offset, 1)[0] ^ bit])), extent, chance)


def flipped_bits(path: str, guesses: list[Guess]) -> Fault:
    first, chance = guesses[0].patch.offset, max(guess.chance for guess in guesses)
    what = f"one flipped bit, in byte {first:,}" if len(guesses) == 1 else f"{len(guesses):,} flipped bits"
    return Fault(
        codes.FLIPPED_BIT, path, f"has {what} (chance that other damage imitates this: {odds(chance)})", guesses=guesses
    )


def in_block(file: File, handle: table.Handle) -> Guess | None:
    """The flip in a table's block or in its trailer."""
    end = sum(handle) + table.TRAILER_BYTES
    if end > file.size:
        return None
    extent, covered = (handle.offset, end), handle.size + 1
    computed, stored = (
        crc_of_chunks(file.chunks(handle.offset, covered)),
        int.from_bytes(file.read(end - 4, 4), "little"),
    )
    if (difference := mask(computed) ^ stored).bit_count() == 1:
        byte, bit = divmod(difference.bit_length() - 1, 8)
        return flip(file, end - 4 + byte, 1 << bit, extent)
    found = crc_algebra.locate_flip(computed ^ unmask(stored), covered)
    return found and flip(file, handle.offset + found[0], found[1], extent)


def in_entry(file: File, entry: bundle.Entry, big_endian: bool, crc: int | None = None) -> Guess | None:
    """The flip in a bundle's tensor or slice. `crc` is that of its bytes as they are, where it is known."""
    stored, extent = file.window(entry.offset, entry.size), (entry.offset, entry.offset + entry.size)
    try:
        runs = bundle.checksummed_runs(stored, entry.dtype, entry.elements, big_endian)
    except DamagedError:
        # A flipped length stops the parser before any checksum. Lengths come first, and are few.
        tried = range(entry.offset, entry.offset + min(entry.size, 2 * entry.elements + 2, _LENGTH_BYTES_TRIED))
        guesses = (flip(file, offset, 1 << bit, extent) for offset in tried for bit in range(8))
        return next((g for g in guesses if bundle.matches(patched(file, [g.patch]), entry, big_endian)), None)
    length = sum(len(widened) + end - start for widened, start, end in runs)
    computed = bundle.crc_of_runs(stored, runs) if crc is None else crc
    if not (found := crc_algebra.locate_flip(computed ^ unmask(entry.crc), length)):
        return None
    position, bit = found
    for widened, start, end in runs:
        if (position := position - len(widened)) < end - start:
            return flip(file, entry.offset + start + position, bit, extent) if position >= 0 else None
        position -= end - start
    return None


def lost_tail(file: File, entry: bundle.Entry, big_endian: bool) -> Guess | None:
    """The last bytes of a tensor that the end of its file cuts off, if they are few enough to be solved for."""
    end = entry.offset + entry.size
    if not 0 < (count := end - file.size) <= min(crc_algebra.MAX_SOLVABLE_BYTES, entry.size):
        return None
    padded = patched(file, [Patch(file.size, bytes(count))])
    computed = bundle.checksum(padded, entry.offset, entry.size, entry.dtype, entry.elements, big_endian)
    tail = None if computed is None else crc_algebra.solve_tail(unmask(computed) ^ unmask(entry.crc), count)
    return (
        Guess(Patch(file.size, tail), (entry.offset, end), crc_algebra.chance_of_imitation(256**count))
        if tail
        else None
    )
