"""Puts the verdicts first, then what to do, then each command's evidence."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib import import_module, resources
from typing import Any, NamedTuple

import jinja2

from ckptscope.render.html.blocks import Block, Documents, Section, Strip, Table
from ckptscope.render.html.findings import findings_of, status_of
from ckptscope.render.html.loose import Loose
from ckptscope.render.html.result import AnswerCard
from ckptscope.render.html.sections import generic

# In the order of the page. Any other command gets the generic section.
_SECTIONS = ("verify", "sizes", "compat", "history", "audit", "scan", "diff", "graph", "show", "ls", "info")
_SCRIPTS = ("common.js", "table.js", "tiling.js", "treemap.js", "chart.js", "page.js")
_MOST_FINDINGS = 200
_KINDS = {"bundle": "checkpoint", "v1_checkpoint": "V1 checkpoint", "saved_model": "SavedModel"}


class _Part(NamedTuple):
    anchor: str
    section: Section
    verdict: AnswerCard


class Rendered(NamedTuple):
    html: str
    commands: tuple[str, ...]
    verdicts: tuple[AnswerCard, ...]


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath("assets").joinpath(name).read_text("utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False, "ensure_ascii": False}
    script = '"use strict";\n' + "\n".join(map(_asset, _SCRIPTS))
    return environment.get_template(
        "page.html",
        globals={
            "script": script,
            # The page's policy lets this one script run, and nothing be fetched.
            "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            "style": _asset("page.css") + _asset("blocks.css"),
            "kind_of": lambda block: type(block).__name__.lower(),
        },
    )


def _is_empty(block: Block) -> bool:
    if isinstance(block, Table | Strip):
        return not block.rows
    contents = next(field for field in block if isinstance(field, list))
    return not any(contents)


def _cut(block: Block, most_rows: int | None) -> Block:
    if not isinstance(block, Table) or most_rows is None or len(block.rows) <= most_rows:
        return block
    title = f"{block.title or 'Rows'}: the first {most_rows:,} of {len(block.rows):,}"
    return block._replace(title=title, rows=block.rows[:most_rows])


def _part(command: str, documents: Documents, most_rows: int | None) -> _Part:
    document, others = documents[command], {name: other for name, other in documents.items() if name != command}
    module = command if command in _SECTIONS else "generic"
    section: Section = import_module(f"{__package__}.sections.{module}").section(document, others)
    if not others:
        section.blocks += generic.remainder(document["result"], section.drawn, folded=bool(section.blocks))
    section.blocks = [_cut(block, most_rows) for block in section.blocks if not _is_empty(block)]
    summary, path = document["result"]["summary"].text, document["path"].text
    # The heading has the whole path.
    summary = summary.replace(path, path.rpartition("/")[2] or path) if others and "/" in path else summary
    return _Part(module, section, AnswerCard(command, status_of(document, section.is_good), section.headline, summary))


def _identity(info: Loose) -> list[str]:
    kind, step = info["kind"].text, info["step"].text
    counts = [f"{info[noun].text} {noun}" for noun in ("parameters", "tensors") if info[noun]]
    words = [_KINDS.get(kind, kind.replace("_", " ")), info["writer"]["phrase"].text, step and f"step {step}", *counts]
    return [word for word in (*words, info["optimizer"].text) if word]


def render_page(
    stored: Sequence[Any],
    *,
    version: str = "",
    title: str | None = None,
    unchecked: Sequence[str] = (),
    most_rows: int | None = None,
) -> Rendered:
    """`stored` are parsed JSON documents, each of another command. The first one's path names the page."""
    documents = {document["command"].text: document for document in map(Loose, stored)}
    order = sorted(documents, key=lambda command: _SECTIONS.index(command) if command in _SECTIONS else len(_SECTIONS))
    parts = [_part(command, documents, most_rows) for command in order]
    cards = [part for part in parts if part.section.headline or len(parts) == 1]
    cards.sort(key=lambda part: (part.verdict.status != "error", not part.section.lead))
    findings = findings_of(documents.values())
    gaps = [*map(Loose, unchecked), *(gap for document in documents.values() for gap in document["unchecked"])]
    html = _template().render(
        title=Loose(title).text or Loose(stored[0])["path"].text,
        command=order[0] if len(order) == 1 else "report",
        identity=_identity(documents.get("info", Loose(None))["result"]),
        version=version,
        cards=cards,
        parts=[part for part in parts if part.section.blocks],
        problems=[finding for finding in findings[:_MOST_FINDINGS] if finding.severity != "note"],
        notes=[finding for finding in findings[:_MOST_FINDINGS] if finding.severity == "note"],
        more_findings=len(findings[_MOST_FINDINGS:]),
        ignored=findings_of(documents.values(), "ignored")[:_MOST_FINDINGS],
        unchecked=list(dict.fromkeys(gap.text for gap in gaps)),
    )
    return Rendered(html, tuple(order), tuple(part.verdict for part in cards))
