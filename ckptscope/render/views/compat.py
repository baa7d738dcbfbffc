from __future__ import annotations

from ckptscope.analyzers.compat.blocker import Answer, Blocker
from ckptscope.analyzers.compat.result import USE_NAMES, ArtifactVerdicts, Compatibility, Edge, ReleaseRange
from ckptscope.analyzers.listing import natural
from ckptscope.model.wording import listed
from ckptscope.render.blocks import Verdict
from ckptscope.render.cells import count_cell
from ckptscope.render.page import Page
from ckptscope.render.pictures.release_strip import release_strips

_ANSWERS: tuple[Answer, ...] = ("yes", "unknown", "no")


def _verdict(result: Compatibility) -> Verdict:
    topic = "Releases"
    if result.verdicts and (answers := set(result.verdicts.by_use().values())):
        target = result.consumer.tensorflow or result.consumer.keras
        if "no" in answers:
            return Verdict(topic, f"Fails in {target}", "bad")
        if answers == {"yes"}:
            return Verdict(topic, f"Works in {target}", "good")
        return Verdict(topic, f"Unknown for {target}", "bad")
    # As in the summary, a graph speaks for its tensors and before Keras.
    spans = [span for span in result.ranges if span.product == "TensorFlow"]
    use = next((use for use in ("graph", "keras", "read") if any(span.use == use for span in spans)), None)
    for answer, words in (("yes", "Works in"), ("unknown", "May work in")):
        if found := [_span(span) for span in spans if (span.use, span.answer) == (use, answer)]:
            return Verdict(topic, f"{words} {listed(found, 1)}")
    return Verdict(topic, "No release, as it is", "bad")


def draw(page: Page, result: Compatibility) -> None:
    page.title, page.verdict = "Releases", _verdict(result)
    page.picture(release_strips, result)
    if producer := result.producer:
        evidence = f" ({'; '.join(producer.evidence)})" if producer.evidence else ""
        page.text(f"{producer.phrase}{evidence}", label="Producer", hanging=10)
    page.text(result.consumer.phrase, label="Consumer", hanging=10)
    page.gap()
    if result.artifacts:
        _draw_artifacts(page, result)
        return
    _draw_ranges(page, result)
    if result.verdicts and len(result.blockers) > 3:
        page.gap()
        headers = ["blocker", "blocks", "first in", "count", "example"]
        page.table(headers, result.blockers, _cells, align="<<<><", most=6)
    for edge in result.edges:
        # With a target, the findings say what blocks it, and only the other releases' doubts are left to explain.
        if doubt := _unknown_range(result, edge):
            if not result.verdicts or (page.everything and not _holds(doubt, result.consumer.tensorflow)):
                _draw_edge(page, f"Why {USE_NAMES[edge.use]} is unknown in {_span(doubt)}", edge)
        elif not result.verdicts:
            _draw_edge(page, f"What blocks {USE_NAMES[edge.use]} in {edge.release}", edge)


def _cells(blocker: Blocker) -> list[str]:
    blocks = blocker.use if blocker.answer == "no" else f"{blocker.use}?"
    return [
        blocker.subject,
        blocks,
        blocker.first_release or "-",
        count_cell(blocker.count),
        "".join(blocker.nodes[:1]),
    ]


def _span(span: ReleaseRange) -> str:
    return span.first if span.first == span.last else f"{span.first}–{span.last}"


def _draw_ranges(page: Page, result: Compatibility) -> None:
    shown = [answer for answer in _ANSWERS if any(span.answer == answer for span in result.ranges)]
    at_target = result.verdicts.by_use() if result.verdicts else {}
    rows = []
    for use, product in dict.fromkeys((span.use, span.product) for span in result.ranges):
        spans = [span for span in result.ranges if (span.use, span.product) == (use, product)]
        is_main = product == "TensorFlow"
        row = [USE_NAMES[use] if is_main else f"  by {product} release"]
        row += [at_target.get(use, "") if is_main else ""] if at_target else []
        rows.append(row + [", ".join(_span(s) for s in spans if s.answer == answer) or "-" for answer in shown])
    page.table(["", *(["target"] if at_target else []), *(f"{answer} in" for answer in shown)], rows, lambda row: row)


def _holds(span: ReleaseRange, release: str | None) -> bool:
    return release is not None and natural(span.first) <= natural(release) <= natural(span.last)


def _unknown_range(result: Compatibility, edge: Edge) -> ReleaseRange | None:
    doubts = (
        span for span in result.ranges if (span.use, span.product, span.answer) == (edge.use, edge.product, "unknown")
    )
    return next((span for span in doubts if _holds(span, edge.release)), None)


def _draw_edge(page: Page, title: str, edge: Edge) -> None:
    with page.section(title):
        shown = page.top(edge.blockers, 2)
        for blocker in shown:
            page.text(blocker.sentence, indent=2, hanging=2)
        page.others(len(edge.blockers) - len(shown))


def _draw_artifacts(page: Page, result: Compatibility) -> None:
    def cells(row: ArtifactVerdicts) -> list[str]:
        answers = [row.verdicts.by_use().get(use, "-") for use in USE_NAMES] if row.verdicts else []
        return [row.path, row.producer, *answers, row.works_in or "none"]

    uses = list(USE_NAMES) if result.verdicts else []
    page.table(["artifact", "producer", *uses, "works in"], result.artifacts, cells, most=15)
