"""What the files show, whatever the error is."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from ckptscope.analyzers.sizes.survey import measure
from ckptscope.diagnosis.case import Case
from ckptscope.diagnosis.causes import absent, graph_release, keras_release, paths, user_code
from ckptscope.diagnosis.result import Explanation
from ckptscope.findings import codes
from ckptscope.model import wording


def _path(case: Case) -> Iterator[Explanation]:
    for finding in case.artifact.findings:
        if finding.severity == "warning" and finding.code not in (codes.STALE_STATE_FILE, codes.UNREADABLE_STATE_FILE):
            yield Explanation.from_finding(finding)
    # A checkpoint without any state file is an ordinary download, and is loaded by its prefix.
    if (problem := paths.state_problem(case)) and problem.code == codes.NO_STATE_FILE and case.folder:
        output = wording.output_beside(case.folder.path or os.curdir, "fixed")
        command = wording.command("rewrite", case.folder.path or os.curdir, "--fix-state", "-o", output)
        yield replace(problem, fix=command) if case.folder.state_files else replace(problem, severity="note")
    if case.artifact.format.is_graph_only:
        yield from absent.scattered_parts(case.artifact.location.folder, case.error)


def _restore(case: Case) -> Iterator[Explanation]:
    # A Keras model may well do without weights.
    found = [cause for cause in case.audited if not (cause.code == codes.NO_WEIGHTS and cause.severity != "error")]
    return map(Explanation.from_audit, found)


def _release(case: Case) -> Iterator[Explanation]:
    """Only a stated release makes this an error: the user may well have one that fits."""
    for found in (
        *keras_release.other_keras(case),
        *graph_release.blocked(case),
        *user_code.custom_objects(case),
        *user_code.lambdas(case),
    ):
        yield found if case.target and found.code != codes.CUSTOM_OBJECT else replace(found, severity="warning")


def _size(case: Case) -> Iterator[Explanation]:
    return map(Explanation.from_finding, measure(case.artifact).findings)


# By what each looks at, in the order in which their findings are likely to hurt.
CHECKS: dict[str, Callable[[Case], Iterable[Explanation]]] = {
    "the path": _path,
    "the release": _release,
    "the restore": _restore,
    "the size": _size,
}
