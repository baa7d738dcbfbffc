"""Puts the verdicts first, then what to do, then each command's evidence."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from ckptscope.model.finding import SEVERITIES, Finding
from ckptscope.model.fix import kind_of, stored_fix
from ckptscope.model.wording import counted
from ckptscope.render.blocks import Block, Gap, Picture, Section
from ckptscope.render.document import Reportable, document_of
from ckptscope.render.escaping import printable
from ckptscope.render.html.cards import cards_of
from ckptscope.render.html.charts import charts_json
from ckptscope.render.html.result import AnswerCard
from ckptscope.render.html.tables import table_json

MAX_TEXT_CHARACTERS = 4000
_ORDER = ("sizes", "graph", "compat", "history", "audit", "verify", "ls", "info")  # after those with errors
_SCRIPTS = ("common", "zoom", "table", "tiling", "treemap", "chart", "errors", "model", "page")
_LAYOUT_LIBRARY = "dagre/dagre.min.js"
_MOST_FINDINGS = 200


class Rendered(NamedTuple):
    html: str
    commands: tuple[str, ...]
    verdicts: tuple[AnswerCard, ...]


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(f"assets/{name}").read_text("utf-8")


def _shown(value: Any) -> Any:
    """Every string that enters the page passes through here."""
    if isinstance(value, Markup):
        return value
    if isinstance(value, str):
        return printable(value if len(value) <= MAX_TEXT_CHARACTERS else value[:MAX_TEXT_CHARACTERS] + "…")
    if isinstance(value, dict):
        return {_shown(key): _shown(item) for key, item in value.items()}
    return list(map(_shown, value)) if isinstance(value, list | tuple) else value


def _dumps(value: Any) -> str:
    return json.dumps(_shown(value), separators=(",", ":"), allow_nan=False, ensure_ascii=False)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies.update({"json.dumps_function": _dumps, "json.dumps_kwargs": {}})
    environment.globals.update(
        kind_of=lambda block: type(block).__name__.lower(),
        is_runnable=lambda fix: kind_of(fix) != "sentence" or kind_of(stored_fix(fix, None)) != "sentence",
        counted=counted,
        table_json=table_json,
        charts_json=charts_json,
    )
    return environment.get_template("page.html")


class _Script(NamedTuple):
    source: Markup
    hash: str  # by which the page's policy lets it run


def _script(names: Iterable[str]) -> _Script:
    source = "\n".join(map(_asset, names))
    return _Script(Markup(source), base64.b64encode(hashlib.sha256(source.encode()).digest()).decode())


def _by_severity(findings: Iterable[Finding]) -> list[Finding]:
    distinct = dict.fromkeys(findings)
    return sorted(distinct, key=lambda one: SEVERITIES.index(one.severity) if one.severity in SEVERITIES else 1)


def _rank(report: Reportable) -> tuple[bool, int]:
    is_sound = all(finding.severity != "error" for finding in report.findings)
    return is_sound, _ORDER.index(report.command) if report.command in _ORDER else 0


def _draws_model(blocks: Iterable[Block]) -> bool:
    return any(
        _draws_model(block.blocks)
        if isinstance(block, Section)
        else isinstance(block, Picture) and block.kind == "model"
        for block in blocks
    )


def _has_content(blocks: Iterable[Block]) -> bool:
    return not all(isinstance(block, Gap) for block in blocks)


def render_page(
    reports: Sequence[Reportable],
    *,
    version: str = "",
    title: str | None = None,
    unchecked: Sequence[str] = (),
    most_rows: int | None = None,
) -> Rendered:
    """`reports` are each of another command. The first one's path names the page."""
    results = {report.command: report.result for report in reports}
    documents = [
        document_of(report, everything=True, has_pictures=True, related=results if len(results) > 1 else None)
        for report in sorted(reports, key=_rank)
    ]
    cards = cards_of(documents)
    findings = _by_severity(finding for one in documents for finding in one.findings[one.told_findings :])
    gaps = dict.fromkeys([*unchecked, *(gap for one in documents for gap in one.unchecked)])
    scripts = [_script(f"{name}.js" for name in _SCRIPTS)]
    if any(_draws_model(one.evidence) for one in documents):
        scripts.insert(0, _script([f"{_LAYOUT_LIBRARY}.LEGAL.txt", _LAYOUT_LIBRARY]))
    html = _template().render(
        title=title or reports[0].path,
        command=documents[0].command if len(documents) == 1 else "report",
        identity=next((one.summary for one in documents if one.command == "info" and len(documents) > 1), ""),
        version=version,
        style=Markup(_asset("page.css") + _asset("blocks.css")),
        scripts=scripts,
        most_rows=most_rows,
        cards=cards,
        parts=[one for one in documents if _has_content([*one.evidence, *one.closing])],
        problems=[finding for finding in findings[:_MOST_FINDINGS] if finding.severity != "note"],
        notes=[finding for finding in findings[:_MOST_FINDINGS] if finding.severity == "note"],
        more_findings=len(findings[_MOST_FINDINGS:]),
        ignored=_by_severity(finding for one in documents for finding in one.ignored),
        unchecked=list(gaps),
    )
    return Rendered(html, tuple(one.command for one in documents), tuple(card.answer for card in cards))
