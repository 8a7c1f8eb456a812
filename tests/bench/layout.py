"""Prints crates/antler/often-run.ld: the code that a server runs to start, answer turns and show threads.

It watches a release build under callgrind, and covers the functions that ran with as few patterns as it can.
"""

import asyncio
import itertools
import os
import re
import shlex
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from bench import LIST_FILES, Server, connected

import harness  # isort: skip (`bench` has put it on the path)

# How much idle code is worth one pattern fewer.
BYTES_PER_PATTERN = 2000
HASH = re.compile(r"17h[0-9a-f]{16}E.*|\.\d+$")
WORD = re.compile(r"\d*[A-Z]*[a-z_]+|.")
SCRIPT = """\
/* Written by `make layout`. Keeps the code that every server runs in one stretch; seldom-run.ld says why. */
SECTIONS {{
  .text.often : {{
    *(.text.unlikely.* .text.startup*)
{patterns}
  }}
}} INSERT BEFORE .text;"""

Name = tuple[str, ...]


async def use(server: Server) -> None:
    async with connected(server) as client:
        thread = await client.thread(team="a")
        await client.turn(thread, LIST_FILES, {"tokens": 20})
        modes = ["values", "messages-tuple", "updates", "custom"]
        await client.turn(thread, LIST_FILES, {"tokens": 20, "gap_ms": 5}, modes=modes, stream_resumable=True, stream_subgraphs=True)
        await client.post("/threads/search", {"metadata": {"team": "a"}})
        await client.post(f"/threads/{thread}/history", {"limit": 10})


def functions_run(binary: Path) -> set[str]:
    with tempfile.TemporaryDirectory() as folder, harness.scripted_model(folder, "--no-record") as model:
        profile, watched = Path(folder) / "profile", Path(folder) / "watched"
        command = ["valgrind", "--tool=callgrind", "--demangle=no", "--compress-strings=no", f"--callgrind-out-file={profile}", str(binary)]
        watched.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        watched.chmod(0o700)
        os.environ["ANTLER_BIN"] = str(watched)
        with harness.antler(folder, model.url) as process:
            asyncio.run(use(Server(process.url, [process.child.pid])))
        return set(re.findall(r"^fn=([^'\n]+)", profile.read_text(errors="replace"), re.MULTILINE))


def sizes_and_wanted(binary: Path, run: set[str]) -> tuple[Counter[Name], set[Name]]:
    """Names go without their hash, which changes from build to build. Functions that were merged share an address."""
    table = subprocess.run(["nm", "--print-size", "--defined-only", binary], check=True, capture_output=True, text=True).stdout
    functions = re.findall(r"^(\w+) (\w+) [tTW] (\S+)$", table, re.MULTILINE)
    addresses = {address for address, _, symbol in functions if symbol in run}
    sizes: Counter[Name] = Counter()
    wanted = set()
    for address, size, symbol in functions:
        name = tuple(WORD.findall(HASH.sub("17h", symbol)))
        sizes[name] += int(size, 16)
        if address in addresses:
            wanted.add(name)
    return sizes, wanted


def cover(names: list[Name], depth: int, sizes: Counter[Name], wanted: set[Name]) -> tuple[int, list[Name]]:
    """The cheapest prefixes that take in all that are wanted of `names`, which are sorted and alike up to `depth`."""
    if wanted.isdisjoint(names):
        return 0, []
    as_one = BYTES_PER_PATTERN + sum(sizes[name] for name in names if name not in wanted), [names[0][:depth]]
    if len(names) == 1 or (len(names[0]) == depth and names[0] in wanted):
        return as_one
    parts = [cover(list(alike), depth + 1, sizes, wanted) for _, alike in itertools.groupby(names, lambda name: name[depth : depth + 1])]
    apart = sum(cost for cost, _ in parts), [prefix for _, prefixes in parts for prefix in prefixes]
    return min(as_one, apart, key=lambda choice: choice[0])


def main() -> None:
    binary = Path(os.environ["ANTLER_BIN"]).resolve()
    sizes, wanted = sizes_and_wanted(binary, functions_run(binary))
    _, prefixes = cover(sorted(sizes), 0, sizes, wanted)
    print(SCRIPT.format(patterns="\n".join(f"    *(.text.{''.join(prefix)}*)" for prefix in prefixes)))


if __name__ == "__main__":
    main()
