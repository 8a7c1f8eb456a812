#!/usr/bin/env python3
"""What Antler costs on an agent's real work, each figure as a ratio to a floor measured in the same run.

    ANTLER_BIN=target/release/antler real_work.py

The server has no config.yaml, so memory, summaries and titles are on. Exits 1 if a target is missed.
"""

import base64
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import httpx
from bench import Server

import harness  # isort: skip (`bench` has put it on the path)

WEB_APP = {"stream_mode": ["values", "messages-tuple", "updates", "custom"], "stream_resumable": True, "config": {"recursion_limit": 1000}}


def stream(http: httpx.Client, thread: str, *steps: dict[str, Any], headers: dict[str, str] | None = None, **options: Any) -> httpx.Response:
    body = {"assistant_id": harness.AGENT, "input": harness.say(harness.script(*steps, {"tokens": 100}))} | options
    reply = http.post(f"/threads/{thread}/runs/stream", json=body, headers=headers)
    if b"event: error" in reply.content or b' w99"' not in reply.content:
        raise RuntimeError(f"the turn did not finish: {reply.content[-400:]!r}")
    return reply


def new_thread(http: httpx.Client) -> str:
    return str(http.post("/threads", json={}).json()["thread_id"])


def commands(server: Server, http: httpx.Client) -> tuple[float, float]:
    """Ms of CPU that a confined command adds to a step, over five runs of 40; and that of a bare spawn of bash."""

    def per_step(steps: list[dict[str, Any]]) -> float:
        before = server.cpu_ms()
        for _ in range(5):
            stream(http, new_thread(http), *steps, stream_mode=["messages-tuple"], config=WEB_APP["config"])
        return (server.cpu_ms() - before) / (5 * len(steps))

    shell = per_step([harness.bash(f"echo {n}") for n in range(40)])
    listing = per_step([harness.call("ls", description="look", path=f"/mnt/user-data/workspace/{n}") for n in range(40)])
    before = sum(os.times()[2:4])
    for n in range(400):
        subprocess.run(["bash", "-c", f"echo {n}"], stdout=subprocess.DEVNULL, env=harness.INHERITED, check=True)
    return shell - listing, 1000 * (sum(os.times()[2:4]) - before) / 400


def long_run(_: Server, http: httpx.Client) -> tuple[float, float]:
    """MB that a browser behind a proxy receives for 50 steps with results of 5 KB, and the MB of those results."""
    thread, words = new_thread(http), random.Random(1)
    text = b"\n".join(base64.b64encode(words.randbytes(3750)) for _ in range(50))
    http.post(f"/api/threads/{thread}/uploads", files={"files": ("a.txt", text)}).raise_for_status()
    steps = [harness.call("read_file", path="/mnt/user-data/uploads/a.txt", start_line=n, end_line=n) for n in range(1, 51)]
    reply = stream(http, thread, *steps, headers={"Accept-Encoding": "gzip, zstd", "X-Forwarded-For": "192.0.2.1"}, **WEB_APP)
    return reply.num_bytes_downloaded / 1e6, len(text) / 1e6


# The most that each may be, in times its floor.
TARGETS = {commands: 4, long_run: 2}


def main() -> None:
    short = []
    for scenario, most in TARGETS.items():
        with tempfile.TemporaryDirectory() as home, harness.scripted_model(home, "--no-record") as model:
            port = harness.free_port()
            command = [str(Path(os.environ["ANTLER_BIN"]).resolve()), "serve", "--port", str(port)]
            env = {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_MODEL": "scripted-plain"}
            with harness.Process(command, port, "/ok", home, env) as process, httpx.Client(base_url=process.url, timeout=120) as http:
                figure, floor = scenario(Server(process.url, [process.child.pid]), http)
        print(line := f"{scenario.__name__}: {figure:.2f} against {floor:.2f}, {figure / floor:.1f}x, wanted at most {most}x")
        if figure > most * floor:
            short.append(line)
    if short:
        sys.exit(f"{len(short)} short: " + "; ".join(short))


if __name__ == "__main__":
    main()
