"""Drives the system's Firefox over WebDriver BiDi. Playwright needs its own patched build of Firefox."""

import itertools
import json
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress

from websockets.sync.client import connect

import harness

TIMEOUT_SECONDS = 60
ENTER, END, TAB = "\ue007", "\ue010", "\ue004"
# Without DNS, Firefox cannot call its maker's services.
PREFERENCES = {"network.dns.disabled": True, "browser.download.folderList": 2, "dom.ipc.processPrelaunch.enabled": False}


class BidiError(Exception):
    pass


def until(probe, describe):
    """Returns the first true result of `probe`. An error counts as false, because a page may be between two documents."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        with suppress(BidiError, ConnectionRefusedError):
            if result := probe():
                return result
        assert time.monotonic() < deadline, describe()
        time.sleep(0.05)


@contextmanager
def firefox(profile):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "The console's tests need Firefox on PATH"
    preferences = PREFERENCES | {"browser.download.dir": str(profile / "downloads")}
    (profile / "user.js").write_text("".join(f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()))
    port, log = harness.free_port(), profile / "log"
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", str(port), "about:blank"]
    with log.open("w") as output, subprocess.Popen(command, env=harness.INHERITED | {"HOME": str(profile)}, stdout=output, stderr=output) as process:
        try:
            until(lambda: "WebDriver BiDi listening" in log.read_text(), log.read_text)
            with connect(f"ws://127.0.0.1:{port}/session", max_size=None, proxy=None) as socket:
                yield Tab(socket, profile / "downloads")
        finally:
            process.kill()


class Document:
    """A page, or the page in its frame. Elements are named by CSS selectors."""

    def __init__(self, send, find_context):
        self.send = send
        self.find_context = find_context

    def run(self, expression):
        answer = self.send("script.evaluate", expression=expression, target={"context": self.find_context()}, awaitPromise=True)
        if answer["type"] == "exception":
            raise BidiError(answer["exceptionDetails"]["text"])
        return answer["result"]

    def evaluate(self, expression):
        return self.run(expression).get("value")

    def wait_for(self, expression):
        until(lambda: self.evaluate(f"Boolean({expression})"), lambda: f"{expression}\n{self.evaluate('document.body.innerText')}")

    def find(self, selector, text=""):
        """Waits for an element that contains `text`, and scrolls to it."""
        element = f"[...document.querySelectorAll({json.dumps(selector)})].find((it) => it.textContent.includes({json.dumps(text)}))"
        self.wait_for(element)
        return {"sharedId": self.run(f"{element}.scrollIntoView({{block: 'nearest'}}), {element}")["sharedId"]}

    def click(self, selector, text=""):
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": {"type": "element", "element": self.find(selector, text)}}
        # Firefox sends a click to a new frame only once it has painted that frame.
        self.run("new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))")
        self.perform("pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}])

    def press(self, keys):
        self.perform("key", [{"type": motion, "value": key} for key in keys for motion in ("keyDown", "keyUp")])

    def perform(self, device, actions):
        self.send("input.performActions", context=self.find_context(), actions=[{"type": device, "id": device, "actions": actions}])


class Tab(Document):
    def __init__(self, socket, downloads):
        super().__init__(self.command, lambda: self.context)
        self.socket = socket
        self.downloads = downloads
        self.ids = itertools.count()
        self.errors = []
        self.command("session.new", capabilities={})
        self.context = self.command("browsingContext.getTree")["contexts"][0]["context"]
        self.command("browsingContext.setViewport", context=self.context, viewport={"width": 1280, "height": 800})
        self.command("session.subscribe", events=["log.entryAdded"])
        self.frame = Document(self.command, self.frame_context)

    def command(self, method, **params):
        """Returns the command's result. Errors that the console's own page logs meanwhile are collected."""
        command_id = next(self.ids)
        self.socket.send(json.dumps({"id": command_id, "method": method, "params": params}))
        while (message := json.loads(self.socket.recv(TIMEOUT_SECONDS))).get("id") != command_id:
            # A message without `params` is the late result of a command in a test that timed out.
            entry = message.get("params")
            if entry and entry["level"] == "error" and entry["source"].get("context") == self.context:
                self.errors.append(entry["text"])
        if message["type"] == "error":
            raise BidiError(message["message"])
        return message["result"]

    def frame_context(self):
        [tab] = self.command("browsingContext.getTree", root=self.context)["contexts"]
        if not tab["children"]:
            raise BidiError("The page has no frame")
        return tab["children"][-1]["context"]

    def visit(self, url):
        self.command("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def wait_until_finished(self):
        """The transcript moves while a run goes on, so a click could miss."""
        self.wait_for("document.body.textContent.includes('The agent has finished.') && document.querySelector('.reply > antler-markdown p')")

    def attach(self, path):
        self.command("input.setFiles", context=self.context, element=self.find("#file-picker"), files=[str(path)])

    def send_message(self, text):
        self.click("[aria-label=Message]")
        self.evaluate(f"document.execCommand('insertText', false, {json.dumps(text)})")
        self.press(ENTER)
