"""The page at 390 px, worked by touch, in Chromium and in Firefox. Every test also fails on a script error."""

import pytest

import ckptscope
from ckptscope.render.html.page import render_page
from tests.event_builders import scalar, write_events
from tests.phones import WIDTH, chromium_phone, firefox_phone
from tests.report_builders import LARGE, SMALL, every_report
from tests.support import SAMPLES

PAST_THE_EDGE = """[...document.querySelectorAll("td, .strip li, .copyable, .card, .tile")]
    .filter(node => node.getBoundingClientRect().right > innerWidth).map(node => node.textContent)"""


@pytest.fixture(scope="module", params=[chromium_phone, firefox_phone], ids=["chromium", "firefox"])
def phone(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("profile")) as phone:
        yield phone


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    ckptscope.report(LARGE, folder / "growth.html", baseline=SMALL)
    losses = (scalar("loss", step, 50.0 if step == 2501 else 1 / step) for step in range(1, 5001))
    write_events(folder / "tfevents", 1, *losses)
    others = {"run": ckptscope.history(SAMPLES / "history"), "long": ckptscope.history(folder / "tfevents")}
    for name, report in (every_report() | others).items():
        (folder / f"{name}.html").write_text(render_page([report]).html, encoding="utf-8")
    return folder


@pytest.fixture
def show(phone, pages):
    def load(name):
        phone.open(pages / f"{name}.html")
        return phone

    yield load
    assert phone.evaluate("window.errors") == []


def steps_on_axis(phone):
    return [int(text.replace(",", "")) for text in phone.texts(".chart:first-child .tick")]


def test_nothing_on_any_page_lies_past_the_edge(show):
    for name in ("growth", *every_report()):
        phone = show(name)
        assert phone.evaluate("[window.errors, innerWidth]") == [[], WIDTH], name
        assert phone.evaluate("document.documentElement.scrollWidth") <= WIDTH, name
        assert phone.evaluate(PAST_THE_EDGE) == [], name


def test_a_finger_reads_a_curve_and_two_zoom_it_and_back_zooms_out(show):
    phone = show("long")
    assert "of 5,000 points; spikes and NaN are kept" in phone.texts(".chart .notes")[0]
    whole, box = steps_on_axis(phone), phone.box(".chart > svg")
    x, y = box["x"] + box["width"] / 2, box["y"] + 90
    phone.touch([(x - 60, y), (x - 30, y), (x + 60, y)])
    step, value = phone.texts(".chart .readout")[0].removeprefix("step ").replace(",", "").split(": ")
    assert int(step) > 2600
    assert float(value) == pytest.approx(1 / int(step), rel=0.01)
    phone.touch([(x - gap, y) for gap in (20, 40, 70, 100)], [(x + gap, y) for gap in (20, 40, 70, 100)])
    zoomed = steps_on_axis(phone)
    assert 1000 < zoomed[0] < zoomed[-1] < 3500
    assert phone.evaluate("visualViewport.scale") == 1
    phone.evaluate("history.back()")
    phone.wait_for("document.querySelector('.zoom button').hidden")
    assert steps_on_axis(phone) == whole


def test_a_restart_is_drawn_with_its_step(show):
    restart = ckptscope.history(SAMPLES / "history", quick=True).result.restarts[0]
    assert f"restart at {restart.step}" in show("run").texts(".chart text")


def test_a_tap_opens_a_group_of_the_treemap_and_back_closes_it(show):
    phone = show("growth")
    phone.tap(".tile.head[data-role=optimizer]")
    phone.wait_for("document.querySelectorAll('.trail button').length == 2")
    assert "opens" not in phone.texts(".treemap .readout")[0] or phone.texts(".tile:not(.leaf)")
    phone.evaluate("history.back()")
    phone.wait_for("document.querySelectorAll('.trail button').length == 1")
    assert phone.evaluate("location.pathname").endswith("growth.html")


def test_a_table_shows_its_sizes_and_its_search_can_be_cleared(show):
    phone = show("growth")
    assert phone.box("#ls td.bytes")["right"] <= WIDTH
    rows = phone.texts("#ls tbody tr")
    phone.evaluate("""(input => (input.value = "embeddings/Adam_1", input.dispatchEvent(new Event("input"))))(
        document.querySelector("#ls input"))""")
    assert len(phone.texts("#ls tbody tr")) == 1
    phone.tap("#ls [aria-label='Clear the search']")
    phone.wait_for("document.querySelector('#ls input').value == ''")
    assert phone.texts("#ls tbody tr") == rows


def test_a_tap_on_a_box_of_the_model_tells_its_costs(show):
    phone = show("graph")
    phone.tap(".box[aria-label^='conv1']")
    phone.wait_for("/^conv1\\n.* parameters · .*FLOPs/.test(document.querySelector('.model .readout').textContent)")


def test_the_chosen_theme_is_remembered(show):
    phone = show("info")
    for theme in ("dark", "light"):
        phone.tap("#theme")
        phone.wait_for(f"document.documentElement.dataset.theme == '{theme}'")
        assert show("info").evaluate("document.documentElement.dataset.theme") == theme
