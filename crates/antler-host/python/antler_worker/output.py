"""Prefixes each line that the project prints with the current run's id. The server copies the lines to its log."""

import io
import sys
from contextvars import ContextVar
from typing import TextIO

RUN_ID: ContextVar[str] = ContextVar("antler_run_id", default="")
SEPARATOR = "\x1e"


class PrefixedLines(io.TextIOWrapper):
    """Buffers each run's unfinished line, because `print` makes several writes and runs print concurrently."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__(open(stream.fileno(), "wb", closefd=False), encoding="utf-8", errors="backslashreplace", line_buffering=True)
        self.unfinished: dict[str, str] = {}

    def write(self, text: str) -> int:
        run_id = RUN_ID.get()
        *lines, last_line = (self.unfinished.pop(run_id, "") + text).split("\n")
        if len(last_line) > io.DEFAULT_BUFFER_SIZE:
            lines.append(last_line)
        elif last_line:
            self.unfinished[run_id] = last_line
        super().write("".join(f"{run_id}{SEPARATOR}{line}\n" for line in lines))
        return len(text)


def capture() -> None:
    sys.stdout = PrefixedLines(sys.stdout)
    sys.stderr = PrefixedLines(sys.stderr)


def finish_lines() -> None:
    """Flushes the current run's unfinished lines."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, PrefixedLines) and RUN_ID.get() in stream.unfinished:
            stream.write("\n")
