"""What is wrong with a bundle's index or a V1 file."""

from __future__ import annotations

from ckptscope.analyzers.verify import bits, zeros
from ckptscope.analyzers.verify.faults import WHOLE_FILE, Fault, Guess
from ckptscope.errors import DamagedError, LimitError
from ckptscope.findings import codes
from ckptscope.formats import line_endings, table
from ckptscope.model import wording
from ckptscope.model.part import Part
from ckptscope.storage.files import File
from ckptscope.storage.views import patched

_SEARCHED_TAIL_BYTES = 1 << 20


def _handles(file: File) -> list[table.Handle] | None:
    try:
        return table.data_handles(file)
    except (DamagedError, LimitError):
        return None


def _is_broken(file: File, handle: table.Handle) -> bool:
    try:
        table.check_block(file, handle)
    except DamagedError:
        return True
    return False


def _is_sound(file: File) -> bool:
    return not any(_is_broken(file, handle) for handle in table.data_handles(file))


def diagnose(part: Part) -> list[Fault]:
    """Nothing where the reader's own verdict says all that can be said."""
    file = part.file
    if part.purpose == "index" and not part.error:
        return []
    handles = _handles(file)
    broken = [handle for handle in handles or () if _is_broken(file, handle)]
    if handles is not None and not broken:
        return []
    if restored := line_endings.restore(file, _is_sound, search=True):
        return [Fault(codes.LINE_ENDINGS, file.path, line_endings.CAUSE, extents=[WHOLE_FILE], mended=restored)]
    if handles is None:
        return _diagnose_ending(file)
    flips, faults = [], []
    for handle in broken:
        guess, extent = bits.in_block(file, handle), (handle.offset, sum(handle))
        run = None if guess and guess.chance < bits.BEYOND_DOUBT else zeros.longest_run(file, *extent)
        # V1 blocks hold biases that are zeros by nature, so there only a run of a disk sector outweighs a flip.
        if guess and not (run and run[1] - run[0] >= 512 and guess.chance > 0.01):
            flips.append(guess)
        elif run:
            faults.append(_zeroed(file, run))
        else:
            cause = f"has a block that does not match its checksum, at byte {handle.offset:,}"
            faults.append(Fault(codes.CHECKSUM_MISMATCH, file.path, cause))
    if flips:
        faults.append(_flipped(file, flips, holds_values=part.purpose == "table"))
    return list({fault.code: fault for fault in reversed(faults)}.values())


def _zeroed(file: File, run: zeros.Run) -> Fault:
    return Fault(
        codes.ZEROED, file.path, f"has {run[1] - run[0]:,} zeros in place of its bytes, from byte {run[0]:,} on"
    )


def _flipped(file: File, flips: list[Guess], *, holds_values: bool) -> Fault:
    fault = bits.flipped_bits(file.path, flips)
    if holds_values:
        fault.extents = [guess.extent for guess in flips]
    else:
        # No value is guessed at, and the tensors' own checksums confirm the records.
        fault.mended, fault.guesses = patched(file, [guess.patch for guess in flips]), []
    return fault


def _diagnose_ending(file: File) -> list[Fault]:
    """The footer, or the index block that it leads to, is not in order."""
    if file.size < table.FOOTER_BYTES:
        return []
    start = max(0, file.size - _SEARCHED_TAIL_BYTES)
    tail = file.read(start, file.size - start)
    end = start + tail.rfind(table.MAGIC) + len(table.MAGIC)
    if end < file.size and _handles(whole := file.window(0, end)) is not None:
        cause = f"has {wording.counted(file.size - end, 'byte')} after its end, so TensorFlow cannot find its footer"
        return [Fault(codes.TRAILING_BYTES, file.path, cause, mended=whole)]
    footer = (file.size - table.FOOTER_BYTES, file.size)
    guesses = [bits.flip(file, offset, 1 << bit, footer) for offset in range(*footer) for bit in range(8)]
    try:
        guesses += filter(None, [bits.in_block(file, table.index_handle(file))])
    except DamagedError:
        guesses = guesses[-8 * len(table.MAGIC) :] if not table.has_footer(file) else guesses
    for guess in reversed(guesses):
        if _handles(patched(file, [guess.patch])) is not None:
            return [_flipped(file, [guess], holds_values=False)]
    run = max(zeros.runs_in(file, start, file.size), default=None)
    # A footer has up to 36 zeros of its own, and a cut may fall among them.
    return [_zeroed(file, run)] if run and run[1] == file.size and run[1] - run[0] > 40 else []
