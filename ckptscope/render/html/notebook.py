"""A report inside a notebook."""

from __future__ import annotations

from html import escape

from ckptscope.render.document import Reportable
from ckptscope.render.html.page import render_page

MAX_NOTEBOOK_ROWS = 2000  # of each table, since a notebook stores its outputs


def notebook_html(report: Reportable, text: str, version: str) -> str:
    """The page in a frame that cannot reach the notebook, then the text, for viewers that strip frames."""
    page = render_page([report], version=version, most_rows=MAX_NOTEBOOK_ROWS).html
    return (
        '<div style="height:560px;resize:vertical;overflow:hidden">'
        f'<iframe title="ckptscope {escape(report.command)}" sandbox="allow-scripts" '
        f'style="width:100%;height:100%;border:0" srcdoc="{escape(page)}"></iframe></div>'
        f"<details><summary>As text</summary><pre>{escape(text)}</pre></details>"
    )
