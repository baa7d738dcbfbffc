from __future__ import annotations

import itertools

from ckptscope.analyzers.compat.result import USE_NAMES
from ckptscope.analyzers.listing import natural
from ckptscope.model import wording
from ckptscope.render.html.blocks import Block, Cell, Documents, Section, Strip, Table, Text
from ckptscope.render.html.loose import Loose

_USES: dict[str, str] = {str(use): name for use, name in USE_NAMES.items()}
_MOST_RELEASES = 200


def _in_order(releases: Loose) -> list[tuple[str, Loose]]:
    """A tool that sorts keys puts 1.10 before 1.8."""
    return sorted(releases.pairs[:_MOST_RELEASES], key=lambda pair: natural(pair[0]))


def _tensorflow(result: Loose) -> Strip:
    releases = _in_order(result["releases"])
    names = [name for name, _ in releases]
    rows = [(label, [verdicts[use].text for _, verdicts in releases]) for use, label in _USES.items()]
    oldest, newest = (result["producer"][end].text for end in ("oldest", "newest"))
    writers = [oldest] if oldest == newest else []
    return Strip("TensorFlow", names, [row for row in rows if any(row[1])], writers)


def _keras_packages(result: Loose) -> list[Block]:
    packages: dict[str, dict[str, str]] = {}
    for name, answer in _in_order(result["keras_releases"]):
        package, _, release = name.rpartition(" ")
        packages.setdefault(package, {})[release] = answer.text
    return [
        Strip(name, list(answers), [(_USES["keras"], [*answers.values()])], []) for name, answers in packages.items()
    ]


def _working(strip: Strip) -> str:
    """The releases in which every use works, such as `1.14 – 2.22`."""
    works = [
        bool(strip.rows) and all(row[n] in ("yes", "") for _, row in strip.rows) for n in range(len(strip.releases))
    ]
    groups = itertools.groupby(zip(works, strip.releases, strict=True), key=lambda pair: pair[0])
    runs = [[release for _, release in group] for is_yes, group in groups if is_yes]
    return wording.listed((run[0] if len(run) == 1 else f"{run[0]} – {run[-1]}" for run in runs), 1)


def _blockers(result: Loose) -> Table:
    places = [("the target", result["blockers"])]
    places += [(f"{edge['product'].text} {edge['release'].text}", edge["blockers"]) for edge in result["edges"]]
    rows: list[list[Cell]] = [
        [release, blocker["message"].text, blocker["way_out"].text] for release, found in places for blocker in found
    ]
    return Table("What blocks it", [("release", "choice"), ("cause", "text"), ("way out", "text")], rows)


def section(document: Loose, others: Documents) -> Section:
    result = document["result"]
    strip, answers = _tensorflow(result), {answer.text for _, answer in result["verdicts"].pairs} - {""}
    consumer = result["consumer"]["phrase"].text
    working = _working(strip)
    headline = working or "None for certain"
    if answers:
        verdict = "Fails in" if "no" in answers else "Works in" if answers == {"yes"} else "Unknown for"
        headline = f"{verdict} {result['consumer']['tensorflow'].text or result['consumer']['keras'].text}"
    return Section(
        "Releases",
        [strip, *_keras_packages(result), Text([f"Judged for {consumer}."] if consumer else []), _blockers(result)],
        topic="TensorFlow releases",
        headline=headline,
        is_good=answers == {"yes"},
        drawn=("releases", "keras_releases", "ranges", "consumer", "verdicts", "blockers", "edges"),
    )
