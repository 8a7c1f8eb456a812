"""Starting servers and scripting the model: what every test and the benchmark share."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import httpx

import postgres
from ports import free_port as free_port

Json = dict[str, Any]
Env = dict[str, str]

HERE = Path(__file__).resolve().parent
CONFIG = HERE / "config.yaml"
AGENT = "lead_agent"
# A server gets only these from the caller, so that no test can reach a real provider or database by accident.
INHERITED = {name: os.environ[name] for name in ("PATH", "HOME", "LANG", "TMPDIR", "RUST_LOG", "RUST_BACKTRACE") if name in os.environ}


class Process:
    """A child process that serves HTTP on loopback; `start` returns once it answers."""

    def __init__(self, command: Sequence[str | Path], port: int, ready_path: str, cwd: str | Path, env: Env | None = None) -> None:
        self.command, self.cwd, self.env = command, Path(cwd), INHERITED | (env or {})
        self.url, self.ready_path = f"http://127.0.0.1:{port}", ready_path
        self.log = self.cwd / f"{port}.log"

    def start(self, timeout: float = 45) -> Self:
        with self.log.open("ab") as log, httpx.Client() as http:
            began = time.perf_counter()
            self.child = subprocess.Popen(self.command, cwd=self.cwd, env=self.env, stdout=log, stderr=log, start_new_session=True)
            try:
                while not self.answers(http):
                    if self.child.poll() is not None or time.perf_counter() - began > timeout:
                        raise RuntimeError(f"{self.command[0]} did not start:\n{self.log.read_text()[-2000:]}")
                    time.sleep(0.005)
            except BaseException:
                self.stop(signal.SIGKILL)
                raise
            self.startup_seconds = time.perf_counter() - began
        return self

    def answers(self, http: httpx.Client) -> bool:
        try:
            return http.get(self.url + self.ready_path).is_success
        except httpx.TransportError:
            return False

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self.child.poll() is None:
            os.killpg(self.child.pid, how)
        try:
            self.child.wait(30)
        except subprocess.TimeoutExpired:
            self.stop(signal.SIGKILL)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()


def scripted_model(cwd: str | Path, *flags: str) -> Process:
    port = free_port()
    return Process([sys.executable, HERE / "scripted_model.py", "--port", str(port), *flags], port, "/requests", cwd)


def antler(home: str | Path, model_url: str, config: Path = CONFIG, env: Env | None = None) -> Process:
    """The server under test ($ANTLER_BIN), with its data in `home`. If $ANTLER_POSTGRES names a server, each home has a database there."""
    port = free_port()
    settings = {"DEER_FLOW_CONFIG_PATH": str(config), "DEER_FLOW_HOME": str(Path(home) / ".deer-flow"), "SCRIPTED_MODEL_URL": f"{model_url}/v1"}
    settings["DEER_FLOW_PROJECT_ROOT"] = str(home)
    if (server_uri := os.environ.get("ANTLER_POSTGRES")) and "DATABASE_URI" not in (env or {}):
        settings["DATABASE_URI"] = postgres.database(server_uri, uuid.uuid5(uuid.NAMESPACE_URL, str(home)).hex)
    command = [str(Path(os.environ["ANTLER_BIN"]).resolve()), "serve", "--port", str(port)]
    return Process(command, port, "/ok", home, settings | (env or {}))


def migrate(server: Process, uri: str) -> "subprocess.CompletedProcess[str]":
    """Runs `antler migrate` where `server` runs."""
    return subprocess.run([server.command[0], "migrate", "--to", uri], cwd=server.cwd, env=server.env, capture_output=True, text=True)


def script(*steps: Json, note: str = "") -> str:
    """The text of a user message that makes the model play `steps`; unique, so its requests can be found."""
    return f"{note} turn-{uuid.uuid4().hex} @script {json.dumps(steps)}".strip()


def say(text: str) -> Json:
    """A run's input: one user message."""
    return {"messages": [{"role": "user", "content": text}]}


def call(name: str, **args: object) -> Json:
    """A step in which the model calls one tool."""
    return {"tool_calls": [{"name": name, "args": args}]}


def bash(command: str) -> Json:
    return call("bash", description="test", command=command)


class ModelLog:
    """What the scripted model was asked."""

    def __init__(self, url: str) -> None:
        self.url = url

    def entries(self, text: str) -> list[Json]:
        """Every request that holds the `turn-...` mark of `text`, oldest first."""
        mark = next(word for word in text.split() if word.startswith("turn-"))
        return list(httpx.get(f"{self.url}/requests", params={"contains": mark}).json())

    def agent_requests(self, text: str) -> list[Json]:
        """The bodies of those that offer tools, which leaves out title, summary and memory calls."""
        return [entry["body"] for entry in self.entries(text) if entry["body"].get("tools")]
