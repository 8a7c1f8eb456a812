"""Runs a project's Python code for Antler.

The `template` module imports the project once and forks the worker processes. In each of those, the `worker` module
serves the server's calls.
"""

from typing import Any

Json = dict[str, Any]
