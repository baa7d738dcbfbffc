"""Gathers the evidence, lets the error rank it, and leads with one cause."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.compat.blocker import describe_releases
from ckptscope.diagnosis.case import Case, Rehearsal
from ckptscope.diagnosis.causes import absent
from ckptscope.diagnosis.error_text import ErrorText
from ckptscope.diagnosis.file_checks import CHECKS
from ckptscope.diagnosis.result import Diagnosis, Explanation, Program
from ckptscope.diagnosis.subject import Suspect, find_suspect
from ckptscope.errors import DamagedError, LimitError, PathError, UnsupportedError
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import SEVERITIES, Analysis
from ckptscope.model.progress import Progress
from ckptscope.readers.opening import open_location
from ckptscope.releases import Release
from ckptscope.storage import paths

if TYPE_CHECKING:
    from ckptscope.analyzers.verify import Verification

# The values of a larger artifact are read only if the error points to them, or nothing else explains it.
MOST_BYTES_READ = 256_000_000
_BESIDE_THE_POINT = ("the release", "the size")  # once an error has its cause
_ABOUT_VALUES = ("damage", "not-finite")


def _verify(path: str, progress: Progress) -> Analysis[Verification]:
    from ckptscope.analyzers.verify.given_path import verify_path

    return verify_path(path, every=False, threads=None, progress=progress)[1]


def _without_artifact(suspect: Suspect, error: ErrorText, progress: Progress) -> list[Explanation]:
    from ckptscope.diagnosis.causes import damage

    path, refusal = suspect.used, suspect.refusal
    if found := [*absent.emptied_cache(path)] or [*absent.scattered_parts(path, error)]:
        return found
    is_damage = isinstance(refusal, DamagedError) or (refusal is not None and refusal.code == codes.INTERRUPTED_SAVE)
    if (suspect.location or is_damage) and (found := [*damage.damaged(_verify(path, progress), None)]):
        return found
    assert refusal is not None
    if not error and not isinstance(refusal, DamagedError):
        raise refusal
    return [*absent.unreadable(refusal)] or [absent.not_found(path, refusal, suspect.nearby)]


class _Values:
    """The verdict of `verify`, which is the one check that costs time."""

    def __init__(self, case: Case, progress: Progress) -> None:
        self._case, self._progress = case, progress
        self.verified: Analysis[Verification] | None = None

    def read(self) -> Analysis[Verification]:
        if self.verified is None:
            case = self._case
            self.verified = _verify(case.path, self._progress)
            is_bad = not self.verified.result.intact or any(f.code == codes.NON_FINITE for f in self.verified.findings)
            if is_bad and case.folder and len(case.folder.checkpoints) > 1:
                series = _verify_series(case.path, self._progress)
                self.verified = replace(self.verified, result=replace(self.verified.result, newest_good=series))
        return self.verified

    def damage(self) -> list[Explanation]:
        from ckptscope.diagnosis.causes.damage import damaged

        return list(damaged(self.read(), self._case))

    def numbers(self) -> list[Explanation]:
        from ckptscope.diagnosis.causes.damage import NUMBER_CODES, diverged

        odd = [one for one in self.read().findings if one.code in NUMBER_CODES and one.code != codes.NON_FINITE]
        return [*diverged(self.read(), self._case), *map(Explanation.from_finding, odd)]


def _verify_series(path: str, progress: Progress) -> str | None:
    """The newest good checkpoint of the same series."""
    from ckptscope.analyzers.verify import verify_location
    from ckptscope.readers.discover import discover
    from ckptscope.readers.locate import locate

    own = locate(path)
    for other in reversed(discover(own.folder).checkpoints):
        if other.series[0] == own.series[0] and other.name != own.name:
            verified = verify_location(other, progress=progress)
            if not any(finding.severity == "error" for finding in verified.findings):
                return other.path
    return None


def _blocks_the_load(artifact: Artifact, error: ErrorText, found: Explanation) -> bool:
    """A checkpoint restores without its `.meta`."""
    spare = {part.path for part in artifact.parts if part.purpose == "graph" and artifact.format.is_checkpoint}
    return (
        not (found.subjects and found.subjects[0] in spare)
        or error.has("not-a-proto")
        or "import_meta_graph" in error.calls
    )


def _from_files(case: Case, checked: list[str], skips: Collection[str]) -> Iterator[Explanation]:
    quiet = replace(case, is_about_error=False)
    quiet.audited = case.audited
    for name, check in CHECKS.items():
        if name in skips:
            continue
        try:
            yield from check(quiet)
            checked.append(name)
        except (DamagedError, LimitError, UnsupportedError) as refusal:
            case.unchecked.append(f"{name}: {refusal}")


def _from_error(case: Case, values: _Values) -> list[Explanation]:
    from ckptscope.diagnosis.explaining import explain_error

    error = case.error
    folder = case.used if os.path.isdir(case.used) else case.artifact.location.folder
    if error.mentions("MergeV2Checkpoints") and (found := [*absent.scattered_parts(folder, error)]):
        return found
    if error.has("not-finite") and (found := [one for one in values.numbers() if one.severity == "error"]):
        return found
    return explain_error(case)


def _with_model(case: Case, leading: list[Explanation]) -> list[Explanation]:
    from ckptscope.diagnosis.causes.against import SETTLED_BY_MODEL, against_model

    if leading and leading[0].code not in SETTLED_BY_MODEL:
        return leading
    fitted = list(against_model(case))
    is_only_advice = bool(fitted) and fitted[0].fix_kind not in ("command", "code")
    return leading if not fitted or (is_only_advice and leading and leading[0].fix_kind == "code") else fitted


def _gather(case: Case, progress: Progress) -> tuple[list[Explanation], list[Explanation], list[str]]:
    """What answers the question, what else the files show, and what was checked."""
    artifact, error, values = case.artifact, case.error, _Values(case, progress)
    size, is_local = sum(part.size for part in artifact.parts), not paths.is_url(case.path)
    is_worth_reading = (size <= MOST_BYTES_READ and is_local) or not artifact.is_whole or error.has(*_ABOUT_VALUES)
    damage = values.damage() if is_worth_reading else []
    if damage and _blocks_the_load(artifact, error, damage[0]):
        return [*absent.emptied_cache(case.path)] or damage, values.numbers(), ["the values"]
    leading = _from_error(case, values) if error else []
    leading = _with_model(case, leading) if case.plan else leading
    if error and not leading and is_local:
        leading = values.damage()
    checked, others = [], [*damage]
    if values.verified:
        checked.append("the values")
        others += values.numbers()
    else:
        case.unchecked.append(f"the {wording.size(size)} of values; {wording.command('verify', case.path)} reads them")
    others += _from_files(case, checked, skips=_BESIDE_THE_POINT if error and leading else ())
    if case.plan:
        checked.append(f"the fit to {case.plan.model.path}")
    # Someone with an error and its cause has no use for remarks.
    return leading, [one for one in others if one.severity != "note" or not (error and leading)], checked


def _ranked(path: str, error: ErrorText, leading: list[Explanation], others: list[Explanation]) -> Diagnosis:
    told = {one.code for one in leading}
    rest = list({one.code: one for one in reversed(others) if one.code not in told}.values())[::-1]
    rest.sort(key=lambda one: (SEVERITIES.index(one.severity), others.index(one)))
    if len(leading) > 1:
        summary = "The evidence allows two causes."
    elif leading:
        summary = leading[0].headline
    elif rest and rest[0].severity != "note" and rest[0].code not in _NO_CAUSE_OF_ERRORS:
        leading = [rest.pop(0)]
        opening = (
            "The message is none that ckptscope knows, but the files show this" if error else "Most likely to hurt"
        )
        summary = (
            leading[0].headline if not error and leading[0].severity == "error" else f"{opening}: {leading[0].headline}"
        )
        leading = [replace(leading[0], severity="error")] if error else leading
    elif error:
        from ckptscope.diagnosis.explaining import unknown_error

        leading = [unknown_error(error.text)]
        summary = leading[0].headline
    else:
        summary = f"Nothing that was checked stands in the way of loading {path}."
    return Diagnosis(summary, (*leading, *rest), len(leading))


_NO_CAUSE_OF_ERRORS = (codes.RUNS_CODE, codes.READS_FILES, codes.WRITES_FILES, codes.USES_NETWORK)


def _program(case: Case | None, error: ErrorText) -> Program | None:
    if not error:
        return None
    releases = describe_releases(case.releases) if case and case.is_release_known else None
    call = error.calls[0] if error.calls else None
    return Program(call, error.python, releases, case.generation if case else None, tuple(error.symptoms))


def diagnose(
    given: str | None,
    error: ErrorText,
    *,
    target: Release | None,
    plan_for: Callable[[Artifact], RestorePlan | None],
    rehearse: Rehearsal,
    progress: Progress,
) -> tuple[str, Analysis[Diagnosis]]:
    """The path of what was diagnosed, and the analysis. `plan_for` restores an artifact into the user's model."""
    suspect, case = find_suspect(given, error), None
    try:
        artifact = open_location(suspect.location) if suspect.location else None
    except (DamagedError, PathError) as refusal:
        artifact, suspect = (
            None,
            replace(suspect, used=suspect.location.path if suspect.location else suspect.used, refusal=refusal),
        )
    if artifact is None:
        path, checked = suspect.used, ["the path"]
        result = _ranked(path, error, _without_artifact(suspect, error, progress), [])
    else:
        case = Case(artifact, error, suspect.used, rehearse, target, plan_for(artifact) if artifact.is_whole else None)
        leading, others, checked = _gather(case, progress)
        path, result = artifact.path, _ranked(artifact.path, error, leading, others)
        if case.plan is None and artifact.format.holds_variables and not leading:
            case.unchecked.append("whether it fits the model that your code builds; --against MODEL shows that")
    result = replace(result, checked=tuple(checked), program=_program(case, error))
    return path, Analysis(result, tuple(one.finding for one in result.causes), tuple(case.unchecked) if case else ())
