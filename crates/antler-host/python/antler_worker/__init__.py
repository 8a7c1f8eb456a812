"""Runs a project's Python code for Antler. `template` imports the project and forks, and `worker` serves calls."""

from typing import Any

Json = dict[str, Any]
