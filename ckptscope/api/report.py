"""`ckptscope.report`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ckptscope import __version__
from ckptscope.analyzers.ignoring import expanded_rules
from ckptscope.api.open import PathLike
from ckptscope.api.result import Report, make_report
from ckptscope.api.saved_reports import report_from_json
from ckptscope.diagnosis.overview import Overview, find_subject, overview_of
from ckptscope.errors import DamagedError, UsageError
from ckptscope.formats.saved_report import is_saved_report, read_saved_report
from ckptscope.model import wording
from ckptscope.model.finding import Analysis
from ckptscope.model.progress import Progress, silent
from ckptscope.render import as_json
from ckptscope.render.html.page import Rendered, render_page
from ckptscope.render.html.result import WrittenPage
from ckptscope.storage import paths
from ckptscope.storage.files import find_file
from ckptscope.storage.output import Output


def _saved_page(saved: Report[Any], path: str, title: str | None) -> Rendered:
    try:
        return render_page([saved], version=__version__, title=title)
    except (LookupError, ValueError, ArithmeticError) as error:
        cause = f"is not what ckptscope {saved.command} --json prints: its values do not fit together ({error!r:.80})"
        raise DamagedError(path, cause) from error


def _ignoring(reports: list[Report[Any]], ignore: Sequence[str]) -> tuple[list[Report[Any]], tuple[str, ...]]:
    """The reports, and the rules that matched in none of them."""
    if not (rules := list(dict.fromkeys(expanded_rules(ignore)))):
        return reports, ()
    kept = [one.ignoring(*rules) for one in reports]
    unused = set(rules).intersection(*(one.unused_rules for one in kept))
    return [replace(one, unused_rules=()) for one in kept], tuple(rule for rule in rules if rule in unused)


def report(
    path: PathLike,
    output: PathLike,
    *,
    baseline: PathLike | None = None,
    target_tf: str | None = None,
    quick: bool = False,
    title: str | None = None,
    ignore: str | Sequence[str] = (),
    force: bool = False,
    progress: Progress = silent,
) -> Report[WrittenPage]:
    """Writes one HTML page that works offline.

    For an artifact it runs `info`, `verify`, `sizes`, `compat`, `audit`, `graph`, `history` and `ls`, and returns
    their findings. `quick` reads no weights. `ignore` takes the rules of `Report.ignoring`, and the page honours them.
    `path` may also be the saved JSON of any command, which is drawn as it is.
    """
    source, rules = paths.from_user(path), [ignore] if isinstance(ignore, str) else ignore
    if (file := find_file(source)) and is_saved_report(file):
        if baseline is not None or target_tf is not None:
            raise UsageError(source, "is a saved report, to which --baseline and --target-tf cannot be added")
        target, overview = Output(output, [source], force), Overview(source, [], [])
        (saved,), unused_rules = _ignoring([report_from_json(read_saved_report(file, as_json.SCHEMA), source)], rules)
        page, reports = _saved_page(saved, source, title), list[Report[Any]]()
    else:
        subject = find_subject(source, None if baseline is None else paths.from_user(baseline))
        target = Output(output, subject.file_paths, force)
        overview = overview_of(subject, target_tf, quick, progress)
        reports, unused_rules = _ignoring([make_report(*answer) for answer in overview.answers], rules)
        page = render_page(reports, version=__version__, title=title, unchecked=overview.unchecked)
    target.write(html := page.html.encode())
    summary = f"Wrote {target.path}, {wording.size(len(html))}. It opens in any browser, offline."
    written = WrittenPage(summary, target.path, len(html), page.commands, page.verdicts)
    findings = tuple(finding for one in reports for finding in one.findings)
    unchecked = (*overview.unchecked, *(gap for one in reports for gap in one.unchecked))
    return replace(
        make_report("report", overview.path, Analysis(written, findings, unchecked)),
        ignored=tuple(dict.fromkeys(finding for one in reports for finding in one.ignored)),
        unused_rules=unused_rules,
    )
