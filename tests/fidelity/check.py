"""Lists the words and numbers that Antler's Markdown copies of the documents in a folder lack.

Usage: ANTLER_BIN=target/debug/antler python tests/fidelity/check.py FOLDER
"""

import os
import subprocess
import sys
import warnings
from collections import defaultdict
from pathlib import Path

from compare import Comparison, compare
from readers import READERS

MIN_SHARE_OF_WORDS = 0.99
MAX_EXAMPLES = 12


def convert(path: Path) -> str:
    """Runs the child process that the server runs. An empty first line tells it that a document follows."""
    child = subprocess.run([os.environ["ANTLER_BIN"], "convert"], input=b"\n" + path.read_bytes(), env={}, capture_output=True, timeout=300)
    if child.returncode != 0:
        print(f"{path}: no copy: {child.stderr.decode().strip()}")
    return child.stdout.decode()


def share_of_words(results: list[Comparison]) -> float:
    return 1 - sum(len(result.lost_words) for result in results) / max(1, sum(result.words for result in results))


def summary(name: str, results: list[Comparison]) -> str:
    words = sum(result.words for result in results)
    numbers = sum(result.numbers for result in results)
    lost = sum(len(result.lost_numbers) for result in results)
    affected = sum(bool(result.lost_numbers) for result in results)
    return f"{name:5} {len(results):5} documents: {share_of_words(results):7.2%} of {words} words kept; {lost} of {numbers} numbers differ, in {affected} documents"


def main(folder: Path) -> int:
    warnings.simplefilter("ignore")
    by_format: dict[str, list[Comparison]] = defaultdict(list)
    for path in sorted(path for path in folder.rglob("*") if path.suffix.lower() in READERS):
        try:
            pieces = list(READERS[path.suffix.lower()](path))
        except Exception as error:
            print(f"{path}: skipped, because the independent reader failed: {error!r}")
            continue
        result = compare(pieces, convert(path))
        by_format[path.suffix.lower()].append(result)
        for kind, lost, total in [("words", result.lost_words, result.words), ("numbers", result.lost_numbers, result.numbers)]:
            if lost:
                print(f"{path}: lacks {len(lost)} of {total} {kind}: {' '.join(list(dict.fromkeys(lost))[:MAX_EXAMPLES])}", flush=True)

    everything = [result for results in by_format.values() for result in results]
    if not everything:
        sys.exit(f"{folder} holds no document that can be compared")
    for name, results in [*sorted(by_format.items()), ("all", everything)]:
        print(summary(name, results))
    return int(share_of_words(everything) < MIN_SHARE_OF_WORDS or any(result.lost_numbers for result in everything))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
