"""What is wrong with an event file."""

from __future__ import annotations

from ckptscope.analyzers.verify.faults import Fault
from ckptscope.findings import codes
from ckptscope.formats.event_file import BadRange, read_events
from ckptscope.model import wording
from ckptscope.model.part import Part


def diagnose(part: Part) -> list[Fault]:
    gaps: dict[str, list[BadRange]] = {}
    good = 0
    for found in read_events(part.file):
        if isinstance(found, BadRange):
            gaps.setdefault(codes.CUT_SHORT if found.cause == "cut short" else codes.CHECKSUM_MISMATCH, []).append(
                found
            )
        else:
            good += 1
    advice = f"The good records can still be read, with: {wording.command('history', part.path)}"
    faults = []
    for code, places in gaps.items():
        what = (
            "is cut short inside a record"
            if code == codes.CUT_SHORT
            else f"is damaged in {wording.counted(len(places), 'place')}"
        )
        cause = f"{what}, from byte {places[0].offset:,}, and has {wording.counted(good, 'good record')}"
        faults.append(Fault(code, part.path, cause, advice=advice))
    return faults
