"""Imports the entries of `langgraph.json`. If one entry fails to import, the others are still served."""

import contextlib
import importlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import Json, failures, imports

if TYPE_CHECKING:
    from .worker import Handler


class Project:
    def __init__(self, settings: Json) -> None:
        self.folder = Path(settings["folder"]).resolve()
        self.settings = settings
        # Both dicts are keyed by the entry's path in `langgraph.json`, such as `graphs.agent` or `auth.path`.
        self.loaded: dict[str, Any] = {}
        self.failures: dict[str, Json] = {}
        imports.add_to_path(self.folder, settings["dependencies"])
        if settings["graphs"]:
            self.load("langgraph", import_graph_support)
        if "langgraph" not in self.failures:
            for graph_id, reference in settings["graphs"].items():
                self.load_entry(f"graphs.{graph_id}", "graphs", reference)
        self.load_entry("auth.path", "auth", settings["auth"])
        self.load_entry("http.app", "web", settings["app"])
        self.load_entry("store.index.embed", "embeddings", settings["embed"])

    def load_entry(self, key: str, module_name: str, reference: str | None) -> None:
        if reference:
            self.load(key, lambda: import_submodule(module_name).load(self, reference))

    def load(self, key: str, make: Callable[[], Any]) -> None:
        try:
            self.loaded[key] = make()
        except (Exception, SystemExit) as error:
            self.failures[key] = failures.describe(error)
            if isinstance(error, ModuleNotFoundError):
                self.failures[key]["message"] += f". Install it with `{imports.install_command(error, self.folder)}`"

    def resolve(self, reference: str) -> Any:
        return imports.resolve(reference, self.folder)

    def __getitem__(self, key: str) -> Any:
        if key in self.failures:
            raise failures.RecordedFailure(self.failures[key])
        return self.loaded[key]

    def describe(self) -> Json:
        app = self.loaded.get("http.app")
        auth = self.loaded.get("auth.path")
        return {"failures": self.failures, "app": app and app.describe(), "auth_reads_body": bool(auth and "body" in auth.parameters)}

    def handler(self, method: str) -> "Handler":
        """Finds a method's handler. For example, `state.update` maps to `serve_update` in the module `state`."""
        module_name, _, action = method.partition(".")
        handler: Handler = getattr(import_submodule(module_name), f"serve_{action}")
        return handler

    @contextlib.asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        """Connects the SDK to the server and enters the app's lifespan. Each worker does this before its first call."""
        import_submodule("loopback").connect()
        app = self.loaded.get("http.app")
        async with app.lifespan() if app else contextlib.nullcontext():
            yield


def import_graph_support() -> None:
    """Imports LangGraph and the worker's modules that use it, so that a missing package is reported only once."""
    importlib.import_module("langgraph")
    for name in ("runs", "state", "graphs"):
        import_submodule(name)


def import_submodule(name: str) -> Any:
    """Imports one of the worker's modules on demand, because each depends on different third-party packages."""
    return importlib.import_module(f"{__package__}.{name}")
