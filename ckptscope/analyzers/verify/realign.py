"""Shards whose bytes are all there, but no longer where the index says."""

from __future__ import annotations

from collections.abc import Sequence

from ckptscope.analyzers.verify.faults import Fault
from ckptscope.analyzers.verify.neighbours import end_of
from ckptscope.findings import codes
from ckptscope.formats import bundle, line_endings
from ckptscope.model import wording
from ckptscope.storage.files import File
from ckptscope.storage.views import in_memory, joined, zeros

_MOST_SPARED_PAIRS = 2  # in one tensor
_LARGEST_SEARCHED_TENSOR = 1 << 20
_MOST_SHIFTS = 256
_PAIR_EVERY_BYTES = 1 << 16  # in trained weights, a CR and an LF meet by chance about this often


def converted(file: File, entries: Sequence[bundle.Entry], big_endian: bool) -> Fault | None:
    """Each LF was turned into CRLF."""
    if file.size <= (expected := end_of(entries)) or not (plain := line_endings.undone(file)):
        return None
    if plain.size < expected:
        plain = _with_spared_pairs(plain, entries, big_endian)
    return Fault(codes.LINE_ENDINGS, file.path, line_endings.CAUSE, mended=plain)


def stripped(file: File, expected: int, *, fails_before_end: bool) -> Fault | None:
    """Each CRLF was turned into LF: none is left, and the file lacks a byte for each that chance made."""
    lost, pairs, returns, feeds = expected - file.size, 0, 0, 0
    if not 0 < lost <= 4 + 4 * expected // _PAIR_EVERY_BYTES:
        return None
    for chunk in file.chunks():
        # A pair is left only where two CRs came before the LF.
        if (pairs := pairs + chunk.count(b"\r\n")) > lost // 32:
            return None
        returns, feeds = returns + chunk.count(b"\r"), feeds + chunk.count(b"\n")
    by_chance = returns * feeds / max(file.size, 1)
    if not by_chance / 8 <= lost <= 4 * by_chance + 4 or by_chance < (0.5 if fails_before_end else 12):
        return None
    cause = f"had each CRLF turned into LF, as by Git or a text-mode transfer, and lost {wording.counted(lost, 'byte')}"
    return Fault(codes.LINE_ENDINGS, file.path, cause)


def _with_spared_pairs(plain: File, entries: Sequence[bundle.Entry], big_endian: bool) -> File:
    """Undoing took a CR from each pair that the converter had spared. Each tensor's checksum tells where it was."""
    deficit, parts, filled = end_of(entries) - plain.size, [], 0
    shifts = range(1)  # how many CRs may be lacking before the tensor at hand
    for entry in (entry for entry in entries if entry.size and entry.offset >= filled):
        found = _find(plain, entry, shifts, deficit, big_endian)
        parts += [zeros(entry.offset - filled), found[0] if found else zeros(entry.size)]
        filled = entry.offset + entry.size
        most = min(deficit, shifts[-1] + _MOST_SPARED_PAIRS + 2 + 4 * entry.size // _PAIR_EVERY_BYTES)
        shifts = range(found[1], found[1] + 1) if found else range(shifts[0], most + 1)
    return joined(plain.path, parts)


def _find(plain: File, entry: bundle.Entry, shifts: range, deficit: int, big_endian: bool) -> tuple[File, int] | None:
    """The tensor's true bytes, and the shift after it."""
    moved, is_small = entry._replace(offset=0), entry.size <= _LARGEST_SEARCHED_TENSOR
    for pairs in range(_MOST_SPARED_PAIRS + 1 if is_small and len(shifts) == 1 else 1):
        for shift in shifts[: _MOST_SHIFTS if is_small else 1]:
            start, length = entry.offset - shift, entry.size - pairs
            if shift + pairs > deficit or min(start, length) < 0 or start + length > plain.size:
                continue
            window = plain.window(start, length)
            # The LF of the last pair may be the next tensor's first byte.
            guesses = line_endings.with_spared_pairs(window.read(0, length) + b"\n", pairs) if pairs else ()
            for candidate in (in_memory(plain.path, data[:-1]) for data in guesses) if pairs else [window]:
                if bundle.matches(candidate, moved, big_endian):
                    return candidate, shift + pairs
    return None


def shifted(file: File, entries: Sequence[bundle.Entry], first: bundle.Entry, big_endian: bool) -> Fault | None:
    """Bytes that were added or removed at one place, at or before `first`, so that the later tensors moved."""
    surplus, last = file.size - end_of(entries), entries[-1]
    if not surplus or last.offset + surplus < 0 or bundle.matches(file, last, big_endian):
        return None
    later = [entry for entry in entries if entry.offset >= first.offset and entry.size][-3:]
    if not any(
        bundle.matches(file, e._replace(offset=e.offset + surplus), big_endian) and _varies(file, e, surplus)
        for e in later
    ):
        return None
    resumed = max(0, first.offset + surplus)
    gap = zeros(resumed - first.offset - surplus)
    mended = joined(file.path, [file.window(0, first.offset), gap, file.window(resumed, file.size - resumed)])
    change = f"{'gained' if surplus > 0 else 'lost'} {wording.counted(abs(surplus), 'byte')}"
    cause = f"{change} near byte {first.offset:,}, so that every later tensor lies at the wrong offset"
    return Fault(codes.SHIFTED_BYTES, file.path, cause, mended=mended)


def _varies(file: File, entry: bundle.Entry, shift: int) -> bool:
    """Zeros, or any one value repeated, match at more than one place."""
    head = file.read(entry.offset + shift, min(entry.size, 4096))
    return len(head) > 8 and head[8:] != head[:-8]
