"""Stops a loaded server again and again, then checks that nothing acknowledged was lost and no command ran twice."""

import argparse
import random
import signal
import sqlite3
import sys
import tempfile
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from enum import Enum
from itertools import cycle
from pathlib import Path
from typing import Any

import httpx

import harness
from harness import AGENT, Json, bash, call, say, script

CLIENTS = 6
MAX_UPTIME = 1.5  # seconds from a start to its kill
RUN_TIMEOUT = 120  # seconds for a run to end, across any number of kills
COMMANDS = ("first", "second")
ANSWER = "all done now"
SIGTERM_SHARE = 0.2  # of the stops; the others are SIGKILL
RUN_OPTIONS: Json = {"assistant_id": AGENT, "stream_resumable": True, "context": {"subagent_enabled": True}}


class Kind(Enum):
    PLAIN = "runs the commands"
    SUBAGENT = "has a subagent run the commands"
    CANCELLED = "is cancelled while it waits for the model"
    CONTINUED = "is cancelled once its first command has started, and continued without input"
    CONTINUED_SUBAGENT = "is the same, with a subagent"

    @property
    def delegates(self) -> bool:
        return self in (Kind.SUBAGENT, Kind.CONTINUED_SUBAGENT)

    @property
    def continues(self) -> bool:
        return self in (Kind.CONTINUED, Kind.CONTINUED_SUBAGENT)


@dataclass
class Job:
    """One client's work on one thread, and which of its writes the server acknowledged."""

    kind: Kind
    thread: str = field(default_factory=lambda: str(uuid.uuid4()))
    acknowledged: set[str] = field(default_factory=set)
    run: str = ""


def turn(kind: Kind) -> str:
    """Each command appends its name to a file when it starts. The pauses let kills hit both model replies and commands."""
    steps = [bash(f"echo {name} >> /mnt/user-data/workspace/ran; sleep 0.1; echo {name} done") | {"wait_ms": 30} for name in COMMANDS]
    if kind is Kind.CANCELLED:
        return script({"text": ANSWER, "wait_ms": 1000 * RUN_TIMEOUT})
    if kind.delegates:
        steps = [call("task", description="soak", prompt=script(*steps), subagent_type="bash")]
    return script(*steps, {"text": ANSWER, "gap_ms": 30})


def read_file(http: httpx.Client, job: Job, path: str) -> str:
    response = http.get(f"/api/threads/{job.thread}/artifacts/mnt/user-data/{path}")
    return response.text if response.is_success else ""


def is_busy(http: httpx.Client, job: Job) -> bool:
    return bool(http.get(f"/threads/{job.thread}").json().get("status") == "busy")


def retry_until(condition: Callable[[], object], what: str) -> None:
    """Polls `condition` across restarts of the server."""
    end = time.monotonic() + RUN_TIMEOUT
    while time.monotonic() < end:
        with suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.03)
    raise TimeoutError(what)


def work(http: httpx.Client, job: Job) -> None:
    """Performs a job's writes, and stops at the first one that a kill interrupts."""

    def write(what: str, method: str, path: str, **request: Any) -> httpx.Response:
        response = http.request(method, path, **request)
        if response.status_code == 503:
            raise httpx.TransportError("the server is shutting down, and has not acknowledged this write")
        response.raise_for_status()
        job.acknowledged.add(what)
        return response

    thread = f"/threads/{job.thread}"
    write("thread", "POST", "/threads", json={"thread_id": job.thread})
    write("state", "POST", f"{thread}/state", json={"values": {"title": job.thread}})
    write("item", "PUT", "/store/items", json={"namespace": ["soak"], "key": job.thread, "value": {"of": job.thread}})
    write("upload", "POST", f"/api{thread}/uploads", files={"files": ("note.txt", job.thread.encode())})
    job.run = write("run", "POST", f"{thread}/runs", json=RUN_OPTIONS | {"input": say(turn(job.kind))}).json()["run_id"]
    cancel = f"{thread}/runs/{job.run}/cancel"
    if job.kind is Kind.CANCELLED:
        # If a kill swallowed the answer to an earlier try, the run may have ended, and the cancel gets 404.
        retry_until(lambda: http.post(cancel).status_code in (200, 202, 204, 404), f"{thread} was not cancelled")
        job.acknowledged.add("cancel")
    elif job.kind.continues:
        retry_until(lambda: read_file(http, job, "workspace/ran") or not is_busy(http, job), f"{thread} ran no command")
        retry_until(lambda: http.post(cancel).status_code < 500, f"{thread} was not cancelled")
        retry_until(lambda: not is_busy(http, job), f"{thread} stayed busy")

        def go_on() -> bool:
            response = http.post(f"{thread}/runs", json=RUN_OPTIONS, headers={"Idempotency-Key": "continue"})
            if response.is_success:
                job.run = response.json()["run_id"]
            return response.is_success

        retry_until(go_on, f"{thread} was not continued")


def cancel_unacknowledged_run(http: httpx.Client, job: Job) -> bool:
    """A kill can come between a run's commit and its answer. This kind of run would then wait for the model for ever."""
    listed = http.get(f"/threads/{job.thread}/runs")
    runs: list[Json] = listed.json() if listed.is_success else []
    cancels = [http.post(f"/threads/{job.thread}/runs/{run['run_id']}/cancel") for run in runs]
    return all(response.status_code < 500 for response in [listed, *cancels])


def load(http: httpx.Client, stop: threading.Event) -> list[Job]:
    jobs: list[Job] = []
    for kind in cycle(Kind):
        if stop.is_set():
            break
        jobs.append(Job(kind))
        with suppress(httpx.TransportError):
            work(http, jobs[-1])
        if kind is Kind.CANCELLED and not jobs[-1].run:
            retry_until(lambda: cancel_unacknowledged_run(http, jobs[-1]), f"thread {jobs[-1].thread} was not cancelled")
        retry_until(lambda: not is_busy(http, jobs[-1]), f"thread {jobs[-1].thread} stayed busy")
    return jobs


def audit(http: httpx.Client, job: Job, counts: Counter[str]) -> list[str]:
    """Checks a job's thread, and returns the faults that it finds."""
    thread: Json = http.get(f"/threads/{job.thread}").json()
    values: Json = thread.get("values") or {}
    run: Json = http.get(f"/threads/{job.thread}/runs/{job.run}").json() if job.run else {}
    item: Json = http.get("/store/items", params={"namespace": "soak", "key": job.thread}).json() or {}
    messages: list[Json] = values.get("messages", [])
    calls = 1 if job.kind.delegates else len(COMMANDS)
    # A cancel during the answer keeps what had been streamed of it. The run that continues may add a reply to that.
    answer, *later = messages[1 + 2 * calls :] or [{}]
    was_cancelled = job.kind.continues and answer.get("response_metadata", {}).get("finish_reason") == "cancelled"
    types = ["human", *["ai", "tool"] * calls, "ai", *(["ai"] if was_cancelled and later else [])]
    is_complete = [message["type"] for message in messages] == types and (was_cancelled or answer["content"] == ANSWER)
    gave_up = "CrashLoopError" in str(thread.get("error"))
    counts["runs given up after five kills in one step"] += gave_up
    kept = {
        "thread": "thread_id" in thread,
        "state": values.get("title") == job.thread,
        "item": item.get("value") == {"of": job.thread},
        "upload": read_file(http, job, "uploads/note.txt") == job.thread,
        "run": "run_id" in run and (gave_up or "cancel" in job.acknowledged or (run["status"] == "success" and is_complete)),
        "cancel": run.get("status") == "interrupted",
    }
    counts["acknowledged writes"] += len(job.acknowledged)
    counts["acknowledged runs"] += bool(job.run)
    counts["runs cancelled and continued"] += bool(job.run) and job.kind.continues
    counts["runs with a subagent"] += bool(job.run) and job.kind.delegates
    faults = [f"its {what} was lost" for what in job.acknowledged if not kept[what]]

    starts = Counter(read_file(http, job, "workspace/ran").split())
    counts["commands started"] += starts.total()
    faults += [f"the {name} command ran {count} times" for name, count in starts.items() if count > 1]
    # A subagent's results are not in the thread, so only its commands' starts are checked.
    results = [] if job.kind.delegates else [message["content"] for message in messages if message["type"] == "tool"]
    for name, result in zip(COMMANDS, results, strict=False):
        if "unknown" in result.lower():
            counts["commands cut off and reported as unknown"] += 1
        elif result.strip() != f"{name} done" or not starts[name]:
            faults.append(f"the {name} command started {starts[name]} times, and its result is {result!r}")
    return [f"thread {job.thread}: {fault}" for fault in faults]


def soak(folder: Path, kills: int, rng: random.Random) -> list[str]:
    stop = threading.Event()
    counts: Counter[str] = Counter()
    with harness.scripted_model(folder, "--no-record") as model, harness.antler(folder, model.url) as server:
        with httpx.Client(base_url=server.url, timeout=RUN_TIMEOUT, trust_env=False) as http, ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(load, http, stop) for _ in range(CLIENTS)]
            try:
                while counts["SIGKILL"] < kills:
                    time.sleep(rng.uniform(0, MAX_UPTIME))
                    how = signal.SIGTERM if rng.random() < SIGTERM_SHARE else signal.SIGKILL
                    counts[how.name] += 1
                    server.child.send_signal(how)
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
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0, help="the random seed for the timing of the kills")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="antler-soak-"))
    print(f"The server's data and log are in {folder}", flush=True)
    faults = soak(folder, options.kills, random.Random(options.seed))
    print(f"{len(faults):7} faults", *faults, sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
