"""Measures a server at a typical size and at ten times that size. It reports the server's CPU time, so other load on
the machine matters little.
"""

import argparse
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx

import harness
from harness import AGENT, Json, say

MB = 1_000_000


class Target:
    def __init__(self, server: harness.Process, http: httpx.Client) -> None:
        self.server, self.http = server, http

    def post(self, path: str, body: Json) -> httpx.Response:
        return self.http.post(path, json=body).raise_for_status()

    def cpu_seconds(self) -> float:
        # The id of a process's CPU clock, as clock_getcpuclockid(3) makes it on Linux.
        return time.clock_gettime(~self.server.child.pid << 3 | 2)

    def measure(self, what: str, action: Callable[[], object], times: int = 1) -> None:
        before = self.cpu_seconds()
        for _ in range(times):
            action()
        cpu = (self.cpu_seconds() - before) / times
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.server.child.pid}/status").read_text())[0]
        disk = os.path.getsize(self.server.cwd / ".deer-flow/antler.db")
        print(f"{what:50} {cpu * 1000:9.1f} ms CPU {int(peak) / 1000:7.0f} MB peak memory {disk / MB:7.1f} MB database", flush=True)


@contextmanager
def start_target() -> Iterator[Target]:
    with tempfile.TemporaryDirectory() as folder, harness.scripted_model(folder, "--no-record") as model:
        config = Path(folder) / "config.yaml"
        config.write_text(f"{harness.CONFIG.read_text()}\nuploads: {{max_file_size: {100 * MB}}}\n")
        with harness.antler(folder, model.url, config) as server, httpx.Client(base_url=server.url, timeout=300, trust_env=False) as http:
            yield Target(server, http)


def long_thread(target: Target) -> None:
    thread = f"/threads/{target.post('/threads', {}).json()['thread_id']}"

    def turn() -> None:
        target.post(f"{thread}/runs/stream", {"assistant_id": AGENT, "input": say("word " * 40), "stream_mode": "messages-tuple"})

    for done, size in ((0, 200), (200, 2000)):
        for _ in range(size - done - 20):
            turn()
        target.measure(f"{size} turns: one more", turn, 20)
        target.measure(f"{size} turns: the last 10 checkpoints", lambda: target.post(f"{thread}/history", {}), 3)
        target.server.stop()
        target.server.start()
        target.measure(f"{size} turns: the state, after a restart", lambda: target.http.get(f"{thread}/state").raise_for_status())


def many_threads(target: Target) -> None:
    for done, size in ((0, 10_000), (10_000, 100_000)):
        with ThreadPoolExecutor(8) as pool:
            for _ in pool.map(lambda number: target.post("/threads", {"metadata": {"owner": f"user {number}"}}).status_code, range(done, size)):
                pass
        target.measure(f"{size} threads: one more", lambda: target.post("/threads", {}), 100)
        target.measure(f"{size} threads: the newest 10", lambda: target.post("/threads/search", {}), 20)
        target.measure(f"{size} threads: the oldest, by its metadata", lambda: target.post("/threads/search", {"metadata": {"owner": "user 0"}}), 5)
        target.measure(f"{size} threads: the busy ones", lambda: target.post("/threads/search", {"status": "busy"}), 5)
        target.measure(f"{size} threads: 3 s at rest", lambda: time.sleep(3))


def large_upload(target: Target) -> None:
    def upload(size: int) -> Callable[[], object]:
        return lambda: target.http.post("/api/threads/large/uploads", files={"files": ("large.bin", bytes(size * MB))}).raise_for_status()

    for size in (10, 100):
        target.measure(f"an upload of {size} MB", upload(size), 3)


def main() -> None:
    scenarios = {scenario.__name__: scenario for scenario in (long_thread, many_threads, large_upload)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=scenarios)
    only = parser.parse_args().only
    for name in [only] if only else scenarios:
        with start_target() as target:
            scenarios[name](target)


if __name__ == "__main__":
    main()
