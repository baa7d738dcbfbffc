"""Runs every command that has something to say about one artifact, which is opened once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ckptscope.analyzers.audit.checks.folder import STATE_CODES
from ckptscope.analyzers.audit.combined import audit_artifact
from ckptscope.analyzers.audit.single_artifact import VALUES_UNREAD
from ckptscope.analyzers.compat.target import Target
from ckptscope.analyzers.compat.verdicts import check_compatibility
from ckptscope.analyzers.graph.outline import measure_model
from ckptscope.analyzers.history.folder import TrainingFolder, find_training
from ckptscope.analyzers.history.survey import tell_history
from ckptscope.analyzers.info.describe import describe
from ckptscope.analyzers.listing import list_tensors
from ckptscope.analyzers.sizes.survey import measure
from ckptscope.analyzers.verify import verify_artifact, verify_location
from ckptscope.analyzers.verify.given_path import verify_path
from ckptscope.errors import AccessError, CkptscopeError, DamagedError, PathError, UsageError
from ckptscope.findings import codes
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.location import Location
from ckptscope.model.progress import Progress
from ckptscope.readers.locate import locate
from ckptscope.readers.opening import open_location
from ckptscope.storage.files import stat


@dataclass
class OverviewSubject:
    given: str  # the path as the user wrote it
    location: Location | None  # None in a folder of logs alone
    training: TrainingFolder | None
    baseline: Location | None
    unchecked: list[str] = field(default_factory=list)

    @property
    def file_paths(self) -> list[str]:
        locations = list(filter(None, [self.location, self.baseline]))
        found = [file.path for one in locations for file in one.files]
        found += [one.path for one in locations if one.format.is_folder]
        return found + (self.training.file_paths if self.training else [])


class CommandAnswer(NamedTuple):
    command: str
    path: str
    analysis: Analysis[Any]


class Overview(NamedTuple):
    path: str
    answers: list[CommandAnswer]
    unchecked: list[str]


def _is_folder(path: str) -> bool:
    entry = stat(path) if path else None
    return entry is not None and entry.is_folder


def _from_training(path: str, error: PathError) -> OverviewSubject:
    """A run's folder with its checkpoints in a subfolder, or as Keras files: the newest stands for it."""
    training = find_training(path) if _is_folder(path) else None
    if training is None or len(training.series) > 1 or not (training.series or training.runs):
        raise error
    saves = next(iter(training.series.values()), [])
    return OverviewSubject(saves[-1].path if saves else path, saves[-1] if saves else None, training, None)


def find_subject(path: str, baseline: str | None) -> OverviewSubject:
    try:
        location = locate(path)
    except PathError as error:
        subject = _from_training(path, error)
    else:
        # A model file in a folder of downloads has nothing to do with the logs that lie there.
        held = location.format
        is_in_run = held.is_checkpoint or held.is_log or (_is_folder(path) and not held.is_folder)
        training = find_training(path) if is_in_run else None
        subject = OverviewSubject(path, None if held.is_log else location, training, None)
    if baseline is not None and subject.location is None:
        raise UsageError(path, "holds no checkpoint or model to compare with the baseline")
    subject.baseline = None if baseline is None else locate(baseline)
    return subject


def _audit(artifact: Artifact, quick: bool) -> Analysis[Any]:
    analysis = audit_artifact(artifact, None, None, None)
    return replace(analysis, unchecked=tuple(gap for gap in analysis.unchecked if quick or gap != VALUES_UNREAD))


def _verify(artifact: Artifact, subject: OverviewSubject, progress: Progress) -> Analysis[Any]:
    """In a training folder, it goes on to the newest good checkpoint."""
    if artifact.format.is_checkpoint and _is_folder(subject.given):
        analysis = verify_path(subject.given, every=False, threads=None, progress=progress)[1]
        # The history tells of the older checkpoints.
        return replace(analysis, findings=tuple(f for f in analysis.findings if f.code != codes.BAD_CHECKPOINT))
    return verify_artifact(artifact, progress=progress)


def _about(
    artifact: Artifact, subject: OverviewSubject, target: Target, quick: bool, progress: Progress
) -> list[CommandAnswer]:
    old = open_location(subject.baseline) if subject.baseline else None
    # What the readers found is told once: by verify, which knows its real cause, or else by info.
    jobs: dict[str, Callable[[], Analysis[Any]]] = {
        "info": lambda: Analysis(describe(artifact).result, tuple(artifact.findings) if quick else ()),
        "verify": lambda: _verify(artifact, subject, progress),
        "sizes": lambda: measure(artifact, old),
        "compat": lambda: check_compatibility(artifact, target),
        "audit": lambda: _audit(artifact, quick),
        "ls": lambda: list_tensors(artifact, None, (), "name", sha256=False),
    }
    if quick:
        del jobs["verify"]
        subject.unchecked.append("the checksums and the numbers (--quick)")
    if artifact.format.is_graph_only or artifact.format.is_port or not artifact.is_whole:
        del jobs["audit"]
    if artifact.format.is_port:
        del jobs["compat"]
    if old and not old.is_whole:
        subject.unchecked.append(f"the baseline in full: {next(part.error for part in old.parts if part.error)}")
    analyses = {}
    for command, job in jobs.items():
        try:
            analyses[command] = job()
        except (AccessError, UsageError):
            raise
        except CkptscopeError as error:
            subject.unchecked.append(f"{command}: {error}")
    if measured := measure_model(artifact):
        # What is wrong with the graph is told by compat; the rest is advice on graph's own options.
        analyses["graph"] = Analysis(measured.result)
    # The audit weighs the state file's problems anew.
    weighed = {f.code for f in analyses["audit"].findings if f.code in STATE_CODES} if "audit" in analyses else set()
    for command in analyses.keys() - {"audit"}:
        kept = tuple(finding for finding in analyses[command].findings if finding.code not in weighed)
        analyses[command] = replace(analyses[command], findings=kept)
    return [CommandAnswer(command, artifact.path, analysis) for command, analysis in analyses.items()]


def _history(training: TrainingFolder, own: Location | None, quick: bool, progress: Progress) -> CommandAnswer:
    """The other commands have read the artifact's own values, and told its damage."""
    is_alone = sum(map(len, training.series.values())) == 1
    history = tell_history(training, (), quick or is_alone, progress)
    told = (codes.UNREADABLE_CHECKPOINT, (own.path,) if own else ())
    findings = tuple(finding for finding in history.findings if (finding.code, finding.subjects) != told)
    unchecked = tuple(training.unchecked) if is_alone else history.unchecked
    return CommandAnswer("history", training.path, Analysis(history.result, findings, unchecked))


def overview_of(subject: OverviewSubject, target_tf: str | None, quick: bool, progress: Progress) -> Overview:
    target, answers = Target.parse(target_tf), []
    if location := subject.location:
        try:
            artifact = open_location(location)
        except DamagedError:
            answers.append(CommandAnswer("verify", location.path, verify_location(location, progress=progress)))
            subject.unchecked.append("everything but the damage, since the artifact does not open")
        else:
            answers += _about(artifact, subject, target, quick, progress)
    if (training := subject.training) and training.files:
        answers.append(_history(training, location, quick, progress))
    return Overview(answers[0].path, answers, subject.unchecked)
