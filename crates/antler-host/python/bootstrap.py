"""What `python -c` runs: reads the worker's source and settings from the server, and starts the template process.

The template process imports the project once, and then forks the workers.

The source is imported from memory, so nothing is installed and no file can go stale.
"""

import importlib.abc
import importlib.machinery
import importlib.util
import json
import os
import socket
import sys
import types

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit(f"Antler needs Python 3.10 or later, and {sys.executable} is {sys.version.split()[0]}")


class WorkerImporter(importlib.abc.MetaPathFinder, importlib.abc.InspectLoader):
    def __init__(self, sources: "dict[str, str]") -> None:
        self.sources = sources

    def find_spec(self, name: str, path: object, target: object = None) -> "importlib.machinery.ModuleSpec | None":
        return importlib.util.spec_from_loader(name, self, is_package="." not in name) if name in self.sources else None

    def get_source(self, name: str) -> str:
        return self.sources[name]

    def get_code(self, name: str) -> types.CodeType:
        return compile(self.sources[name], name.replace(".", "/") + ".py", "exec", dont_inherit=True)


def start() -> None:
    # The server's socket arrives as standard input, which the project's code must not read.
    control = socket.socket(fileno=os.dup(0))
    with open(os.devnull) as devnull:
        os.dup2(devnull.fileno(), 0)
    with control.makefile("rb") as lines:
        payload = json.loads(lines.readline())
    sys.meta_path.insert(0, WorkerImporter(payload["sources"]))
    importlib.import_module("antler_worker.template").main(control, payload["settings"])


if __name__ == "__main__":
    start()
