"""A LangChain chat model that `config.yaml` names, called for the built-in agent."""

import json
from functools import lru_cache
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage, message_chunk_to_message

from . import Json
from .extensions import MESSAGES
from .project import Project
from .wire import Call, Message


def class_of(project: Project, reference: str) -> Any:
    found = project.resolve(reference)
    if not (isinstance(found, type) and issubclass(found, BaseChatModel)):
        raise TypeError(f"{reference} is not a subclass of LangChain's `BaseChatModel`")
    return found


@lru_cache(maxsize=64)
def load(project: Project, reference: str, arguments: str, overrides: str) -> Any:
    """Builds the model. `arguments` and `overrides` are JSON text, because the cache needs hashable keys."""
    model_class = class_of(project, reference)
    kwargs = json.loads(arguments) | json.loads(overrides)
    return model_class(**kwargs)


async def serve_describe(project: Project, _: Call, request: Message) -> Message:
    return Message("result", class_of(project, request.head["use"]).__name__)


async def serve_reply(project: Project, call: Call, request: Message) -> Message:
    head = request.head
    model = load(project, head["use"], head["arguments"], json.dumps(head["overrides"]))
    if head["tools"]:
        model = model.bind_tools([{"type": "function", "function": spec} for spec in head["tools"]])
    system = [SystemMessage(head["system_prompt"])] if head["system_prompt"] else []
    messages = [*system, *await MESSAGES.get(call, head["messages"])]
    chunks = []
    try:
        async for chunk in model.astream(messages):
            chunks.append(chunk)
            for delta in deltas_of(chunk):
                call.send("delta", delta)
    except Exception as error:
        status = getattr(error, "status_code", None) or getattr(getattr(error, "response", None), "status_code", None)
        failure = {"message": f"{type(error).__name__}: {error}", "status": status if isinstance(status, int) else None}
        is_overflow = any(kind.__name__ == "ContextOverflowError" for kind in type(error).__mro__)
        return Message("result", {"failure": failure | {"is_overflow": is_overflow}})
    # LangChain's `+` accepts a list of chunks, and merges them all at once.
    merged = chunks[0] + chunks[1:] if len(chunks) > 1 else chunks[0]
    return Message("result", {"reply": message_chunk_to_message(merged)})


def deltas_of(chunk: Any) -> list[Json]:
    deltas: list[Json] = []
    for block in chunk.content_blocks:
        kind = block["type"]
        if kind in ("text", "reasoning") and block.get(kind):
            deltas.append({kind: block[kind]})
    for position, call_chunk in enumerate(getattr(chunk, "tool_call_chunks", ())):
        index = position if call_chunk["index"] is None else call_chunk["index"]
        deltas.append({"tool_call": {"index": index, "id": call_chunk["id"], "name": call_chunk["name"], "args": call_chunk["args"] or ""}})
    return deltas
