"""Whatever the terminal says about a result, its page says too."""

import json
import re
from functools import cache
from html.parser import HTMLParser

import pytest

import ckptscope
from ckptscope.cli.main import COMMANDS
from ckptscope.render.html.page import render_page
from tests.report_builders import LARGE, every_report
from tests.support import SAMPLES

# How a terminal leaves things out, labels a finding and draws: the page does these in its own ways.
TERMINAL_ONLY = re.compile(
    r"^ *….*|.*│.*\n(.*│.*\n)*.*|^(error|warning|note) \[|^not checked:|Fix, in Python:|\$ |[▁-█▏!]+|\S*…\S*"
    r"|\(--all shows them\)|( and)? [\d,]+ others?( \(\S+%\))?",
    re.MULTILINE,
)
WORD = re.compile(r"\w+(?:[.,/×-]\w+)*")
MORE = {
    "audit of another layout": lambda: ckptscope.audit(SAMPLES / "translator/gpu", SAMPLES / "translator/laptop"),
    "audit alone": lambda: ckptscope.audit(SAMPLES / "translator/moved"),
    "compat of every release": lambda: ckptscope.compat(SAMPLES / "twins/first"),
    "compat of a target": lambda: ckptscope.compat(SAMPLES / "gpu_model", target_tf="1.12"),
    "diff of twins": lambda: ckptscope.diff(SAMPLES / "twins/first", SAMPLES / "twins/second"),
    "graph of layers": lambda: ckptscope.graph(SAMPLES / "keras/model.keras"),
    "graph of one node": lambda: ckptscope.graph(SAMPLES / "unknown_graph/graph.pbtxt", inputs_of="bn1"),
    "info with signatures": lambda: ckptscope.info(SAMPLES / "gpu_model"),
    "scan with damage": lambda: ckptscope.scan(SAMPLES / "damaged", workers=1),
    "sizes alone": lambda: ckptscope.sizes(LARGE),
    "sizes ignored": lambda: ckptscope.sizes(LARGE, by=["role"]).ignoring("optimizer-state", "no-such-name"),
    "verify of a folder": lambda: ckptscope.verify(SAMPLES / "damaged"),
}


class Reader(HTMLParser):
    """The text of a page, and that of its tables and charts."""

    def __init__(self, html):
        super().__init__()
        self.pieces, self._inside = [], None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self._inside = dict(attributes).get("type", tag) if tag in ("script", "style") else None

    def handle_endtag(self, tag):
        self._inside = None

    def handle_data(self, data):
        if self._inside == "application/json":
            self._add(json.loads(data))
        elif not self._inside:
            self._add(data)

    def _add(self, value):
        if isinstance(value, str):
            self.pieces.append(value)
        for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            self._add(item)


def words(text):
    return WORD.findall(text.lower())


@cache
def report_and_page(case):
    report = MORE[case]() if case in MORE else every_report()[case]
    return report, words(" ".join(Reader(render_page([report]).html).pieces))


@pytest.mark.parametrize("case", [*COMMANDS, *MORE])
def test_the_page_has_every_sentence_and_cell_of_the_whole_text(case):
    report, on_page = report_and_page(case)
    text = TERMINAL_ONLY.sub("  ", report.to_text(width=100_000, everything=True))
    phrases = [" ".join(words(phrase)) for phrase in re.split(r"\n|  |\]: ", text)]
    page = f" {' '.join(on_page)} "
    assert len(set(phrases)) > 2
    assert [phrase for phrase in phrases if phrase and f" {phrase} " not in page] == []


@pytest.mark.parametrize("case", [*COMMANDS, *MORE])
def test_the_page_has_every_name_and_number_of_the_short_text(case):
    report, on_page = report_and_page(case)
    text = TERMINAL_ONLY.sub("  ", report.to_text(width=100_000))
    # The page may give more digits.
    rounded = {f"{float(word):.4g}" for word in on_page if re.fullmatch(r"\d+\.\d+", word)}
    assert {word for word in words(text) if not word.isalpha()} - {*on_page, *rounded} == set()
