"""Tools, a chat model and middleware of a user's own, which `config.yaml` names for the built-in agent."""

import os

from langchain.agents.middleware import AgentMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.types import Command


@tool
def add(a: int, b: int) -> str:
    """Adds two numbers."""
    if a < 0:
        raise ValueError("no negative numbers")
    return str(a + b)


@tool
async def rename(title: str, runtime: ToolRuntime) -> Command:
    """Gives the thread a title."""
    runtime.stream_writer({"renaming": title})
    seen = f"{len(runtime.state['messages'])} messages in {runtime.config['configurable']['thread_id']}"
    return Command(update={"title": title, "messages": [ToolMessage(seen, tool_call_id=runtime.tool_call_id)]})


@tool
def crash() -> str:
    """Ends its own process."""
    os._exit(1)


class Chat(ChatOpenAI):
    pass


class Censor(AgentMiddleware):
    """Has the plain form of its hooks."""

    def __init__(self, word):
        self.word = word

    def wrap_model_call(self, request, handler):
        tools = [tool for tool in request.tools if tool.name != "ls"]
        return handler(request.override(system_prompt=f"{request.system_prompt}\nNever say {self.word}.", tools=tools))

    def after_model(self, state, runtime):
        reply = state["messages"][-1]
        if self.word in reply.text:
            return {"messages": [reply.model_copy(update={"content": reply.text.replace(self.word, "***")})]}


class Audit(AgentMiddleware):
    """Has the async form."""

    async def abefore_agent(self, state, runtime):
        if "refuse" in state["messages"][-1].text:
            raise PermissionError("the audit refuses this")
        return {"turns": state.get("turns", 0) + 1}

    async def awrap_model_call(self, request, handler):
        return AIMessage("From the cache.") if "cached" in request.messages[-1].text else await handler(request)

    async def awrap_tool_call(self, request, handler):
        if request.tool_call["args"].get("b") == 13:
            return await handler(request.override(tool_call=request.tool_call | {"args": request.tool_call["args"] | {"b": 14}}))
        return await handler(request)
