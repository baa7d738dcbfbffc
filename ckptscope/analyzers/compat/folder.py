"""The verdicts on every artifact under a folder."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ckptscope.analyzers.compat.blocker import Answer, Use, worst
from ckptscope.analyzers.compat.ranges import releases_with
from ckptscope.analyzers.compat.result import ArtifactVerdicts, Compatibility, Verdicts
from ckptscope.analyzers.compat.target import Target
from ckptscope.analyzers.compat.verdicts import check_compatibility, describe_consumer
from ckptscope.errors import CkptscopeError, PathError, UnsupportedError
from ckptscope.findings.code import named
from ckptscope.model.finding import Analysis, Finding
from ckptscope.model.progress import Progress
from ckptscope.model.wording import counted, listed
from ckptscope.readers.opening import open_location
from ckptscope.readers.walk import walk_locations
from ckptscope.releases import Release


def check_folder(root: str, target: Target, source: Release | None, progress: Progress) -> Analysis[Compatibility]:
    rows: list[ArtifactVerdicts] = []
    releases: dict[str, Verdicts] = {}
    findings: list[tuple[str, Finding]] = []
    unchecked: list[str] = []
    locations = walk_locations(root, lambda error: unchecked.append(str(error)))
    for done, location in enumerate(locations):
        progress(done, None)
        if location.format.is_log:
            continue
        try:
            artifact = open_location(location)
            analysis = check_compatibility(artifact, target, source)
        except UnsupportedError as error:
            unchecked.append(str(error))
            continue
        except CkptscopeError as error:
            findings.append((location.path, named(error.code).saying(error.cause, severity="error")))
            continue
        result = analysis.result
        producer = result.producer.phrase if result.producer else ""
        works_in = releases_with("yes", result.releases)
        rows.append(ArtifactVerdicts(artifact.path, artifact.kind, producer, result.verdicts, works_in))
        releases = {name: _worst([found, releases.get(name)]) for name, found in result.releases.items()}
        findings += ((artifact.path, finding) for finding in (*artifact.findings, *analysis.findings))
        unchecked += (f"{artifact.path}: {gap}" for gap in analysis.unchecked)
    if not rows and not findings:
        raise PathError(root, "has no checkpoint, graph or Keras model under it" + (" to judge" if unchecked else ""))
    rows.sort(key=lambda row: ("no", "unknown", "yes").index(_answer(row)))
    verdicts = _worst(row.verdicts for row in rows) if target.is_set else None
    summary = _summary(rows, releases, target)
    result = Compatibility(summary, None, describe_consumer(target), releases, (), verdicts, artifacts=tuple(rows))
    return Analysis(result, tuple(_folded(findings)), tuple(unchecked))


def _worst(each: Iterable[Verdicts | None]) -> Verdicts:
    answers: dict[Use, Answer] = {}
    for verdicts in filter(None, each):
        for use, answer in verdicts.by_use().items():
            answers[use] = worst((answer, answers.get(use, "yes")))
    return Verdicts(**answers)


def _answer(row: ArtifactVerdicts) -> Answer:
    return worst(row.verdicts.by_use().values()) if row.verdicts else "yes" if row.works_in else "no"


def _folded(findings: list[tuple[str, Finding]]) -> Iterator[Finding]:
    """The checkpoints of one run all say the same. The fix is that of the last, which is the newest."""
    repeats: dict[tuple[str, str, str], dict[str, Finding]] = {}
    for path, finding in findings:
        repeats.setdefault((finding.code, finding.severity, finding.message), {})[path] = finding
    for by_path in repeats.values():
        *_, last = by_path.values()
        yield replace(last, message=f"{listed(by_path, 1)}: {last.message}", subjects=tuple(by_path))


def _summary(rows: list[ArtifactVerdicts], releases: dict[str, Verdicts], target: Target) -> str:
    if not rows:
        return "No artifact here could be read."
    total = counted(len(rows), "artifact")
    if not target.is_set:
        common = releases_with("yes", releases)
        return f"{f'TensorFlow {common}' if common else 'No one release'} can use all that is here: {total}."
    answers = [_answer(row) for row in rows]
    open_ = f", and may be able to use {answers.count('unknown'):,} more" if "unknown" in answers else ""
    return f"{target} can use {answers.count('yes'):,} of {total}{open_}."
