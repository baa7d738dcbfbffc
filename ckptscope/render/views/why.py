from __future__ import annotations

from ckptscope.diagnosis.result import Diagnosis, Explanation
from ckptscope.model.wording import listed
from ckptscope.render.blocks import Verdict
from ckptscope.render.page import Page


def _python(page: Page, label: str, code: str | None) -> None:
    if code:
        page.text(label, indent=2, style="cyan")
        for line in code.split("\n"):
            page.code(line)


def _cause(page: Page, cause: Explanation) -> None:
    for evidence in filter(None, [*cause.evidence, cause.tell_apart]):
        page.text(evidence, indent=2)
    if cause.evidence and cause.fix:
        page.gap()
    _python(page, "First, in your program:", cause.first)
    if cause.fix:
        page.fix(cause.fix)
    _python(page, "Then, in your program:", cause.then)


def draw(page: Page, result: Diagnosis) -> None:
    leading = result.causes[: result.leading]
    is_bad = any(cause.severity != "note" for cause in leading) and not result.output
    page.title = "Diagnosis"
    page.verdict = Verdict("Cause", leading[0].code if leading else "None found", "bad" if is_bad else "neutral")
    if result.output:
        _python(page, "In your program:", leading[0].then)
        return
    standing = {finding.code for finding in page.findings}  # the others are ignored
    shown = [cause for cause in leading if cause.code in standing]
    page.told_findings = len(shown)
    for number, cause in enumerate(shown, 1):
        if len(leading) > 1:
            page.gap()
            page.text(f"{number}. {cause.headline}", hanging=3, style="bold")
        _cause(page, cause)
    page.gap()
    told = f"[{', '.join(cause.code for cause in shown)}] " if shown else ""
    also = " Also found:" if len(page.findings) > len(shown) else ""
    page.text(f"{told}Checked {listed(result.checked, len(result.checked))}.{also}", style="dim")
