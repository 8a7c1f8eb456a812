"""Draws the figures of `bench.py antler langgraph --json FILE` as an SVG chart of how many times better Antler is."""

import json
import math
import sys
from html import escape
from pathlib import Path

from bench import TARGETS, times_better

# The layout, in pixels.
LABEL_WIDTH = 250
DECADE_WIDTH = 130
ROW_HEIGHT = 28
TOP_MARGIN = 44
DECADES = 3


def x_of(ratio: float) -> float:
    return round(LABEL_WIDTH + DECADE_WIDTH * math.log10(max(ratio, 1)), 1)


def main() -> None:
    results = json.loads(Path(sys.argv[1]).read_text())
    width, bottom = x_of(10**DECADES) + 100, TOP_MARGIN + ROW_HEIGHT * len(TARGETS["antler"])
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 28}" width="{width}" font-family="sans-serif" font-size="13" fill="#24292f">')
    print('<rect width="100%" height="100%" rx="6" fill="#fff"/>')
    print('<text x="16" y="26" font-weight="bold">Times better than langgraph dev (log scale; the tick is the target)</text>')
    for ratio in (10**power for power in range(DECADES + 1)):
        print(f'<path d="M{x_of(ratio)} {TOP_MARGIN}V{bottom}" stroke="#d8dee4"/><text x="{x_of(ratio)}" y="{bottom + 16}" text-anchor="middle">{ratio:,}×</text>')
    for index, (row, target) in enumerate(TARGETS["antler"].items()):
        top, ratio = TOP_MARGIN + ROW_HEIGHT * index, times_better(row, results["antler"], results["langgraph"])
        name = row if row.startswith("turns/s") else row.rpartition(",")[0]
        print(f'<text x="{LABEL_WIDTH - 10}" y="{top + 18}" text-anchor="end">{escape(name)}</text>')
        print(f'<rect x="{LABEL_WIDTH}" y="{top + 5}" width="{x_of(ratio) - LABEL_WIDTH:.1f}" height="18" fill="#4f9d7a"/>')
        print(f'<path d="M{x_of(target)} {top + 2}v24" stroke="#24292f" stroke-width="2"/>')
        print(f'<text x="{x_of(max(ratio, target)) + 6}" y="{top + 18}">{ratio:,.{0 if ratio >= 10 else 1}f}×</text>')
    print("</svg>")


if __name__ == "__main__":
    main()
