"""The page in a real Chromium. Every test also fails on a script error or on a request for anything else."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import ckptscope
from ckptscope.api.saved_reports import report_from_json
from ckptscope.render.html.page import render_page
from scripts.screenshot import launch
from tests.report_builders import LARGE, SMALL, choices, damaged_copy, every_report, with_strings
from tests.support import COMPAT, SAMPLES

MARKUP = """</script></title></pre>"'><x-mark onclick=x><img src=x onerror="window.ran=1">{{7*7}}<!--"""


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("no chromium on PATH; install Debian's package chromium")
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture(scope="module")
def growth(tmp_path_factory):
    output = tmp_path_factory.mktemp("growth") / "page.html"
    ckptscope.report(LARGE, output, baseline=SMALL)
    return output.read_text(encoding="utf-8")


@pytest.fixture
def show(browser, tmp_path):
    page, trouble, path = browser.new_page(viewport={"width": 1280, "height": 1000}), [], tmp_path / "shown.html"
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("request", lambda request: request.url != path.as_uri() and trouble.append(request.url))

    def load(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield load
    page.close()
    assert not trouble


def focused(page):
    return page.evaluate("document.activeElement.getAttribute('aria-label') ?? document.activeElement.textContent")


def test_the_first_screen_shows_the_cause_and_areas_are_true(show, growth):
    page = show(growth)
    expect(page.get_by_text("vocabulary 503 → 1,201")).to_be_in_viewport()
    grown = page.locator(".tile:has(.change)")
    assert grown.count() == 7
    for tile in grown.all():
        expect(tile).to_be_in_viewport()
    boxes = [page.get_by_label(re.compile(f"^{name}:")).bounding_box() for name in (r"\[nodes in loss.\]", r"\[coll.*")]
    sizes = {item.name: item.bytes for item in ckptscope.sizes(LARGE).result.items}
    drawn = boxes[0]["width"] * boxes[0]["height"] / (boxes[1]["width"] * boxes[1]["height"])
    assert drawn == pytest.approx(sizes["[nodes in loss/]"] / sizes["[collections]"], rel=0.01)
    assert page.locator(".strip li.no").count() == 3


def test_the_keyboard_alone_works_the_treemap_the_chart_and_the_table(show, growth):
    page = show(growth)

    def tab_to(start):
        for _ in range(60):
            page.keyboard.press("Tab")
            if focused(page).startswith(start):
                return
        pytest.fail(f"Tab never reaches {start}")

    tab_to("graph structure")
    page.keyboard.press("ArrowRight")
    assert focused(page).startswith("optimizer state")
    page.keyboard.press("Enter")
    expect(page.locator(".trail button").last).to_have_text("optimizer state (353.8 kB)")
    assert not page.locator(".tile[data-role=graph]").count()
    page.keyboard.press("Escape")
    assert focused(page).startswith("optimizer state")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".treemap .readout")).to_contain_text("+44.7 kB since the baseline")
    tab_to("train_loss from step 10")
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".chart .readout").first).to_have_text("step 110: 1.338")
    tab_to("Search Tensors")
    page.keyboard.type("adam EMBED")
    tab_to("tensor")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("#ls td:first-child")).to_have_text(["embeddings/Adam_1", "embeddings/Adam"])


def test_arrows_reach_every_tile(show, growth):
    unreached = show(growth).evaluate("""() => {
        const tiles = [...document.querySelectorAll(".tile")], reached = new Set([tiles[0]]);
        for (const tile of reached) for (const side of ["Left", "Right", "Up", "Down"]) {
            tile.dispatchEvent(new KeyboardEvent("keydown", {key: "Arrow" + side, bubbles: true}));
            reached.add(document.activeElement);
        }
        return tiles.filter(tile => !reached.has(tile)).map(tile => tile.title);
    }""")
    assert unreached == []


LOWEST_CONTRAST = """() => {
    const pen = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
    const luminance = colour => {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(v => ((v / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = node => {
        const colour = getComputedStyle(node).backgroundColor;
        return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
    };
    const texts = [...document.body.querySelectorAll(":not(script)")].filter(node => node.firstChild?.data?.trim());
    return Math.min(...texts.map(node => {
        const [a, b] = [luminance(getComputedStyle(node).color), luminance(behind(node))];
        return Math.max(a / b, b / a);
    }));
}"""


def test_both_themes_follow_the_system_and_the_button_and_have_contrast(show, growth, tmp_path):
    ckptscope.report(SAMPLES / "history", tmp_path / "diverged.html")
    for html in (growth, (tmp_path / "diverged.html").read_text(encoding="utf-8")):
        page = show(html)
        for scheme, colour in (("dark", "rgb(16, 19, 24)"), ("light", "rgb(244, 245, 247)")):
            page.emulate_media(color_scheme=scheme)
            expect(page.locator("body")).to_have_css("background-color", colour)
            assert page.evaluate(LOWEST_CONTRAST) >= 4.5
    page.get_by_role("button", name="Dark theme").press("Space")
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 19, 24)")


def test_a_phone_needs_no_sideways_scrolling(show, growth):
    page = show(growth)
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")


def test_the_damage_map_puts_each_mark_where_the_bytes_are(show, tmp_path):
    ckptscope.report(damaged_copy(tmp_path / "in"), tmp_path / "page.html")
    track = show((tmp_path / "page.html").read_text(encoding="utf-8")).locator(".damage .track").first
    whole, flipped, missing = (
        p.bounding_box() for p in (track, track.locator(".damaged").first, track.locator(".missing"))
    )
    assert flipped["x"] == pytest.approx(whole["x"], abs=3)
    assert (missing["x"] - whole["x"]) / whole["width"] == pytest.approx(0.75, abs=0.01)


def test_markup_in_any_string_of_any_command_stays_text(show):
    for command, report in every_report().items():
        document = with_strings(report.to_dict(), lambda text: text if text in choices() else text + MARKUP)
        page = show(render_page([report_from_json(document | {"command": command}, "")]).html)
        assert page.evaluate("[window.ran, document.querySelector('x-mark, img, [onclick]')]") == [None, None]
        assert page.locator("h1").text_content() == report.path + MARKUP
        assert (
            page.locator("[data-draw]").count()
            == page.locator("[data-draw]:has(table, .tile, .box, path, rect)").count()
        )


def test_a_notebook_shows_a_working_page_that_cannot_reach_it(show):
    page = show(f"<meta charset=utf-8><link rel=icon href=data:,>{every_report()['sizes']._repr_html_()}")
    frame = page.frame_locator("iframe")
    frame.get_by_label(re.compile("^weights:")).click()
    expect(frame.locator(".trail button").last).to_have_text("weights (176.9 kB)")
    assert page.frames[1].evaluate("origin") == "null"
    assert "The vocabulary went" in page.locator("details pre").text_content()


def test_100_000_tensors_stay_a_small_document_and_each_can_be_reached(show):
    rows = [{"name": f"expert_{n}", "role": "weight", "bytes": 4 + n % 7} for n in range(100_000)]
    documents = [
        {"command": "sizes", "path": "many", "result": {"items": rows}},
        {"command": "ls", "result": {"tensors": rows}},
    ]
    page = show(render_page([report_from_json(document, "") for document in documents]).html)
    assert page.locator("*").count() < 1000
    page.get_by_label("Search Tensors").fill("expert_9999")
    expect(page.locator("#ls [role=status]")).to_contain_text("1–11 of 11")
    for _ in range(6):
        if page.locator(".tile.leaf").count():
            break
        page.locator(".tile.branch").last.click()
    expect(page.locator(".tile.leaf").first).to_have_attribute("aria-label", re.compile(r"^expert_\d+: 4 B"))


def test_the_drawing_marks_what_differs_is_not_restored_or_was_changed(show, tmp_path):
    def marked(report):
        (saved := tmp_path / "saved.json").write_text(report.to_json(), encoding="utf-8")
        ckptscope.report(saved, tmp_path / "page.html", force=True)
        page = show((tmp_path / "page.html").read_text(encoding="utf-8"))
        return [box.get_attribute("aria-label") for box in page.locator(".box[data-tone]").all()]

    twins = marked(ckptscope.diff(SAMPLES / "twins/first", SAMPLES / "twins/second", structure_only=True))
    assert twins and all("bn2" in box and "structure differs" in box for box in twins)
    missed = marked(ckptscope.audit(SAMPLES / "translator/gpu", SAMPLES / "translator/laptop"))
    assert sorted(box.partition("\n")[0] for box in missed) == ["model/decoder/cell", "model/encoder/cell"]
    changed = marked(ckptscope.convert(COMPAT / "1.12/recurrent_h5/model.h5", dry_run=True))
    assert changed and all("hard_sigmoid" in box for box in changed)


def test_a_port_gets_a_column_for_each_weight(show):
    report = ckptscope.diff(SAMPLES / "port/model.h5", SAMPLES / "port/quantized.tflite")
    page = show(render_page([report]).html)
    assert (page.locator("rect.column").count(), page.locator('rect.column[data-tone="error"]').count()) == (9, 1)
