"""Why tensors of a bundle do not match their checksums."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ckptscope.analyzers.verify import bits, realign, zeros
from ckptscope.analyzers.verify.faults import Fault, Guess, Hit
from ckptscope.analyzers.verify.neighbours import Neighbours, end_of, prefix_of
from ckptscope.analyzers.verify.numbers import ABSURD_STATE
from ckptscope.analyzers.verify.sweep import Failure, Seen
from ckptscope.errors import DamagedError
from ckptscope.findings import codes
from ckptscope.formats import bundle, impostors
from ckptscope.model import wording
from ckptscope.model.part import Part
from ckptscope.model.tensor import Piece, Tensor
from ckptscope.readers.bundle import stand_in
from ckptscope.storage.files import File
from ckptscope.storage.views import renamed
from ckptscope.weights.extremes import Extremes


class Failed(NamedTuple):
    tensor: Tensor
    piece: Piece
    entry: bundle.Entry
    seen: Seen | None

    @property
    def hit(self) -> Hit:
        return Hit(self.tensor.name, self.piece)


class Shard(NamedTuple):
    part: Part
    entries: list[bundle.Entry]  # in the order of their offsets
    failed: list[Failed]  # likewise
    big_endian: bool


def match_entries(failures: list[Failure], entries: list[bundle.Entry], seen: dict[Piece, Seen]) -> list[Failed]:
    placed = {(entry.offset, entry.size): entry for entry in entries}
    found = [Failed(tensor, p, placed[p.offset, p.length], seen.get(p)) for tensor, p, _ in failures if p]
    return sorted(found, key=lambda failed: failed.entry.offset)


def diagnose(shard: Shard, own_shards: set[str], neighbours: Neighbours, extremes: dict[str, Extremes]) -> list[Fault]:
    """Every failed piece is a hit of exactly one of the faults."""
    path, hits = shard.part.path, [failed.hit for failed in shard.failed]
    true_file = neighbours.shard_for(path, shard.entries, shard.big_endian)
    fault = (true_file and _misplaced(shard, true_file, own_shards, neighbours)) or _of_whole_file(shard, neighbours)
    if fault:
        fault.hits = hits
    faults = [fault] if fault else _of_each_piece(shard, extremes)
    if true_file:
        for fault in faults:
            fault.mended, fault.guesses, fault.like = renamed(true_file, path), [], None
        if faults[0].code not in (codes.SWAPPED_SHARDS, codes.RENAMED_FILE, codes.INTERRUPTED_SAVE):
            faults[0].cause += f". {true_file.path} has the right bytes"
    return faults


def _misplaced(shard: Shard, true_file: File, own_shards: set[str], neighbours: Neighbours) -> Fault | None:
    path = shard.part.path
    if true_file.name in own_shards and true_file not in neighbours.folder.leftovers:
        return Fault(codes.SWAPPED_SHARDS, path, f"should hold what {true_file.name} holds, going by the checksums")
    if shard.part.state != "absent" or neighbours.folder.has_own_checkpoint(true_file):
        return None
    if true_file in neighbours.folder.leftovers:
        return Fault(
            codes.INTERRUPTED_SAVE, path, f"is missing: the save was interrupted, and left it as {true_file.path}"
        )
    return Fault(codes.RENAMED_FILE, path, f"is missing, but {true_file.name} matches its checksums: it was renamed")


def _of_whole_file(shard: Shard, neighbours: Neighbours) -> Fault | None:
    part, file, expected = shard.part, shard.part.file, end_of(shard.entries)
    if part.state == "absent" and part.error:
        return Fault.from_error(part.error)
    if error := stand_in(file, expected):
        fault = Fault.from_error(error)
        if (stated := impostors.lfs_size(file.head(impostors.HEAD_BYTES))) is not None:
            agrees = "as the index does" if stated == expected else f"but the index lists {expected:,}"
            fault.cause = f"is a Git LFS pointer, not the real file. It states {stated:,} bytes, {agrees}"
        return fault
    first = shard.failed[0].entry
    fails_before_end = first.offset + first.size <= file.size
    if file.size > expected and impostors.is_mangled_text(
        file.read(first.offset, min(file.size - first.offset, 1 << 16))
    ):
        return Fault.from_error(DamagedError(file.path, impostors.MANGLED_TEXT, code=codes.UTF8_ROUND_TRIP))
    if index := (fails_before_end or not first.offset) and neighbours.index_of_shard(file):
        cause = f"is from another save than its index: it matches the checksums of {index.path}"
        return Fault(codes.MISMATCHED_FILES, file.path, cause, like=prefix_of(index))
    return (
        realign.converted(file, shard.entries, shard.big_endian)
        or realign.stripped(file, expected, fails_before_end=fails_before_end)
        or realign.shifted(file, shard.entries, first, shard.big_endian)
    )


def _of_each_piece(shard: Shard, extremes: dict[str, Extremes]) -> list[Fault]:
    file = shard.part.file
    groups: dict[str, list[Failed]] = defaultdict(list)
    flips: list[Guess] = []
    runs: list[zeros.Run] = []
    for failed in shard.failed:
        if failed.entry.offset + failed.entry.size > file.size:
            groups[codes.CUT_SHORT].append(failed)
            continue
        crc, is_dense = failed.seen or (None, False)
        guess = bits.in_entry(file, failed.entry, shard.big_endian, crc)
        run = zeros.foreign_run(failed.tensor, failed.piece, is_dense=is_dense)
        # A step counter of 2 that was zeroed with its neighbours is also one bit away.
        is_wiped = run and len(shard.failed) > 1 and run[0] <= failed.entry.offset <= run[1] - failed.entry.size
        if guess and (not run or (guess.chance < bits.BEYOND_DOUBT and not is_wiped)):
            groups[codes.FLIPPED_BIT].append(failed)
            flips.append(guess)
        elif run:
            groups["zeroed"].append(failed)
            runs.append(run)
        else:
            groups[codes.CHECKSUM_MISMATCH].append(failed)
    if other_save := _of_another_save(shard, groups, extremes):
        return [other_save]
    faults = list(_describe(shard, groups, flips, runs))
    for fault in faults:
        fault.hits = [failed.hit for failed in groups[fault.code]]
    return faults


def _of_another_save(shard: Shard, groups: dict[str, list[Failed]], extremes: dict[str, Extremes]) -> Fault | None:
    """Most tensors differ, in no way that looks like an accident."""
    file, expected, unexplained = shard.part.file, end_of(shard.entries), groups.get(codes.CHECKSUM_MISMATCH, [])
    present = [entry for entry in shard.entries if entry.size and entry.offset + entry.size <= file.size]
    if not unexplained or 2 * len(unexplained) < len(present) or (len(present) < 2 and file.size == expected):
        return None
    if file.size != expected:
        evidence = f"it has {file.size:,} bytes where the index lists {expected:,}, and its checksums do not match"
    elif 4 * sum(extremes.get(f.tensor.name, Extremes()).magnitude > ABSURD_STATE for f in unexplained) > len(
        unexplained
    ):
        return None  # random bytes, not other weights
    else:
        evidence = "it has the right size and sane values, but other checksums, as from another step of one model"
    return Fault(
        codes.MISMATCHED_FILES,
        file.path,
        f"seems to be from another save than its index: {evidence}",
        hits=[failed.hit for failed in shard.failed],
        advice="Get the .index and the data from one save. To read the data unverified, salvage with --like.",
    )


def _describe(
    shard: Shard, groups: dict[str, list[Failed]], flips: list[Guess], runs: list[zeros.Run]
) -> Iterator[Fault]:
    file = shard.part.file
    if cut := groups.get(codes.CUT_SHORT):
        cause = f"is cut short: it has {file.size:,} of the {end_of(shard.entries):,} bytes that the index lists"
        tail = bits.lost_tail(file, cut[0].entry, shard.big_endian)
        yield Fault(codes.CUT_SHORT, file.path, cause, guesses=[tail] if tail else [])
    if runs:
        start, end = next(zeros.runs_in(file, runs[0][0], file.size))
        more = ", and more further on" if runs[-1][0] > end else ""
        where = "to its end" if end == file.size else f"for {wording.counted(end - start, 'byte')}"
        yield Fault(codes.ZEROED, file.path, f"has zeros in place of its data, from byte {start:,} {where}{more}")
    if flips:
        yield bits.flipped_bits(file.path, flips)
    if groups.get(codes.CHECKSUM_MISMATCH):
        yield Fault(codes.CHECKSUM_MISMATCH, file.path, "was altered, by more than one bit and not with zeros")
