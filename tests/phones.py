"""A phone's screen and fingers, in Chromium and in Firefox, behind one small interface.

Playwright drives only its own build of Firefox, so the stock one is spoken to in WebDriver BiDi.
"""

import itertools
import json
import re
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest
import websocket
from playwright.sync_api import sync_playwright

from scripts.screenshot import launch

WIDTH, HEIGHT = 390, 800
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.w3c_touch_events.enabled": 1,
}
COLLECT_ERRORS = "() => { window.errors = []; addEventListener('error', event => errors.push(event.message)); }"


class Phone:
    """`touch` takes the points that each finger goes through."""

    def wait_for(self, expression, seconds=30):
        deadline = time.monotonic() + seconds
        while not self.evaluate(f"Boolean({expression})"):
            assert time.monotonic() < deadline, f"never true: {expression}"
            time.sleep(0.05)

    def box(self, selector):
        """Scrolls it into view."""
        return self.evaluate(f"""(() => {{
            const node = document.querySelector({json.dumps(selector)});
            node.scrollIntoView({{block: "center", inline: "center"}});
            return node.getBoundingClientRect();
        }})()""")

    def tap(self, selector, across=0.5):
        box = self.box(selector)
        self.touch([(box["x"] + across * box["width"], box["y"] + box["height"] / 2)])

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(node => node.textContent)")


class ChromiumPhone(Phone):
    def __init__(self, browser):
        self._page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}, has_touch=True, is_mobile=True)
        self._page.add_init_script(f"({COLLECT_ERRORS})()")
        self._session = self._page.context.new_cdp_session(self._page)

    def open(self, path):
        self._page.goto(path.as_uri())

    def evaluate(self, expression):
        return json.loads(self._page.evaluate(f"JSON.stringify(({expression}) ?? null)"))

    def touch(self, *fingers):
        for number, places in enumerate(zip(*fingers, strict=True)):
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places)]
            kind = "touchMove" if number else "touchStart"
            self._session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        self._session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


class FirefoxPhone(Phone):
    def __init__(self, socket):
        self._socket, self._ids = socket, itertools.count()
        self._call("session.new", capabilities={})
        self._tab = self._call("browsingContext.create", type="tab")["context"]
        self._call("browsingContext.setViewport", context=self._tab, viewport={"width": WIDTH, "height": HEIGHT})
        self._call("script.addPreloadScript", functionDeclaration=COLLECT_ERRORS)

    def _call(self, method, **parameters):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": parameters}))
        answer = json.loads(self._socket.recv())
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, path):
        self._call("browsingContext.navigate", context=self._tab, url=path.as_uri(), wait="complete")

    def evaluate(self, expression):
        source = f"JSON.stringify(({expression}) ?? null)"
        answer = self._call("script.evaluate", expression=source, target={"context": self._tab}, awaitPromise=False)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def touch(self, *fingers):
        sources = []
        for number, places in enumerate(fingers):
            first, *rest = ({"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in places)
            actions = [first, {"type": "pointerDown", "button": 0}, *rest, {"type": "pointerUp", "button": 0}]
            kind = {"type": "pointer", "parameters": {"pointerType": "touch"}}
            sources.append({**kind, "id": f"finger {number}", "actions": actions})
        self._call("input.performActions", context=self._tab, actions=sources)


def _program(name):
    if not (found := shutil.which(name)):
        pytest.skip(f"no {name} on PATH; install Debian's package {name}")
    return found


@contextmanager
def chromium():
    _program("chromium")
    with sync_playwright() as playwright:
        yield launch(playwright)


@contextmanager
def chromium_phone(_):
    with chromium() as browser:
        yield ChromiumPhone(browser)


@contextmanager
def firefox_phone(profile):
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in FIREFOX_PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [_program("firefox-esr"), "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    log = profile / "log.txt"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + 180
            while not (address := re.search(r"listening on (ws://\S+)\n", log.read_text())):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield FirefoxPhone(websocket.create_connection(f"{address[1]}/session", timeout=180, suppress_origin=True))
        finally:
            process.terminate()
