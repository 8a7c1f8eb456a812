"""A project folder in which a command, a client and a server all find the same configuration and data."""

import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pexpect

import harness

ANTLER = Path(os.environ["ANTLER_BIN"]).resolve()
LONG = {"tokens": 5000, "gap_ms": 20}
GUARDED = "approval: {tools: [bash]}"


def uuid_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, name))


def eventually(probe):
    while not (found := probe()):
        time.sleep(0.02)
    return found


class Folder:
    def __init__(self, path, model_url):
        self.path = path
        self.model_url = model_url
        self.config = path / "config.yaml"
        self.env = harness.INHERITED | {"SCRIPTED_MODEL_URL": f"{model_url}/v1", "TERM": "xterm"}
        if uri := self.server().env.get("DATABASE_URI"):
            self.env["DATABASE_URI"] = uri
        self.configure()

    def configure(self, extra="", memory="enabled: false"):
        self.config.write_text(harness.CONFIG.read_text().replace("memory:\n  enabled: false", f"memory: {{{memory}}}") + extra)

    def write(self, name, content):
        file = self.path / name
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def server(self):
        return harness.antler(self.path, self.model_url, self.config)

    def run(self, *arguments, stdin=b"", program=ANTLER):
        done = subprocess.run([program, *arguments], cwd=self.path, env=self.env, input=stdin, capture_output=True)
        return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())

    def start(self, *arguments, program=ANTLER):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([program, *arguments], cwd=self.path, env=self.env, text=True, **pipes)

    def start_python(self, code):
        return self.start("-u", "-c", code, program=sys.executable)

    def terminal(self, *arguments):
        return pexpect.spawn(str(ANTLER), list(arguments), cwd=self.path, env=self.env, encoding="utf-8", timeout=40, dimensions=(50, 500))
