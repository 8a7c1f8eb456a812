"""A LangChain tool that `config.yaml` names, called for the built-in agent."""

from functools import cache
from typing import Any

from langchain_core.tools import BaseTool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.prebuilt import ToolNode

from .extensions import as_node, state_of, tool_output
from .project import Project
from .wire import Call, Message


@cache
def load(project: Project, reference: str) -> tuple[BaseTool, ToolNode]:
    found = project.resolve(reference)
    loaded = found if isinstance(found, BaseTool) else tool(found)
    return loaded, ToolNode([loaded])


async def serve_describe(project: Project, _: Call, request: Message) -> Message:
    loaded, _node = load(project, request.head["use"])
    return Message("result", {"description": ""} | convert_to_openai_tool(loaded)["function"])


async def serve_call(project: Project, call: Call, request: Message) -> Message:
    loaded, node = load(project, request.head["use"])
    tool_call = request.head["call"]
    # With this input, `ToolNode` runs one call, and injects the state and the runtime if the tool asks for them.
    task: Any = {"__type": "tool_call_with_context", "tool_call": tool_call, "state": await state_of(call, request.head)}
    result = await as_node(call, request.head, lambda: node.ainvoke(task))
    # `ToolNode` returns a state update with the tool's message, or a list if the tool returned a `Command`.
    first = result[0] if isinstance(result, list) else result
    message_or_command = first["messages"][0] if isinstance(first, dict) else first
    output = tool_output(message_or_command, tool_call["id"])
    return Message("result", output | {"ends_turn": output["ends_turn"] or loaded.return_direct})
