"""Chromium and Firefox, driven through their own debugging ports, so that no driver is needed."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import websocket

PATIENCE = 60  # seconds
WATCH = "() => { window.errors = []; onerror = (message) => { errors.push(message); }; }"
# Each key's code in Chromium's protocol and in WebDriver's.
KEYS = {
    "Tab": (9, "\ue004"),
    "Enter": (13, "\ue006"),
    "ArrowRight": (39, "\ue014"),
    "ArrowDown": (40, "\ue015"),
}


def waited(ask):
    deadline = time.monotonic() + PATIENCE
    while not (answer := ask()):
        assert time.monotonic() < deadline, "the browser did not get there"
        time.sleep(0.01)
    return answer


class Browser:
    """What a user can do. A subclass speaks one browser's protocol."""

    @classmethod
    def program(cls):
        return next(filter(None, map(shutil.which, cls.NAMES)), None)

    @classmethod
    @contextmanager
    def opened(cls, profile):
        words = [cls.program(), "--headless", "--remote-debugging-port=0", *cls.flags(profile)]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(words, start_new_session=True, **quiet)
        try:
            note = profile / cls.PORT_FILE
            url = cls.url(waited(lambda: note.exists() and note.read_text()))
            yield cls(websocket.create_connection(url, PATIENCE, suppress_origin=True), profile)
        finally:
            # What is on the PATH is often a script, which would leave the browser running.
            if hasattr(os, "killpg"):
                os.killpg(process.pid, signal.SIGTERM)
            process.terminate()
            process.wait(PATIENCE)

    def __init__(self, socket, profile):
        self.socket, self.numbers, self.session = socket, count(1), {}
        self.downloads = profile / "downloads"
        self.begin()

    def send(self, method, **params):
        number = next(self.numbers)
        message = {"id": number, "method": method, "params": params, **self.session}
        self.socket.send(json.dumps(message))
        while (answer := json.loads(self.socket.recv())).get("id") != number:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def run(self, script):
        """The value of an expression, once what was set off earlier has happened."""
        later = f"new Promise((go) => setTimeout(go, 5)).then(() => ({script}))"
        return json.loads(self.evaluate(f"{later}.then((value) => JSON.stringify(value ?? null))"))

    def visit(self, page, address=""):
        self.navigate("about:blank")
        self.navigate(Path(page).as_uri() + address)

    def back(self):
        left = self.run("location.href")
        self.go_back()
        waited(
            lambda: (
                self.run("document.readyState === 'complete' && location.href") not in (False, left)
            )
        )

    def each(self, selector, what):
        """Something of each element that can be seen."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.run(f"{found}.filter((e) => e.checkVisibility()).map((e) => e.{what})")

    def texts(self, selector):
        return self.each(selector, "innerText")

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def on(self, selector, script):
        return self.run(f"((e) => {script})(document.querySelector({json.dumps(selector)}))")

    def click(self, selector):
        self.on(selector, "e.scrollIntoView({block: 'center'})")
        box = self.on(selector, "e.getClientRects()[0]")
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        self.run("new Promise(requestAnimationFrame)")

    def type(self, name, text):
        self.on(f"[name={name}]", "(e.focus(), e.select())")
        self.run(f"document.execCommand('insertText', false, {json.dumps(text)})")

    def choose(self, name, text):
        option = f"[...e.options].find((option) => option.text === {json.dumps(text)})"
        change = "e.dispatchEvent(new Event('change', {bubbles: true}))"
        self.on(f"select[name={name}]", f"({option}.selected = true, {change})")

    def chosen(self, name):
        return self.on(f"select[name={name}]", "e.selectedOptions[0].text")


class Chromium(Browser):
    NAMES = (
        *("chromium", "chromium-browser", "google-chrome"),
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    )
    PORT_FILE = "DevToolsActivePort"

    @staticmethod
    def flags(profile):
        quiet = "disable-gpu no-first-run disable-background-networking disable-component-update"
        as_root = ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        return [f"--{flag}" for flag in (*quiet.split(), *as_root, f"user-data-dir={profile}")]

    @staticmethod
    def url(note):
        return "ws://127.0.0.1:" + "".join(note.split())

    def begin(self):
        self.send("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.downloads))
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)
        self.send("Page.enable")
        self.send("Page.addScriptToEvaluateOnNewDocument", source=f"({WATCH})()")

    def navigate(self, url):
        self.send("Page.navigate", url=url)
        waited(lambda: self.run("document.readyState") == "complete")

    def go_back(self):
        history = self.send("Page.getNavigationHistory")
        entry = history["entries"][history["currentIndex"] - 1]
        self.send("Page.navigateToHistoryEntry", entryId=entry["id"])

    def evaluate(self, script):
        answer = self.send("Runtime.evaluate", expression=script, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer["result"]
        return answer["result"]["value"]

    def click_at(self, x, y):
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, key):
        about = {"key": key, "windowsVirtualKeyCode": KEYS[key][0], "text": "\r" * (key == "Enter")}
        for kind in ("keyDown", "keyUp"):
            self.send("Input.dispatchKeyEvent", type=kind, **about)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **size)

    def prefer(self, scheme):
        wish = {"name": "prefers-color-scheme", "value": scheme}
        self.send("Emulation.setEmulatedMedia", features=[wish])


class Firefox(Browser):
    NAMES = ("firefox", "firefox-esr", "/Applications/Firefox.app/Contents/MacOS/firefox")
    PORT_FILE = "WebDriverBiDiServer.json"

    @staticmethod
    def flags(profile):
        settings = {"folderList": 2, "dir": str(profile / "downloads"), "alwaysOpenPanel": False}
        lines = (
            f'user_pref("browser.download.{k}", {json.dumps(v)});' for k, v in settings.items()
        )
        (profile / "user.js").write_text("\n".join(lines))
        return ["--no-remote", "--profile", str(profile)]

    @staticmethod
    def url(note):
        return "ws://{ws_host}:{ws_port}/session".format(**json.loads(note))

    def begin(self):
        self.send("session.new", capabilities={})
        self.tab = {"context": self.send("browsingContext.create", type="tab")["context"]}
        self.send("script.addPreloadScript", functionDeclaration=WATCH)

    def navigate(self, url):
        self.send("browsingContext.navigate", url=url, wait="complete", **self.tab)

    def go_back(self):
        self.send("browsingContext.traverseHistory", delta=-1, **self.tab)

    def evaluate(self, script):
        answer = self.send("script.evaluate", expression=script, awaitPromise=True, target=self.tab)
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return answer["result"]["value"]

    def click_at(self, x, y):
        presses = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self.perform("pointer", {"type": "pointerMove", "x": round(x), "y": round(y)}, *presses)

    def press(self, key):
        self.perform(
            "key", *({"type": kind, "value": KEYS[key][1]} for kind in ("keyDown", "keyUp"))
        )

    def perform(self, device, *actions):
        source = {"type": device, "id": device, "actions": actions}
        self.send("input.performActions", actions=[source], **self.tab)

    def resize(self, width, height):
        viewport = {"width": width, "height": height}
        self.send("browsingContext.setViewport", viewport=viewport, **self.tab)
