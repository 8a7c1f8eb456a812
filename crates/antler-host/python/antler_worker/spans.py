"""Reports the start and the end of each node, model call and tool call, from which the server makes the run's spans."""

import asyncio
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphBubbleUp, GraphInterrupt

from . import Json
from .wire import Call


class SpanReporter(BaseCallbackHandler):
    """Reports spans from LangChain's callbacks. Here `run_id` identifies one execution of a runnable, not an Antler
    run, and only some executions get a span.
    """

    run_inline = True
    ignore_retriever = True

    def __init__(self, call: Call) -> None:
        self.call = call
        # For each execution in progress, the key of its span, or else of the nearest enclosing span.
        self.span_keys: dict[UUID | None, str | None] = {}

    def on_chain_start(self, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **details: Any) -> None:
        tags, name = details.get("tags") or [], details.get("name")
        is_step = any(tag.startswith("graph:step:") for tag in tags) and "langsmith:hidden" not in tags
        if is_step and name == (details.get("metadata") or {}).get("langgraph_node"):
            self.start(run_id, parent_run_id, "node", name)
        else:
            self.span_keys[run_id] = self.span_keys.get(parent_run_id)

    def on_chat_model_start(self, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **details: Any) -> None:
        self.start(run_id, parent_run_id, "model", (details.get("metadata") or {}).get("ls_model_name"))

    def on_tool_start(self, serialized: Json, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **__: Any) -> None:
        self.start(run_id, parent_run_id, "tool", serialized.get("name"))

    def on_chain_end(self, *_: Any, run_id: UUID, **__: Any) -> None:
        self.end(run_id, "success")

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        messages = [getattr(choice, "message", None) for choices in response.generations for choice in choices]
        counts = getattr(messages[0] if messages else None, "usage_metadata", None) or {}
        self.end(run_id, "success", input_tokens=counts.get("input_tokens"), output_tokens=counts.get("output_tokens"))

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        self.end(run_id, "error" if getattr(output, "status", None) == "error" else "success")

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if isinstance(error, GraphInterrupt):
            self.end(run_id, "interrupted")
        elif isinstance(error, GraphBubbleUp):
            # LangGraph also uses exceptions to pass a command to the parent graph.
            self.end(run_id, "success")
        elif isinstance(error, asyncio.CancelledError | GeneratorExit):
            self.end(run_id, "cancelled")
        else:
            self.end(run_id, "error", error=f"{type(error).__name__}: {error}")

    on_llm_start = on_chat_model_start
    on_llm_error = on_chain_error
    on_tool_error = on_chain_error

    def start(self, run_id: UUID, parent_run_id: UUID | None, kind: str, name: object) -> None:
        self.span_keys[run_id] = run_id.hex
        self.call.send("span_start", {"key": run_id.hex, "parent_key": self.span_keys.get(parent_run_id), "kind": kind, "name": str(name or "")})

    def end(self, run_id: UUID, outcome: str, **fields: object) -> None:
        span_key = self.span_keys.pop(run_id, None)
        # An execution without a span of its own has the key of the enclosing span, which must stay open.
        if span_key == run_id.hex:
            self.call.send("span_end", {"key": run_id.hex, "outcome": outcome, **fields})
