"""Helpers that drive the console in a browser, as a user does."""

import json
import re
import socket
import threading
from contextlib import suppress
from pathlib import Path

import httpx
from playwright.sync_api import expect

import harness
from harness import AGENT, say, script

AXE = Path(__file__).parent / "node_modules" / "axe-core" / "axe.min.js"
PHONE = {"viewport": {"width": 375, "height": 720}, "is_mobile": True, "has_touch": True}
# A reply that goes on until it is stopped.
ENDLESS = {"tokens": 50_000, "gap_ms": 15}
PRICING = "    pricing: {currency: EUR, input_per_million: 2, output_per_million: 10}\n"
GUARDED_TOOL = "str_replace"
OUTPUTS = "/mnt/user-data/outputs"


def server_with(home, model_url, *sections, env=None):
    """The SDK suite's configuration, with a price on the first model and one tool that needs approval."""
    config = harness.CONFIG.read_text().replace("  - name: thinker\n", f"{PRICING}    max_retries: 0\n  - name: thinker\n")
    (home / "config.yaml").write_text("\n".join([config, f"approval: {{tools: [{GUARDED_TOOL}]}}", *sections]))
    return harness.antler(home, model_url, home / "config.yaml", env)


def behind_nginx(server):
    """The server, not yet started, as `make dev` runs it behind nginx."""
    port = harness.free_port()
    env = server.env | {"ANTLER_BIN": server.command[0], "PORT": "0", "NGINX_PORT": str(port)}
    return harness.Process([harness.HERE.parents[1] / "scripts" / "dev.sh"], port, "/ok", server.cwd, env)


def write(name, content):
    return harness.call("write_file", description=f"Write {name}", path=f"{OUTPUTS}/{name}", content=content)


def present(*names):
    return harness.call("present_files", filepaths=[f"{OUTPUTS}/{name}" for name in names])


def together(*steps):
    return {"tool_calls": [call for step in steps for call in step["tool_calls"]]}


def wait_for_upload(name):
    """A scripted step whose tool call runs until the test uploads a file with this name."""
    return harness.call("bash", description=f"Wait for {name}", command=f"until [ -e /mnt/user-data/uploads/{name} ]; do sleep 0.05; done; echo released")


class Console:
    def __init__(self, context, url):
        self.context = context
        self.url = url
        self.api = httpx.Client(base_url=url, timeout=60)
        self.errors = []
        self.tolerated = []
        context.on("console", lambda message: message.type == "error" and self.errors.append(f"{message.text} {message.location['url']}"))
        context.on("weberror", lambda error: self.errors.append(str(error.error)))
        context.on("response", lambda response: response.url.startswith((url, "data:", "blob:")) or self.errors.append(f"called {response.url}"))
        self.page = context.new_page()

    def close(self):
        unexpected = [error for error in self.errors if not any(re.search(pattern, error) for pattern in self.tolerated)]
        self.context.close()
        self.api.close()
        return unexpected

    def tolerate(self, pattern):
        """Allows console errors that match `pattern`. Chromium logs every failed request, even one that the page
        handles.
        """
        self.tolerated.append(pattern)

    def visit(self, path=""):
        self.page.goto(f"{self.url}/console/{path}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def new_chat(self):
        """The sidebar's button comes before the threads without a title, which have the same name."""
        self.link("New chat").first.click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def step(self, text):
        return self.page.locator(".step").filter(has=self.page.locator("> summary", has_text=text))

    @property
    def answers(self):
        return self.page.locator(".reply > antler-markdown")

    @property
    def thread_id(self):
        expect(self.page).to_have_url(re.compile("/threads/"))
        return self.page.url.split("/threads/")[1].split("/")[0]

    def send(self, text):
        self.field("Message").fill(text)
        self.button("Send").click()
        expect(self.field("Message")).to_have_value("")

    def play(self, *steps):
        """Sends a message that makes the scripted model play `steps`, and returns the message's text."""
        text = script(*steps)
        self.send(text)
        return text

    def wait_until_finished(self):
        """An answer shows while it streams, before it is saved, so a test waits for this before it reads the state."""
        expect(self.page.get_by_text("The agent has finished.")).to_be_attached()

    def sign_out(self):
        """Signs out and waits for the reload. A 401 from a poll can show the sign-in form earlier, and the reload would clear it."""
        with self.page.expect_event("load"):
            self.button("Sign out").click()

    def post_json(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def thread_with(self, *steps, title=None):
        """Creates a thread and runs one turn on it through the API."""
        thread_id = self.post_json("/threads")["thread_id"]
        self.post_json(f"/threads/{thread_id}/runs/wait", assistant_id=AGENT, input=say(script(*steps)) | ({"title": title} if title else {}))
        return thread_id

    def state(self):
        return self.api.get(f"/threads/{self.thread_id}/state").json()["values"]

    def release(self, name):
        self.api.post(f"/api/threads/{self.thread_id}/uploads", files={"files": (name, "go")}).raise_for_status()

    def check_accessibility(self):
        """Asserts, in both themes, that axe finds no serious violation and that the page does not scroll horizontally."""
        expect(self.page.locator(".loading")).to_have_count(0)
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text())
        for scheme, rules in [("dark", {"runOnly": ["color-contrast"]}), ("light", {})]:
            self.page.emulate_media(color_scheme=scheme)
            options = {"iframes": False, "preload": False, "resultTypes": ["violations"]} | rules
            violations = self.page.evaluate("async (options) => (await axe.run(options)).violations", options)
            serious = [(it["id"], node["html"], node["failureSummary"]) for it in violations if it["impact"] in ("serious", "critical") for node in it["nodes"]]
            assert not serious, json.dumps(serious, indent=1)
        overflowing = "(all) => all.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.className)"
        assert self.page.locator("body, .transcript, .settings, .detail").evaluate_all(overflowing) == []


class Relay:
    """A TCP proxy in front of the server, which a test can disconnect and restore."""

    def __init__(self, url):
        self.target = ("127.0.0.1", httpx.URL(url).port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.is_up = True
        self.sockets = []

    def __enter__(self):
        threading.Thread(target=self.accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.cut()

    def cut(self):
        self.is_up = False
        for connection in self.sockets:
            self.close_socket(connection)

    def restore(self):
        self.is_up = True

    def accept(self):
        with suppress(OSError):
            while True:
                client, upstream = self.listener.accept()[0], socket.create_connection(self.target)
                self.sockets += [client, upstream]
                if not self.is_up:
                    self.close_socket(client)
                for ends in [(client, upstream), (upstream, client)]:
                    threading.Thread(target=self.forward, args=ends, daemon=True).start()

    def forward(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        self.close_socket(sink)

    @staticmethod
    def close_socket(connection):
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
