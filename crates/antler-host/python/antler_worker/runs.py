"""Runs a graph, and reports its events, its token usage and its final state."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langgraph.types import Command, StateSnapshot

from . import Json, failures, graphs, output, to_json
from .channels import ChannelEncoder
from .checkpointer import Checkpointer
from .project import Project
from .spans import SpanReporter
from .state import command_of, report_latest_state
from .streams import ModeEncoder, Part
from .wire import Call, Message


async def serve_run(project: Project, call: Call, request: Message) -> Message:
    run = request.head
    output.RUN_ID.set(run["run_id"])
    config = config_of(run)
    # The client's options are read back from `config`, in which the server has overridden or removed some of them.
    client_options = (run["config"].get("configurable") or {}) | run["context"]
    options = {name: config["configurable"][name] for name in client_options if name in config["configurable"]}
    checkpointer = Checkpointer(call, run["thread_id"], flushes_each_checkpoint=run["durability"] == "sync")
    outcome: Json = {}
    try:
        async with graphs.open_graph(project, config, checkpointer, "threads.create_run", options) as graph:
            try:
                if not await is_at_breakpoint(graph, config, run):
                    await stream(call, graph, run, config, graphs.context_for(graph, options))
            except asyncio.CancelledError as cancel:
                # The exception carries LangGraph's task that saves the finished nodes' writes, so wait for that task.
                await asyncio.gather(*[task for task in cancel.args if isinstance(task, asyncio.Task)], return_exceptions=True)
                outcome = {"cancelled": True}
            except (Exception, SystemExit) as error:
                outcome = {"failure": failures.describe(error)}
            try:
                result = result_of(graph, await report_latest_state(call, graph, checkpointer, config))
            except Exception:
                # A state that made the run fail may be unreadable too. The first error is the one to report.
                if not outcome:
                    raise
                result = b""
    finally:
        output.finish_lines()
    return Message("result", outcome, result)


def config_of(run: Json) -> Json:
    config = graphs.config_for(run)
    config["metadata"]["run_attempt"] = run["attempt"]
    config["configurable"].setdefault("langgraph_request_id", run["run_id"])
    config.setdefault("run_name", run["graph_id"])
    if run["checkpoint_id"] and not run["progress"]["has_checkpoint"]:
        config["configurable"]["checkpoint_id"] = run["checkpoint_id"]
        if ancestors := run.get("checkpoint_map"):
            # The map holds a checkpoint id for each namespace. The run starts in the root graph, whose namespace is "".
            config["configurable"] |= {"checkpoint_map": ancestors, "checkpoint_id": ancestors.get("", run["checkpoint_id"])}
    return config


def input_of(run: Json) -> Any:
    command = {name: value for name, value in (run["command"] or {}).items() if value is not None}
    progress = run["progress"]
    if progress["has_checkpoint"] or (command and progress["has_writes"]):
        # An earlier attempt has applied the input. The server has since deleted the resume values that the attempt
        # stored, so they are passed again. If the attempt saved a checkpoint, the graph may have reached a later
        # interrupt. The resume value is then keyed by the original interrupt's id, so that it answers no other.
        resume = command.get("resume")
        is_keyed_by_interrupt_id = isinstance(resume, dict) and resume and all(map(is_interrupt_id, resume))
        if resume is not None and not is_keyed_by_interrupt_id and progress["has_checkpoint"]:
            resume = {run["interrupt"]["id"]: resume} if run.get("interrupt") else None
        return None if resume is None else Command(resume=resume)
    if command:
        return command_of(command)
    # The server wraps an input that is not an object as `{"__root__": input}`.
    run_input = run["input"]
    return run_input["__root__"] if run_input and list(run_input) == ["__root__"] else run_input


def is_interrupt_id(key: str) -> bool:
    return len(key) == 32 and all(character in "0123456789abcdef" for character in key)


async def is_at_breakpoint(graph: graphs.Graph, config: Any, run: Json) -> bool:
    """Whether an earlier attempt stopped at a breakpoint. Continuing without input would skip the breakpoint."""
    if not run["progress"]["has_checkpoint"]:
        return False
    before = run["interrupt_before"] or graph.interrupt_before_nodes
    after = run["interrupt_after"] or graph.interrupt_after_nodes
    if not (before or after):
        return False
    latest, *earlier = [state async for state in graph.aget_state_history(config, limit=2)]
    finished_nodes = []
    if earlier and (latest.metadata or {}).get("source") == "loop":
        finished_nodes = [task.name for task in earlier[0].tasks]

    def has_breakpoint(breakpoints: Any, nodes: Any) -> bool:
        names = [breakpoints] if isinstance(breakpoints, str) else breakpoints
        return any("*" in breakpoints or node in names for node in nodes if node != "__start__")

    return has_breakpoint(before, latest.next) or has_breakpoint(after, finished_nodes)


async def stream(call: Call, graph: graphs.Graph, run: Json, config: Json, context: Any) -> None:
    encoder = ModeEncoder(call, run)
    channels = ChannelEncoder(call, run)
    config = config | {"run_id": uuid.UUID(run["run_id"]), "callbacks": [UsageReporter(call, run["graph_id"]), SpanReporter(call)]}
    options: Json = {"context": context, "durability": run["durability"], "output_keys": graph.output_channels}
    options |= {"stream_mode": list(encoder.graph_modes | channels.graph_modes), "subgraphs": run["subgraphs"] or channels.uses_all_channels}
    for name in ("interrupt_before", "interrupt_after"):
        options[name] = [run[name]] if isinstance(run[name], str) and run[name] != "*" else run[name]
    event_encoder = encoder if "events" in run["stream_mode"] else None
    async with contextlib.aclosing(parts_of(graph, input_of(run), config, options, event_encoder)) as parts:  # type: ignore[type-var]
        async for part in parts:
            encoder.encode(part)
            channels.encode(part)
    channels.finish()


async def parts_of(graph: graphs.Graph, run_input: Any, config: Any, options: Json, event_encoder: ModeEncoder | None) -> AsyncIterator[Part]:
    """Yields the graph's stream parts. With an `event_encoder`, it also publishes LangChain's own events."""
    source: Any = graph.astream_events(run_input, config, version="v2", **options) if event_encoder else graph.astream(run_input, config, **options)
    async with contextlib.aclosing(source):
        async for item in source:
            if event_encoder:
                if "langsmith:hidden" not in item["tags"]:
                    event_encoder.publish("events", item)
                # Only the root graph's `on_chain_stream` events hold the parts that `astream` would yield.
                if item["event"] != "on_chain_stream" or item["parent_ids"]:
                    continue
                item = item["data"]["chunk"]
            yield Part(*item) if options["subgraphs"] else Part((), *item)


def result_of(graph: graphs.Graph, latest: StateSnapshot) -> bytes:
    """Returns the result for a client that waits for the run. Returns no bytes if the result equals the state, which
    the server already has.
    """
    if isinstance(graph.output_channels, str):
        return to_json.dumps({"__interrupt__": latest.interrupts} if latest.interrupts else latest.values)
    result = {name: value for name, value in latest.values.items() if name in graph.output_channels}
    if latest.interrupts:
        result["__interrupt__"] = latest.interrupts
    elif len(result) == len(latest.values):
        return b""
    return to_json.dumps(result)


class UsageReporter(BaseCallbackHandler):
    """Reports the token usage of each model reply, including replies that are never written to the state."""

    run_inline = True
    ignore_chain = True
    ignore_agent = True
    ignore_retriever = True

    def __init__(self, call: Call, graph_id: str) -> None:
        self.call = call
        self.graph_id = graph_id

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        """Does nothing. Without this override, LangChain would convert every conversation to text for `on_llm_start`.
        """

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        for choices in response.generations:
            message: Any = getattr(choices[0], "message", None) if choices else None
            if counts := getattr(message, "usage_metadata", None):
                usage = {name: counts.get(name) or 0 for name in ("input_tokens", "output_tokens", "total_tokens")}
                usage |= {"cached_tokens": (counts.get("input_token_details") or {}).get("cache_read") or 0, "calls": 1, "estimated_calls": 0, "cost": {}}
                model = message.response_metadata.get("model_name") or message.response_metadata.get("model") or "unknown"
                self.call.send("usage", usage | {"caller": self.graph_id, "model": str(model)})
