#!/usr/bin/env python3
"""Measure agent servers side by side, on the same work, against the scripted model.

    ANTLER_BIN=target/release/antler bench.py antler hosted langgraph [--only turn,tokens] [--check]

`langgraph` is LangChain's own server (`langgraph dev`, in memory) with the bare agent in
peer/, and `hosted` is Antler serving that same Python agent. `postgres` is Antler on a
private PostgreSQL, whose CPU and memory count too. Each scenario gets a new server.
NAME=URL,PID[+PID] measures a server that is already running, with its own copy of
the scripted model. The model answers at once, so what is left is the
server's own cost. On a small machine this Python client and the model cap the
throughput of a fast server: CPU per turn is then the figure to compare.
"""

import argparse
import asyncio
import contextlib
import json
import os
import random
import resource
import shutil
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import psutil

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "sdk"))
import harness  # noqa: E402
import postgres  # noqa: E402

Figures = dict[str, float]
LIST_FILES = harness.call("ls", description="look", path="/mnt/user-data/workspace")
WEB_MODES = ["values", "messages-tuple"]

# How many times better than `langgraph` each must be, in the same run. LangGraph's library alone costs
# half of what `langgraph` does, so `hosted` cannot be more than twice as good on CPU.
TARGETS: dict[str, Figures] = {
    "antler": {
        "start to ready, ms": 50,
        "memory after one turn, MB": 4,
        "first token, ms": 200,
        "standard turn, ms": 100,
        "turns/s, 32 clients": 25,
        "CPU per turn, ms": 40,
        "CPU per token, us": 120,
        "500 live runs: added memory, MB": 3,
        "search in 5,000 threads, ms": 2.5,
        "CPU per turn at turn 80-100, ms": 50,
        "history of that thread, ms": 20,
    },
    "hosted": {"first token, ms": 15, "standard turn, ms": 10, "CPU per turn, ms": 1.3, "CPU per token, us": 1.6, "CPU per turn at turn 80-100, ms": 1.3},
}
# Absolute limits, for figures whose floor is set by the work: the thread holds about 0.45 MB of text, and the slow
# model needs 10.5 s.
DISK = "disk for that thread, MB"
CEILINGS: dict[str, Figures] = {"antler": {DISK: 2.5, "500 live runs: slowest, s (10.5 is ideal)": 12}, "hosted": {DISK: 4}}


@dataclass
class Server:
    url: str
    pids: list[int]
    data: Path | None = None
    startup_seconds: float | None = None

    def processes(self) -> list[psutil.Process]:
        roots = [psutil.Process(pid) for pid in self.pids]
        return [p for root in roots for p in [root, *root.children(recursive=True)]]

    def cpu_ms(self) -> float:
        return 1000 * sum(sum(p.cpu_times()[:4]) for p in self.processes())

    def memory_mb(self) -> float:
        return sum(p.memory_full_info().pss for p in self.processes()) / 2**20

    def disk_bytes(self) -> int:
        if not self.data:
            return 0
        for log in self.data.rglob("*-wal"):  # The write-ahead log is temporary, so checkpoint it into the database first.
            with contextlib.closing(sqlite3.connect(str(log).removesuffix("-wal"))) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return sum(f.stat().st_size for f in self.data.rglob("*") if f.is_file())


class Client:
    def __init__(self, http: aiohttp.ClientSession, url: str) -> None:
        self.http, self.url = http, url

    async def post(self, path: str, body: dict[str, Any]) -> Any:
        async with self.http.post(self.url + path, json=body) as reply:
            reply.raise_for_status()
            return await reply.json()

    async def thread(self, **metadata: Any) -> str:
        return str((await self.post("/threads", {"metadata": metadata}))["thread_id"])

    async def history(self, thread: str) -> float:
        """Returns the milliseconds to fetch the last ten states. Parsing them is the client's cost, and is not counted."""
        began = time.perf_counter()
        async with self.http.post(f"{self.url}/threads/{thread}/history", json={"limit": 10}, headers={"Accept-Encoding": "identity"}) as reply:
            body = await reply.read()
        took = time.perf_counter() - began
        states = json.loads(body)
        if len(states) != 10 or len(states[0]["values"]["messages"]) != 400:
            raise RuntimeError(f"the history is incomplete: {body[:400]!r}")
        return 1000 * took

    async def turn(self, thread: str, *steps: dict[str, Any], modes: list[str] = WEB_MODES, note: str = "", **options: Any) -> tuple[float, float]:
        """Stream one turn to its end and check its last word. Returns ms to the first message event and to the end."""
        body = {"assistant_id": harness.AGENT, "input": harness.say(harness.script(*steps, note=note)), "stream_mode": modes, **options}
        began, first, seen = time.perf_counter(), 0.0, bytearray()
        async with self.http.post(f"{self.url}/threads/{thread}/runs/stream", json=body) as reply:
            reply.raise_for_status()
            async for data in reply.content.iter_any():
                seen += data
                if not first and b"event: messages" in seen:
                    first = time.perf_counter()
        ended = time.perf_counter()
        if b"event: error" in seen or f' w{steps[-1]["tokens"] - 1}"'.encode() not in seen:
            raise RuntimeError(f"the turn did not finish: {bytes(seen[-400:])!r}")
        return 1000 * (first - began), 1000 * (ended - began)


async def repeat(work: Any, clients: int, seconds: float, max_count: int) -> list[Any]:
    """Run `work` from `clients` loops until the time or the count is used up."""
    results: list[Any] = []
    deadline = time.perf_counter() + seconds

    async def loop() -> None:
        while time.perf_counter() < deadline and len(results) < max_count:
            results.append(await work())

    await asyncio.gather(*(loop() for _ in range(clients)))
    return results


async def tool_turn(client: Client) -> tuple[float, float]:
    """The standard turn: a new thread, one tool call, a 100-word answer."""
    return await client.turn(await client.thread(), LIST_FILES, {"tokens": 100})


async def turn(server: Server, client: Client) -> Figures:
    first, total_ms = zip(*await repeat(lambda: tool_turn(client), 1, 10, 300), strict=True)
    return {"first token, ms": statistics.median(first), "standard turn, ms": statistics.median(total_ms)}


async def load(server: Server, client: Client) -> Figures:
    cpu, began = server.cpu_ms(), time.perf_counter()
    done = await repeat(lambda: tool_turn(client), 32, 10, 20_000)
    return {"turns/s, 32 clients": len(done) / (time.perf_counter() - began), "CPU per turn, ms": (server.cpu_ms() - cpu) / len(done)}


async def tokens(server: Server, client: Client) -> Figures:
    async def long_answer() -> None:
        await client.turn(await client.thread(), {"tokens": 5000}, modes=["messages-tuple"])

    cpu = server.cpu_ms()
    done = await repeat(long_answer, 1, 6, 200)
    return {"CPU per token, us": 1000 * (server.cpu_ms() - cpu) / (5000 * len(done))}


async def long_thread(server: Server, client: Client) -> Figures:
    """Runs 100 turns on one thread, each with about 4 KB of incompressible text."""
    thread, disk, rng = await client.thread(), server.disk_bytes(), random.Random(1)

    async def turns(count: int) -> float:
        cpu = server.cpu_ms()
        for _ in range(count):
            await client.turn(thread, LIST_FILES, {"tokens": 100}, modes=["messages-tuple"], note=rng.randbytes(2000).hex())
        return (server.cpu_ms() - cpu) / count

    await turns(80)
    figures = {"CPU per turn at turn 80-100, ms": await turns(20)}
    figures["history of that thread, ms"] = statistics.median([await client.history(thread) for _ in range(3)])
    return figures | ({DISK: (server.disk_bytes() - disk) / 2**20} if server.data else {})


async def streams(server: Server, client: Client, count: int = int(os.environ.get("STREAMS", 500))) -> Figures:
    """Starts many runs at once. In each, a slow model streams 40 words over about 10 s."""
    threads = [await client.thread() for _ in range(count)]
    before = peak = server.memory_mb()
    runs = asyncio.gather(*(client.turn(t, {"tokens": 40, "gap_ms": 250}, modes=["messages-tuple"]) for t in threads))
    while not runs.done():
        peak = max(peak, server.memory_mb())
        await asyncio.wait([runs], timeout=1)
    slowest = max(total_ms for _, total_ms in runs.result()) / 1000
    return {f"{count} live runs: slowest, s (10.5 is ideal)": slowest, f"{count} live runs: added memory, MB": peak - before}


async def search(server: Server, client: Client) -> Figures:
    teams = iter(range(10**6))
    await repeat(lambda: client.thread(team=f"t{next(teams) % 100}"), 8, 300, 5000)

    async def page() -> float:
        began = time.perf_counter()
        found = await client.post("/threads/search", {"metadata": {"team": "t7"}, "limit": 20})
        assert len(found) == 20
        return 1000 * (time.perf_counter() - began)

    return {"search in 5,000 threads, ms": statistics.median(await repeat(page, 1, 5, 100))}


SCENARIOS = {f.__name__: f for f in (turn, load, tokens, streams, search, long_thread)}


def copy_peer(home: Path) -> None:
    shutil.copytree(HERE / "peer", home, dirs_exist_ok=True, copy_function=shutil.copyfile)
    home.chmod(0o700)


def hosted(home: Path, model_url: str) -> harness.Process:
    copy_peer(home)
    return harness.antler(home, model_url, env={"VIRTUAL_ENV": sys.prefix})


def langgraph_dev(home: Path, model_url: str) -> harness.Process:
    copy_peer(home)
    port = harness.free_port()
    command = [str(Path(sys.executable).with_name("langgraph")), "dev", "--no-browser", "--no-reload", "--allow-blocking"]
    command += ["--port", str(port), "--n-jobs-per-worker", "1000", "--server-log-level", "WARNING"]
    offline = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true", "LANGSMITH_TRACING": "false"}
    return harness.Process(command, port, "/ok", home, offline | {"SCRIPTED_MODEL_URL": f"{model_url}/v1", "LOG_LEVEL": "WARNING"})


@contextlib.contextmanager
def running(target: str, model_url: str) -> Iterator[Server]:
    if "=" in target:
        url, pids = target.split("=", 1)[1].split(",")
        yield Server(url, [int(pid) for pid in pids.split("+")])
        return
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        if target == "postgres":
            with postgres.Server() as database, harness.antler(home, model_url, env={"DATABASE_URI": database.new_database()}) as node:
                yield Server(node.url, [node.child.pid, database.child.pid], None, node.startup_seconds)
            return
        launch = {"antler": harness.antler, "hosted": hosted, "langgraph": langgraph_dev}[target]
        data = None if target == "langgraph" else home / ".deer-flow"
        with launch(home, model_url) as process:
            yield Server(process.url, [process.child.pid], data, process.startup_seconds)


@contextlib.asynccontextmanager
async def connected(server: Server) -> AsyncIterator[Client]:
    pool = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)  # `langgraph dev` closes a connection that has idled for 5 s.
    async with aiohttp.ClientSession(connector=pool, timeout=aiohttp.ClientTimeout(total=600)) as http:
        yield Client(http, server.url)


async def measure(server: Server, scenario: str) -> Figures:
    figures = {"start to ready, ms": 1000 * server.startup_seconds} if server.startup_seconds else {}
    async with connected(server) as client:
        await tool_turn(client)
    figures["memory after one turn, MB"] = server.memory_mb()
    async with connected(server) as client:
        return figures | await SCENARIOS[scenario](server, client)


def print_table(results: dict[str, Figures]) -> None:
    print("| figure | " + " | ".join(results) + " |\n|---|" + "---:|" * len(results))
    for row in dict.fromkeys(key for figures in results.values() for key in figures):
        print(f"| {row} | " + " | ".join(f"{f[row]:,.2f}" if row in f else "-" for f in results.values()) + " |")


def times_better(row: str, antler: Figures, peer: Figures) -> float:
    return antler[row] / peer[row] if row.startswith("turns/s") else peer[row] / max(antler[row], 1e-3)


def missed_targets(name: str, antler: Figures, peer: Figures) -> list[str]:
    targets, ceilings = TARGETS[name], CEILINGS[name]
    short = [f"{name}, {row}: {antler[row]:.1f}, wanted {limit}" for row, limit in ceilings.items() if antler.get(row, 0) > limit]
    for row in (row for row in targets if row in antler):
        ratio = times_better(row, antler, peer)
        print(f"{name}, {row}: {ratio:,.1f}x better, wanted {targets[row]}x")
        if ratio < targets[row]:
            short.append(f"{name}, {row}: {ratio:,.1f}x of {targets[row]}x")
    return short


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="+")
    parser.add_argument("--only", default=",".join(SCENARIOS), help="default: %(default)s")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    parser.add_argument("--check", action="store_true", help="beside langgraph: exit 1 if antler or hosted misses a target")
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    results: dict[str, Figures] = {}
    with tempfile.TemporaryDirectory() as folder, harness.scripted_model(folder, "--no-record") as model:
        for target in args.targets:
            figures = results.setdefault(target.split("=")[0], {})
            for scenario in args.only.split(","):
                print(target, scenario, file=sys.stderr)
                with running(target, model.url) as server:
                    figures |= asyncio.run(measure(server, scenario))
    print_table(results)
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))
    checked = [name for name in TARGETS if args.check and name in results]
    if short := [miss for name in checked for miss in missed_targets(name, results[name], results["langgraph"])]:
        print(f"{len(short)} short: " + "; ".join(short))
        sys.exit(1)


if __name__ == "__main__":
    main()
