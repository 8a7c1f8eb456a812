"""DeerFlow's embedded client API, implemented on Antler's Rust client."""

import warnings
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from . import _native
from ._command import antler_command

Json = dict[str, Any]
Path = str | PathLike[str]

# Maps each keyword argument of a turn to the agent option that it sets.
_OPTIONS = {
    "model_name": "model_name",
    "thinking_enabled": "thinking_enabled",
    "subagent_enabled": "subagent_enabled",
    "plan_mode": "is_plan_mode",
    "agent_name": "agent_name",
    "recursion_limit": "recursion_limit",
}


@dataclass(frozen=True)
class StreamEvent:
    """`type` is `messages-tuple`, `values`, `custom`, `interrupt`, `token` or `end`. Later versions may add others."""

    type: str
    data: Json


class DeerFlowClient:
    """Runs the agent in this process. The client is thread-safe, and may share its data with a running server.

    A thread is named by a UUID, or by any letters, digits, `-` and `_`.
    """

    def __init__(
        self,
        config_path: Path | None = None,
        checkpointer: object = None,
        *,
        model_name: str | None = None,
        thinking_enabled: bool = True,
        subagent_enabled: bool = False,
        plan_mode: bool = False,
        agent_name: str | None = None,
        tools: Iterable[Callable[..., object]] = (),
    ) -> None:
        """`config_path` names a `config.yaml`. `tools` are offered to the agent, described by their signatures and docstrings."""
        if checkpointer is not None:
            warnings.warn("`checkpointer` is ignored: threads are always kept, in Antler's own database", stacklevel=2)
        self._defaults = {
            "model_name": model_name,
            # True is sent as unset, so the model's default applies and a model without thinking causes no warning.
            "thinking_enabled": None if thinking_enabled else False,
            "subagent_enabled": subagent_enabled,
            "plan_mode": plan_mode,
            "agent_name": agent_name,
            "recursion_limit": 100,
        }
        self._native = _native.Client(config_path, [_make_tool(function) for function in tools], antler_command())
        self._close = weakref.finalize(self, self._native.close)

    def stream(self, message: str, *, thread_id: str | None = None, tokens: bool = False, **overrides: Any) -> Generator[StreamEvent, None, None]:
        """Runs a turn, on a new thread unless one is named. Leaving the loop early cancels it, as Ctrl-C does.

        `tokens` adds a `token` event for each piece of text. `overrides` are `model_name`, `thinking_enabled`,
        `subagent_enabled`, `plan_mode`, `agent_name` and `recursion_limit`.
        """
        yield from _events(self._native.send(message, thread_id, self._options(overrides)), tokens)

    def chat(self, message: str, *, thread_id: str | None = None, **overrides: Any) -> str:
        """Runs a turn as `stream` does, and returns the last text that the model wrote, or an empty string."""
        turn = self._native.send(message, thread_id, self._options(overrides))
        try:
            return turn.answer()
        finally:
            turn.cancel()

    def resume(self, thread_id: str, decisions: Sequence[Mapping[str, Any]], *, tokens: bool = False) -> Generator[StreamEvent, None, None]:
        """Resumes a turn that waits for approval. Takes one decision, such as `{"type": "approve"}`, per tool call."""
        yield from _events(self._native.resume(thread_id, {"decisions": decisions}, {}), tokens)

    def steer(self, thread_id: str, message: str) -> bool:
        """Adds a message to the thread's running turn, which answers it. Returns False, and sends nothing, if none is running."""
        return self._native.steer(thread_id, message)

    def list_models(self) -> Json:
        """Returns the configured `models`, without their API keys."""
        return self._native.list_models()

    def get_model(self, name: str) -> Json | None:
        """Returns the model with this name, or `None`."""
        return self._native.get_model(name)

    def list_skills(self, enabled_only: bool = False) -> Json:
        """Returns the `skills` that are on disk now."""
        return self._native.list_skills(enabled_only)

    def get_skill(self, name: str) -> Json | None:
        """Returns the skill with this name, or `None`."""
        return self._native.get_skill(name)

    def update_skill(self, name: str, *, enabled: bool) -> Json:
        """Switches a skill on or off, in `extensions_config.json`."""
        return self._native.update_skill(name, enabled)

    def install_skill(self, path: Path) -> Json:
        """Unpacks a `.skill` archive into the custom skills folder."""
        return self._native.install_skill(path)

    def get_mcp_config(self) -> Json:
        """Returns the `mcp_servers`, with their secrets masked."""
        return self._native.get_mcp_config()

    def update_mcp_config(self, mcp_servers: Mapping[str, Any]) -> Json:
        """Replaces all MCP servers. The change applies from the next turn."""
        return self._native.update_mcp_config(mcp_servers)

    def get_memory(self) -> Json:
        """Returns the default agent's memory, as it is on disk now."""
        return self._native.get_memory()

    def reload_memory(self) -> Json:
        """The same as `get_memory`, which caches nothing."""
        return self.get_memory()

    def get_memory_config(self) -> Json:
        """Returns the `memory` section of the configuration."""
        return self._native.get_memory_config()

    def get_memory_status(self) -> Json:
        """Returns the memory's `config` and `data`."""
        return self._native.get_memory_status()

    def upload_files(self, thread_id: str, paths: Iterable[Path]) -> Json:
        """Copies files into a thread's uploads, and gives each document a Markdown copy. If any file is rejected, none
        is stored.
        """
        return self._native.upload_files(thread_id, [paths] if isinstance(paths, str | PathLike) else list(paths))

    def list_uploads(self, thread_id: str) -> Json:
        """Returns a thread's uploads, as `files` and `count`."""
        return self._native.list_uploads(thread_id)

    def delete_upload(self, thread_id: str, filename: str) -> Json:
        """Removes an upload, and its Markdown copy."""
        return self._native.delete_upload(thread_id, filename)

    def get_artifact(self, thread_id: str, path: str) -> tuple[bytes, str]:
        """Returns the bytes and the media type of a thread's file, such as `/mnt/user-data/outputs/report.md`."""
        return self._native.get_artifact(thread_id, path)

    def reset_agent(self) -> None:
        """Does nothing, because each turn builds its agent from the current configuration, skills and memory."""

    def close(self) -> None:
        """Cancels running turns, stops the MCP servers and closes the database. This also happens at exit."""
        self._close()

    def __enter__(self) -> "DeerFlowClient":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _options(self, overrides: Json) -> Json:
        if unknown := overrides.keys() - _OPTIONS.keys():
            raise TypeError(f"unexpected keyword {min(unknown)!r}; the overrides are {', '.join(_OPTIONS)}")
        return {_OPTIONS[name]: value for name, value in (self._defaults | overrides).items() if value is not None}


def _make_tool(function: Callable[..., object]) -> Any:
    from ._tools import Tool  # Pydantic is slow to import, and only tools need it.

    return Tool(function)


def _events(turn: _native.Turn, tokens: bool) -> Generator[StreamEvent, None, None]:
    try:
        while event := turn.next():
            if tokens or event["type"] != "token":
                yield StreamEvent(**event)
    finally:
        turn.cancel()
