"""Builds the graph for a run or a state request, and serves its drawing, schemas and subgraphs."""

import contextlib
import copy
import dataclasses
import inspect
from collections.abc import AsyncIterator
from typing import Any

import pydantic
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from . import Json, to_json
from .checkpointer import Checkpointer
from .failures import Refusal
from .project import Project
from .store import STORE
from .users import user_of
from .wire import SCOPE, Call, Message

Graph = Pregel[Any, Any, Any, Any]


def load(project: Project, reference: str) -> Any:
    found = project.resolve(reference)
    if isinstance(found, StateGraph):
        return found.compile()
    if not (isinstance(found, Pregel) or callable(found)):
        raise TypeError(f"{reference} is a {type(found).__name__}, not a graph or a function that makes one")
    return found


@contextlib.asynccontextmanager
async def open_graph(project: Project, config: Json, checkpointer: Checkpointer | None, access: str, context: Json | None = None) -> AsyncIterator[Graph]:
    """Yields the graph that `config` names, connected to the server's checkpointer and store. If its factory returns a
    context manager, that manager stays open for as long as the caller uses the graph. `access` tells the factory why
    the graph is needed, such as `threads.create_run`.
    """
    graph = project[f"graphs.{config['metadata']['graph_id']}"]
    async with contextlib.AsyncExitStack() as stack:
        if not isinstance(graph, Pregel):
            graph = call_factory(graph, config, access, context)
            if inspect.isawaitable(graph):
                graph = await graph
            if isinstance(graph, contextlib.AbstractAsyncContextManager):
                graph = await stack.enter_async_context(graph)
            elif isinstance(graph, contextlib.AbstractContextManager):
                graph = stack.enter_context(graph)
            if isinstance(graph, StateGraph):
                graph = graph.compile()
            if not isinstance(graph, Pregel):
                raise TypeError(f"the graph's factory returned a {type(graph).__name__}, not a graph")
        graph = copy.copy(graph)
        graph.checkpointer = checkpointer
        graph.store = STORE
        if checkpointer:
            checkpointer.replayed_channels = {name for name, channel in graph.channels.items() if type(channel).__name__ == "DeltaChannel"}
        yield graph


def call_factory(factory: Any, config: Json, access: str, context: Json | None) -> Any:
    """Calls a graph factory, which may take the config, the server's runtime, both or neither."""
    positional = []
    named = {}
    has_config = False
    for parameter in inspect.signature(factory).parameters.values():
        annotation = str(parameter.annotation)
        is_required = parameter.default is parameter.empty and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if "ServerRuntime" in annotation or parameter.name == "runtime":
            argument = server_runtime(access, context)
        elif not has_config and (is_required or "RunnableConfig" in annotation or parameter.name == "config"):
            argument = config
            has_config = True
        else:
            continue
        if parameter.kind is parameter.POSITIONAL_ONLY:
            positional.append(argument)
        else:
            named[parameter.name] = argument
    return factory(*positional, **named)


def server_runtime(access: Any, context: Json | None) -> Any:
    from langgraph_sdk import runtime

    user: Any = user_of(SCOPE.get())
    if access == "threads.create_run":
        return runtime._ExecutionRuntime(access_context=access, user=user, store=STORE, context=context)
    return runtime._ReadRuntime(access_context=access, user=user, store=STORE)


def context_for(graph: Graph, options: Json) -> Any:
    """Builds the run's context from the options that the graph's context schema declares."""
    schema = graph.context_schema
    if schema is None:
        return options or None
    if dataclasses.is_dataclass(schema):
        names = {field.name for field in dataclasses.fields(schema) if field.init}
    elif isinstance(schema, type) and issubclass(schema, pydantic.BaseModel):
        if schema.model_config.get("extra") == "allow":
            names = set(options)
        else:
            names = set(schema.model_fields) | {field.alias for field in schema.model_fields.values() if field.alias}
    else:
        # A schema without annotations gets all the options.
        annotated = getattr(schema, "__annotations__", options)
        return {name: value for name, value in options.items() if name in annotated}
    if declared := {name: value for name, value in options.items() if name in names}:
        return declared
    try:
        return schema()
    except (TypeError, ValueError):
        return None  # The schema has required fields, which only matters if a node reads the context.


def config_for(request: Json) -> Json:
    """The `RunnableConfig` of a request. Entries that the server sets override the client's."""
    client_config = request.get("config") or {}
    scope = request["scope"]
    ids = {name: request[name] for name in ("graph_id", "assistant_id", "thread_id", "run_id") if request.get(name)}
    options = (client_config.get("configurable") or {}) | (request.get("context") or {})
    options = {name: value for name, value in options.items() if not name.startswith(("__", "langgraph_auth_", "checkpoint_"))}
    configurable = (scope["requester"] or {}).get("configurable", {}) | options | ids
    if user := user_of(scope):
        configurable |= {"user_id": user["identity"], "langgraph_auth_user_id": user["identity"], "langgraph_auth_permissions": user["permissions"]}
    else:
        configurable = {"user_id": ""} | configurable | {"langgraph_auth_user_id": "", "langgraph_auth_permissions": []}
    configurable["langgraph_auth_user"] = user
    config = {name: client_config[name] for name in ("tags", "recursion_limit", "max_concurrency", "run_name") if client_config.get(name) is not None}
    metadata = (client_config.get("metadata") or {}) | request.get("metadata", {}) | ids
    return config | {"configurable": configurable, "metadata": metadata}


async def serve_drawing(project: Project, _: Call, request: Message) -> Message:
    async with open_graph(project, config_for(request.head), None, "assistants.read") as graph:
        drawing = (await graph.aget_graph(xray=request.head["xray"])).to_json()
    for node in drawing["nodes"]:
        if isinstance(node.get("data"), dict):
            node["data"].pop("id", None)
    return Message("result", body=to_json.dumps(drawing))


async def serve_schemas(project: Project, _: Call, request: Message) -> Message:
    async with open_graph(project, config_for(request.head), None, "assistants.read") as graph:
        return Message("result", body=to_json.dumps({"graph_id": request.head["graph_id"]} | schemas_of(graph)))


async def serve_subgraphs(project: Project, _: Call, request: Message) -> Message:
    async with open_graph(project, config_for(request.head), None, "assistants.read") as graph:
        found = graph.aget_subgraphs(namespace=request.head["namespace"], recurse=request.head["recurse"])
        schemas = {name: {"graph_id": request.head["graph_id"]} | schemas_of(subgraph) async for name, subgraph in found}
    if request.head["namespace"] and not schemas:
        raise Refusal(404, f"The graph has no subgraph `{request.head['namespace']}`")
    return Message("result", body=to_json.dumps(schemas))


def schemas_of(graph: Any) -> Json:
    context = schema_or_none(lambda: graph.get_context_jsonschema())
    return {
        "input_schema": schema_or_none(lambda: graph.get_input_jsonschema()),
        "output_schema": schema_or_none(lambda: graph.get_output_jsonschema()),
        "state_schema": schema_or_none(lambda: state_schema(graph)),
        "config_schema": context,
        "context_schema": context,
    }


def schema_or_none(make: Any) -> Any:
    """Returns `None` if `make` fails. Many types have no JSON Schema, such as `typing.TypedDict` before Python 3.12."""
    try:
        return make()
    except Exception:
        return None


def state_schema(graph: Graph) -> Json:
    def annotation(name: str) -> Any:
        kind: Any = getattr(graph.channels[name], "UpdateType", Any)
        return kind if schema_or_none(lambda: pydantic.TypeAdapter(kind).json_schema()) is not None else Any

    # Channel names become aliases, because they may not be valid Pydantic field names.
    fields: Json = {f"field_{index}": (annotation(name), pydantic.Field(None, alias=name)) for index, name in enumerate(graph.stream_channels_list)}
    schema: Json = pydantic.create_model(graph.get_name("State"), **fields).model_json_schema()
    return schema
