"""Helpers for the built-in agent's Python tools, models and middleware. The server's side is `exchange.rs` in
`antler-agent`.
"""

from collections import OrderedDict
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, TypedDict

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages, messages_from_dict

from . import Json, output, users
from .wire import Call

MAX_CACHED_CHARACTERS = 32 << 20


class MessageCache:
    """Caches the messages most recently received from the server, by the keys that the server assigned to them."""

    def __init__(self) -> None:
        self.messages: OrderedDict[str, tuple[BaseMessage, int]] = OrderedDict()
        self.size = 0

    async def get(self, call: Call, keys: list[str]) -> list[BaseMessage]:
        """Returns the messages for `keys`, fetching any that are not cached. They are copies, because the project's
        code may modify them.
        """
        found = {key: self.messages[key][0] for key in keys if key in self.messages}
        if missing := [key for key in keys if key not in found]:
            for key, fields in zip(missing, (await call.request("messages", missing)).head, strict=True):
                found[key] = message_of(fields)
                self.put(key, found[key], len(str(fields)))
        return [copy_message(found[key]) for key in keys]

    def put(self, key: str, message: BaseMessage, size: int) -> None:
        _, replaced_size = self.messages.get(key, (None, 0))
        self.size += size - replaced_size
        self.messages[key] = (message, size)
        while self.size > MAX_CACHED_CHARACTERS:
            oldest_key = next(iter(self.messages))
            _, evicted_size = self.messages.pop(oldest_key)
            self.size -= evicted_size

    def encode(self, messages: list[Any], keys: list[str]) -> list[Any]:
        """Replaces each unmodified message with its key, so that its content is not sent back to the server."""
        originals = {key: self.messages[key][0] for key in keys if key in self.messages}
        keys_by_id = {originals[key].id: key for key in keys if key in originals}

        def key_or_message(message: BaseMessage) -> str | BaseMessage:
            key = keys_by_id.get(message.id)
            return key if key is not None and originals[key] == message else message

        return [key_or_message(message) for message in convert_to_messages(messages)]


MESSAGES = MessageCache()


def copy_message(message: BaseMessage) -> BaseMessage:
    may_have_blocks_or_calls = not isinstance(message.content, str) or message.type == "ai"
    return message.model_copy(deep=may_have_blocks_or_calls)


def message_of(fields: Json) -> BaseMessage:
    return messages_from_dict([{"type": fields["type"], "data": fields}])[0]


async def state_of(call: Call, request: Json) -> Json:
    state: Json = request["channels"]
    return state | {"messages": await MESSAGES.get(call, request["messages"])}


class Job(TypedDict):
    work: Callable[[], Awaitable[None]]


@cache
def single_node_graph() -> Any:
    from langgraph.graph import START, StateGraph

    from .store import STORE

    async def run(state: Job) -> None:
        await state["work"]()

    return StateGraph(Job).add_node("run", run).add_edge(START, "run").compile(store=STORE)


async def as_node(call: Call, request: Json, work: Callable[[], Awaitable[Any]]) -> Any:
    """Runs `work` as a graph node, so that it can access LangGraph's runtime, config, store and stream writer."""
    results = []

    async def keep_result() -> None:
        results.append(await work())

    output.RUN_ID.set(request["run_id"])
    options = {name: value for name, value in request["options"].items() if not name.startswith(("__", "langgraph_auth_"))}
    if user := users.user_of(request["scope"]):
        options |= {"user_id": user["identity"], "langgraph_auth_user": user, "langgraph_auth_user_id": user["identity"], "langgraph_auth_permissions": user["permissions"]}
    options |= {name: request[name] for name in ("thread_id", "run_id")}
    async for event in single_node_graph().astream({"work": keep_result}, {"configurable": options}, context=options, stream_mode="custom"):
        call.send("custom", event)
    # If `work` calls `interrupt`, the graph stops without an error, and `work` never returns a result.
    if not results:
        raise NotImplementedError("`interrupt` works only in a project's own graph; for the built-in agent, use `approval` in config.yaml")
    return results[0]


def tool_output(result: Any, call_id: str) -> Json:
    """Converts a tool's result, which is a `ToolMessage` or a `Command` that contains one, to the server's format."""
    update = {}
    ends_turn = False
    if not isinstance(result, ToolMessage):
        update = dict(result.update or {})
        targets = [result.goto] if isinstance(result.goto, str) else result.goto
        ends_turn = "__end__" in targets
        messages = convert_to_messages(update.pop("messages", []))
        result = next((message for message in messages if getattr(message, "tool_call_id", None) == call_id), None)
        if result is None or len(messages) > 1:
            raise ValueError("a tool's `Command` must have just that call's `ToolMessage` in its `messages`")
    content = result.content
    if not isinstance(content, str):
        content = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content]
    return {"content": content, "status": result.status, "update": update, "ends_turn": ends_turn}
