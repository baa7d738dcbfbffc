"""Takes docs/report.png: the page for sample_checkpoints/growth, in the Chromium that is on PATH."""

import os
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import ckptscope

ROOT = Path(__file__).resolve().parent.parent
FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
]  # fmt: skip
WIDTH = 1280


def launch(playwright):
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


def main():
    os.chdir(ROOT)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        output = Path(folder, "report.html")
        ckptscope.report("sample_checkpoints/growth/large", output, baseline="sample_checkpoints/growth/small")
        page = launch(playwright).new_page(viewport={"width": WIDTH, "height": 800}, color_scheme="light")
        page.goto(output.as_uri())
        last = page.locator("#sizes > .treemap").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 14}
        page.screenshot(path="docs/report.png", full_page=True, clip=clip)


if __name__ == "__main__":
    main()
