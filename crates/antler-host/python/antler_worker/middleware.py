"""A LangChain `AgentMiddleware` that `config.yaml` names, called for the built-in agent."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from functools import cache
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langgraph.config import get_config
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolRuntime
from langgraph.runtime import get_runtime

from . import Json
from .extensions import MESSAGES, as_node, message_of, state_of, tool_output
from .project import Project
from .wire import Call, Message

HOOKS = ("before_agent", "before_model", "wrap_model_call", "after_model", "wrap_tool_call", "after_agent")


@cache
def load(project: Project, reference: str, arguments: str) -> Any:
    found = project.resolve(reference)
    loaded = found(**json.loads(arguments)) if isinstance(found, type) else found
    if not isinstance(loaded, AgentMiddleware):
        raise TypeError(f"{reference} is not a LangChain `AgentMiddleware`")
    if getattr(loaded, "tools", None):
        raise NotImplementedError("a middleware cannot define tools: list them under `tools`")
    return loaded


def overrides(middleware: Any, method: str) -> bool:
    return getattr(type(middleware), method) is not getattr(AgentMiddleware, method)


async def invoke(middleware: Any, hook: str, *arguments: Any) -> Any:
    """Calls the hook's async version if the middleware overrides it, and otherwise its sync version in a thread."""
    if overrides(middleware, f"a{hook}"):
        return await getattr(middleware, f"a{hook}")(*arguments)
    return await asyncio.to_thread(getattr(middleware, hook), *arguments)


async def wrap(middleware: Any, hook: str, request: Any, handler: Callable[[Any], Coroutine[Any, Any, Any]]) -> Any:
    loop = asyncio.get_running_loop()

    def blocking_handler(changed: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(handler(changed), loop).result()

    return await invoke(middleware, hook, request, handler if overrides(middleware, f"a{hook}") else blocking_handler)


def checked_update(update: Json | None) -> Json:
    if (update or {}).get("jump_to"):
        raise NotImplementedError("`jump_to` works only in a project's own graph, not in the built-in agent")
    return update or {}


async def serve_describe(project: Project, _: Call, request: Message) -> Message:
    middleware = load(project, request.head["use"], request.head["arguments"])
    hooks = [hook for hook in HOOKS if overrides(middleware, hook) or overrides(middleware, f"a{hook}")]
    return Message("result", {"name": middleware.name, "hooks": hooks})


async def serve_hook(project: Project, call: Call, request: Message) -> Message:
    middleware = load(project, request.head["use"], request.head["arguments"])
    state = await state_of(call, request.head)
    update = await as_node(call, request.head, lambda: invoke(middleware, request.head["hook"], state, get_runtime()))
    return Message("result", checked_update(update))


async def serve_wrap_model_call(project: Project, call: Call, request: Message) -> Message:
    middleware = load(project, request.head["use"], request.head["arguments"])
    model_request = request.head["request"]
    messages = await MESSAGES.get(call, model_request["messages"])
    fields: Json = {"model": None, "system_prompt": model_request["system_prompt"], "messages": messages, "state": await state_of(call, request.head)}
    fields["tools"] = [StructuredTool(name=spec["name"], description=spec["description"], args_schema=spec["parameters"]) for spec in model_request["tools"]]

    async def handler(changed: Any) -> Any:
        names = [getattr(tool, "name", None) for tool in changed.tools]
        added_tools = set(names) - {spec["name"] for spec in model_request["tools"]}
        if changed.model or changed.tool_choice or changed.response_format or changed.model_settings or added_tools:
            raise NotImplementedError("in the built-in agent, a middleware may change a request's system prompt and messages, and remove tools, but nothing else")
        encoded_messages = MESSAGES.encode(changed.messages, model_request["messages"])
        reply = await call.request("next", {"system_prompt": changed.system_prompt or "", "messages": encoded_messages, "tools": names})
        return ModelResponse(result=[message_of(reply.head)])

    result = await as_node(call, request.head, lambda: wrap(middleware, "wrap_model_call", ModelRequest(runtime=get_runtime(), **fields), handler))
    # The hook returns a message, a `ModelResponse`, or an `ExtendedModelResponse` that adds a command to a response.
    command = getattr(result, "command", None)
    update = getattr(command, "update", None)
    response = getattr(result, "model_response", result)
    message = response if isinstance(response, BaseMessage) else response.result[0]
    return Message("result", [message, checked_update(update)])


async def serve_wrap_tool_call(project: Project, call: Call, request: Message) -> Message:
    middleware = load(project, request.head["use"], request.head["arguments"])
    tool_call = request.head["call"]
    state = await state_of(call, request.head)

    async def handler(changed: Any) -> ToolMessage:
        result = await call.request("next", changed.tool_call | {"type": "tool_call"})
        return ToolMessage(tool_call_id=tool_call["id"], name=tool_call["name"], **result.head)

    async def work() -> Any:
        runtime: Any = get_runtime()
        tool_runtime: Any = ToolRuntime(
            state=state, context=runtime.context, config=get_config(), stream_writer=runtime.stream_writer, tool_call_id=tool_call["id"], store=runtime.store
        )
        return await wrap(middleware, "wrap_tool_call", ToolCallRequest(tool_call=tool_call, tool=None, state=state, runtime=tool_runtime), handler)

    return Message("result", tool_output(await as_node(call, request.head, work), tool_call["id"]))
