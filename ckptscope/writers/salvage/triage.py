"""Decides for each tensor what is written, and what can be said for it."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from ckptscope.analyzers.verify import containers
from ckptscope.analyzers.verify.examination import Examination
from ckptscope.analyzers.verify.faults import odds
from ckptscope.analyzers.verify.sweep import sweep
from ckptscope.analyzers.verify.verdict import cause_in_words
from ckptscope.formats.slices import Box
from ckptscope.model.artifact import Artifact
from ckptscope.model.progress import silent
from ckptscope.model.tensor import Piece, Tensor
from ckptscope.writers.contents import Portion
from ckptscope.writers.formats.bundle import is_slice, portions_of
from ckptscope.writers.salvage.result import SalvagedTensor, Status


class Decision(NamedTuple):
    row: SalvagedTensor
    portions: tuple[Portion, ...] = ()


def row_for(tensor: Tensor, status: Status, detail: str) -> SalvagedTensor:
    return SalvagedTensor(tensor.name, tensor.label, tensor.role, tensor.nbytes, status, detail)


def triage(exam: Examination, donor: Artifact | None, *, repair_bits: bool, keep_slices: bool) -> dict[str, Decision]:
    causes: dict[str, str] = {}
    bad: dict[str, set[Piece | None]] = defaultdict(set)
    for tensor, piece, _ in exam.failures:
        bad[tensor.name].add(piece)
    for fault in exam.faults:
        for name, piece in fault.hits:
            causes.setdefault(name, cause_in_words(fault.code))
            if fault.guesses and not repair_bits:
                bad[name].add(piece)
    decisions = {
        name: Decision(SalvagedTensor(name, name, containers.role_of(name), None, "lost", causes[name]))
        for name in exam.unlisted
    }
    # A zip has one checksum for all weights, so a guess at one bit leaves all of them in the same doubt.
    shared = (
        sum(g.chance for fault in exam.faults for g in fault.guesses) if exam.best.format.checksums == "member" else 0
    )
    for name, tensor in exam.best.tensors.items():
        if name in bad:
            hint = "; --repair-bits repairs it" if name in exam.guessed else ""
            decisions[name] = _lost(tensor, bad[name], causes[name] + hint, keep_slices)
        elif name in exam.skipped and not exam.best.bundle_header:
            decisions[name] = Decision(row_for(tensor, "lost", exam.skipped[name]))
        else:
            chance = exam.guessed.get(name, shared)
            decisions[name] = Decision(_kept(tensor, exam, causes.get(name), chance, repair_bits), portions_of(tensor))
    if donor:
        filled = _filled(exam, decisions, bad, donor)
        groups = {*(donor.keras.attributes if donor.keras else ())} - donor.tensors.keys()
        for group in (groups - containers.groups_above(donor.tensors.keys() - filled.keys())).intersection(
            exam.unlisted
        ):
            del decisions[group]
        decisions.update(filled)
    return dict(sorted(decisions.items()))


def _kept(tensor: Tensor, exam: Examination, cause: str | None, chance: float, repair_bits: bool) -> SalvagedTensor:
    if chance and repair_bits:
        what = cause or "a bit under the same checksum"
        row = row_for(tensor, "repaired", f"{what}; chance of a false repair: {odds(chance)}")
        return row._replace(false_repair_chance=chance)
    if chance or tensor.name in exam.unverified:
        is_placed = exam.index and tensor.name in exam.index.unverified
        return row_for(tensor, "unverified", "placed by a rebuilt index" if is_placed else "no checksum covers it")
    if exam.index and tensor.name in exam.index.doubtful:
        return row_for(tensor, "unverified", "its values match, but its name or shape may be altered")
    if cause:
        return row_for(tensor, "repaired", f"matches its checksum after undoing {cause}")
    return row_for(tensor, "verified", "")


def _good_slices(tensor: Tensor, bad: set[Piece | None]) -> dict[Box | None, Portion]:
    """None in `bad` says that slices are lacking, not that those that are there are wrong."""
    return {
        piece.box: Portion(tensor, piece) for piece in tensor.pieces if is_slice(tensor, piece) and piece not in bad
    }


def _lost(tensor: Tensor, bad: set[Piece | None], cause: str, keep_slices: bool) -> Decision:
    if not (good := _good_slices(tensor, bad)):
        return Decision(row_for(tensor, "lost", cause))
    fate = "kept" if keep_slices else "intact, which --keep-slices keeps"
    detail = f"{cause}; {len(good):,} of its slices {'is' if len(good) == 1 else 'are'} {fate}"
    return Decision(row_for(tensor, "lost", detail), tuple(good.values()) if keep_slices else ())


def lacks_names(exam: Examination) -> bool:
    """Whether tensors may be gone without a trace."""
    if exam.index:
        return exam.index.is_partial
    if exam.best.format.store == "table":
        # Each file starts with the list of its tensors.
        unread = {part.path for part in exam.best.parts if part.purpose == "table" and part.error}
        unread -= {piece.file.path for tensor in exam.best.tensors.values() for piece in tensor.pieces}
        return bool(unread) and not exam.best.graphs
    trees = containers.trees_of(exam.best).values()
    holders = sum(part.purpose == "container" for part in exam.best.parts)
    return len(trees) < holders or any(tree.broken for tree in trees)


def _filled(
    exam: Examination, decisions: dict[str, Decision], bad: dict[str, set[Piece | None]], donor: Artifact
) -> dict[str, Decision]:
    wanted, takes_unknown = [], lacks_names(exam)
    for name, offered in donor.tensors.items():
        own = exam.best.tensors.get(name)
        is_needed = decisions[name].row.status == "lost" if name in decisions else takes_unknown
        if is_needed and (own is None or (own.dtype, own.shape) == (offered.dtype, offered.shape)):
            wanted.append(offered)
    checked = sweep(wanted, None, silent)
    unusable = {failure.tensor.name for failure in checked.failures} | checked.skipped.keys()
    return {
        offered.name: _fill(exam.best.tensors.get(offered.name), offered, bad.get(offered.name, set()), donor.path)
        for offered in wanted
        if offered.name not in unusable
    }


def _fill(own: Tensor | None, offered: Tensor, bad: set[Piece | None], source: str) -> Decision:
    good, portions = _good_slices(own, bad) if own else {}, portions_of(offered)
    taken = list(offered.pieces)
    if good and good.keys() <= {piece.box for piece in taken}:
        taken = [piece for piece in taken if piece.box not in good]
        portions = (*good.values(), *(Portion(offered, piece) for piece in taken))
    stored = {(piece.box, piece.crc) for piece in own.pieces if piece.crc is not None} if own else set()
    what = "filled" if len(taken) == len(offered.pieces) else f"{len(taken):,} of {len(portions):,} slices filled"
    if taken and all((piece.box, piece.crc) in stored for piece in taken):
        row = row_for(own or offered, "repaired", f"{what} with values that match its checksum")
    else:
        row = row_for(own or offered, "unverified", f"{what} with the values of another save")
    return Decision(row._replace(filled_from=source), portions)
