"""Kills a loaded server again and again, then checks that nothing acknowledged was lost and no command ran twice."""

import argparse
import random
import sqlite3
import sys
import tempfile
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

import harness
from harness import AGENT, Json, bash, say, script

CLIENTS = 6
MAX_UPTIME = 1.5  # seconds from a start to its kill
RUN_TIMEOUT = 120  # seconds for a run to end, across any number of kills
COMMANDS = ("first", "second")
ANSWER = "all done now"


@dataclass
class Job:
    """One client's work on one thread, and which of its writes the server acknowledged."""

    thread: str = field(default_factory=lambda: str(uuid.uuid4()))
    acknowledged: set[str] = field(default_factory=set)
    run: str = ""


def turn() -> str:
    """Each command appends its name to a file when it starts. The pauses let kills hit both model replies and commands."""
    steps = [bash(f"echo {name} >> /mnt/user-data/workspace/ran; sleep 0.1; echo {name} done") | {"wait_ms": 30} for name in COMMANDS]
    return script(*steps, {"text": ANSWER, "gap_ms": 30})


def work(http: httpx.Client, job: Job, cancels: bool) -> None:
    """Performs a job's writes, and stops at the first one that a kill interrupts."""

    def write(what: str, method: str, path: str, **request: Any) -> httpx.Response:
        response = http.request(method, path, **request).raise_for_status()
        job.acknowledged.add(what)
        return response

    thread = f"/threads/{job.thread}"
    write("thread", "POST", "/threads", json={"thread_id": job.thread})
    write("state", "POST", f"{thread}/state", json={"values": {"title": job.thread}})
    write("item", "PUT", "/store/items", json={"namespace": ["soak"], "key": job.thread, "value": {"of": job.thread}})
    write("upload", "POST", f"/api{thread}/uploads", files={"files": ("note.txt", job.thread.encode())})
    text = script({"text": ANSWER, "wait_ms": 1000 * RUN_TIMEOUT}) if cancels else turn()
    job.run = write("run", "POST", f"{thread}/runs", json={"assistant_id": AGENT, "input": say(text), "stream_resumable": True}).json()["run_id"]
    while cancels and "cancel" not in job.acknowledged:
        with suppress(httpx.TransportError):
            write("cancel", "POST", f"{thread}/runs/{job.run}/cancel")


def wait_until_free(http: httpx.Client, job: Job) -> None:
    end = time.monotonic() + RUN_TIMEOUT
    while time.monotonic() < end:
        with suppress(httpx.TransportError):
            if http.get(f"/threads/{job.thread}").json().get("status") != "busy":
                return
        time.sleep(0.1)
    raise TimeoutError(f"thread {job.thread} stayed busy")


def load(http: httpx.Client, stop: threading.Event) -> list[Job]:
    jobs: list[Job] = []
    while not stop.is_set():
        jobs.append(Job())
        with suppress(httpx.TransportError):
            work(http, jobs[-1], cancels=len(jobs) % 5 == 0)
        wait_until_free(http, jobs[-1])
    return jobs


def audit(http: httpx.Client, job: Job, counts: Counter[str]) -> list[str]:
    """Checks a job's thread, and returns the faults that it finds."""

    def file(path: str) -> str:
        response = http.get(f"/api/threads/{job.thread}/artifacts/mnt/user-data/{path}")
        return response.text if response.is_success else ""

    thread: Json = http.get(f"/threads/{job.thread}").json()
    values: Json = thread.get("values") or {}
    run: Json = http.get(f"/threads/{job.thread}/runs/{job.run}").json() if job.run else {}
    item: Json = http.get("/store/items", params={"namespace": "soak", "key": job.thread}).json() or {}
    messages: list[Json] = values.get("messages", [])
    is_complete = [message["type"] for message in messages] == ["human", *["ai", "tool"] * len(COMMANDS), "ai"] and messages[-1]["content"] == ANSWER
    gave_up = "CrashLoopError" in str(thread.get("error"))
    counts["runs given up after five kills in one step"] += gave_up
    kept = {
        "thread": "thread_id" in thread,
        "state": values.get("title") == job.thread,
        "item": item.get("value") == {"of": job.thread},
        "upload": file("uploads/note.txt") == job.thread,
        "run": "run_id" in run and (gave_up or "cancel" in job.acknowledged or (run["status"] == "success" and is_complete)),
        "cancel": run.get("status") == "interrupted",
    }
    counts["acknowledged writes"] += len(job.acknowledged)
    counts["acknowledged runs"] += bool(job.run)
    faults = [f"its {what} was lost" for what in job.acknowledged if not kept[what]]

    starts = Counter(file("workspace/ran").split())
    counts["commands started"] += starts.total()
    faults += [f"the {name} command ran {count} times" for name, count in starts.items() if count > 1]
    for name, result in zip(COMMANDS, (message["content"] for message in messages if message["type"] == "tool"), strict=False):
        if "unknown" in result.lower():
            counts["commands cut off and reported as unknown"] += 1
        elif result.strip() != f"{name} done" or not starts[name]:
            faults.append(f"the {name} command started {starts[name]} times, and its result is {result!r}")
    return [f"thread {job.thread}: {fault}" for fault in faults]


def soak(folder: Path, kills: int, rng: random.Random) -> list[str]:
    stop = threading.Event()
    counts = Counter(kills=kills)
    with harness.scripted_model(folder, "--no-record") as model, harness.antler(folder, model.url) as server:
        with httpx.Client(base_url=server.url, timeout=RUN_TIMEOUT, trust_env=False) as http, ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(load, http, stop) for _ in range(CLIENTS)]
            try:
                for _ in range(kills):
                    time.sleep(rng.uniform(0, MAX_UPTIME))
                    server.child.kill()
                    server.child.wait()
                    server.start()
            finally:
                stop.set()
            jobs = [job for client in clients for job in client.result()]
            faults = [fault for job in jobs for fault in audit(http, job, counts)]
    with closing(sqlite3.connect(folder / ".deer-flow/antler.db")) as database:
        faults += [f"database: {line}" for (line,) in database.execute("PRAGMA integrity_check") if line != "ok"]
    for what, count in counts.items():
        print(f"{count:7} {what}")
    return faults if counts["commands started"] else [*faults, "no command ran at all"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="the random seed for the timing of the kills")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="antler-soak-"))
    print(f"The server's data and log are in {folder}", flush=True)
    faults = soak(folder, options.kills, random.Random(options.seed))
    print(f"{len(faults):7} faults", *faults, sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
