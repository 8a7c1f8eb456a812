"""Scenarios that measure Antler alone, each on a new server. `langgraph dev` cannot run them, or would take hours."""

import argparse
import asyncio
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from bench import LIST_FILES, Client, Figures, Server, connected, print_table, repeat, streams, tool_turn

import harness  # isort: skip (`bench` has put it on the path)

MB = 1_000_000
WEB_APP_MODES = ["values", "messages-tuple", "updates", "custom", "events"]


@dataclass
class Target:
    process: harness.Process
    client: Client

    @property
    def server(self) -> Server:
        return Server(self.process.url, [self.process.child.pid])

    async def time_and_cpu(self, name: str, work: Callable[[], Awaitable[tuple[float, float]]]) -> Figures:
        cpu = self.server.cpu_ms()
        done = await repeat(work, 1, 10, 500)
        return {f"{name}, ms": statistics.median(total_ms for _, total_ms in done), f"{name}: CPU, ms": (self.server.cpu_ms() - cpu) / len(done)}

    async def create_long_thread(self, turns: int) -> str:
        """Creates a thread with `turns` turns, each with about 4 KB of incompressible text."""
        thread, rng = await self.client.thread(), random.Random(1)
        for _ in range(turns):
            await self.client.turn(thread, LIST_FILES, {"tokens": 100}, modes=["messages-tuple"], note=rng.randbytes(2000).hex())
        return thread


async def timed(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return 1000 * (time.perf_counter() - began)


async def live_runs(target: Target, count: int) -> Figures:
    figures = await streams(target.server, target.client, count)
    return figures | {f"{count} live runs: memory per run, KB": 1024 * figures[f"{count} live runs: added memory, MB"] / count}


async def few_streams(target: Target) -> Figures:
    """The baseline for `many_streams`. bench.py's figure is not, since there the runs reuse memory that earlier
    scenarios freed.
    """
    return await live_runs(target, 500)


async def many_streams(target: Target) -> Figures:
    return await live_runs(target, int(os.environ.get("STREAMS", 5000)))


async def web_app(target: Target) -> Figures:
    async def turn() -> tuple[float, float]:
        return await target.client.turn(await target.client.thread(), LIST_FILES, {"tokens": 100}, modes=WEB_APP_MODES, stream_resumable=True, stream_subgraphs=True)

    return await target.time_and_cpu("standard turn with the web app's options", turn)


async def shell(target: Target) -> Figures:
    async def turn() -> tuple[float, float]:
        return await target.client.turn(await target.client.thread(), harness.bash("true"), {"tokens": 100})

    def spawn() -> float:
        began = time.perf_counter()
        subprocess.run(["bash", "-c", "true"], check=True, env=harness.INHERITED)
        return 1000 * (time.perf_counter() - began)

    return await target.time_and_cpu("turn with a confined bash call", turn) | {"bare spawn of bash, ms": statistics.median(spawn() for _ in range(200))}


async def restart(target: Target) -> Figures:
    thread = await target.create_long_thread(1000)
    await asyncio.to_thread(target.process.stop)
    await asyncio.to_thread(target.process.start)
    figures: Figures = {}
    for which in ("first", "second"):
        cpu = target.server.cpu_ms()
        _, total_ms = await target.client.turn(thread, LIST_FILES, {"tokens": 100}, modes=["messages-tuple"])
        name = f"1,000-turn thread: {which} turn after a restart"
        figures |= {f"{name}, ms": total_ms, f"{name}: CPU, ms": target.server.cpu_ms() - cpu}
    return figures


async def wide_search(target: Target) -> Figures:
    numbers = iter(range(10**6))

    async def create() -> str:
        number = next(numbers)
        return await target.client.thread(team=f"t{number % 100}", number=number)

    async def search(matches: int, **metadata: object) -> None:
        assert len(await target.client.post("/threads/search", {"metadata": metadata, "limit": 20})) == matches

    await repeat(create, 8, 600, 100_000)
    common = await repeat(lambda: timed(search(20, team="t7")), 1, 5, 100)
    rare = await repeat(lambda: timed(search(1, number=0)), 1, 5, 100)
    return {"search in 100,000 threads: 1 in 100 matches, ms": statistics.median(common), "search in 100,000 threads: only the oldest matches, ms": statistics.median(rare)}


async def neighbours(target: Target) -> Figures:
    """Times a small request during large ones. curl makes the large requests, so that they do not delay this client."""
    thread, url, large = await target.create_long_thread(500), target.process.url, target.process.cwd / "large.bin"
    large.write_bytes(os.urandom(100 * MB))

    async def small() -> float:
        await asyncio.sleep(0.002)
        return await timed(target.client.post("/threads/search", {"limit": 1, "select": ["thread_id"]}))

    async def keep_calling(*arguments: str) -> None:
        while True:
            curl = await asyncio.create_subprocess_exec("curl", "--fail", "--silent", "--show-error", "--output", os.devnull, *arguments, env=harness.INHERITED)
            try:
                if await curl.wait():
                    raise RuntimeError(f"curl {' '.join(arguments)} failed")
            except asyncio.CancelledError:
                await curl.wait()  # Otherwise the server would stop in the middle of curl's request.
                raise

    idle = await repeat(small, 1, 5, 10**6)
    async with asyncio.TaskGroup() as tasks:
        upload = tasks.create_task(keep_calling("--form", f"files=@{large};filename=large.bin", f"{url}/api/threads/{thread}/uploads"))
        history = tasks.create_task(keep_calling("--json", '{"limit": 50}', f"{url}/threads/{thread}/history"))
        under_load = await repeat(small, 1, 10, 10**6)
        upload.cancel()
        history.cancel()
    return {
        "small request: p99 at rest, ms": statistics.quantiles(idle, n=100)[-1],
        "small request: p99 beside 100 MB uploads and 120 MB histories, ms": statistics.quantiles(under_load, n=100)[-1],
    }


async def endurance(target: Target) -> Figures:
    turns, memory = 0, []
    for _ in range(10):
        turns += len(await repeat(lambda: tool_turn(target.client), 32, 60, 10**9))
        memory.append(target.server.memory_mb())
    return {"ten minutes of load: turns": turns, "memory after minute 1, MB": memory[0], "memory after minute 5, MB": memory[4], "memory after minute 10, MB": memory[9]}


SCENARIOS = {f.__name__: f for f in (few_streams, many_streams, web_app, shell, restart, wide_search, neighbours, endurance)}


async def measure(name: str, process: harness.Process) -> Figures:
    async with connected(Server(process.url, [process.child.pid])) as client:
        await tool_turn(client)
        return await SCENARIOS[name](Target(process, client))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(SCENARIOS), help="default: %(default)s")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    figures: Figures = {}
    for name in parser.parse_args().only.split(","):
        print(name, file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder, harness.scripted_model(folder, "--no-record") as model:
            config = Path(folder) / "config.yaml"
            config.write_text(f"{harness.CONFIG.read_text()}\nuploads: {{max_file_size: {100 * MB}}}\n")
            with harness.antler(folder, model.url, config) as process:
                figures |= asyncio.run(measure(name, process))
    print_table({"antler": figures})


if __name__ == "__main__":
    main()
