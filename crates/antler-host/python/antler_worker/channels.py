"""Encodes what a graph streams for the channels of a thread's command and event protocol.

The server adds the run's own `lifecycle` and `input` events.
"""

from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, BaseMessageChunk, ToolMessage

from . import Json, to_json
from .streams import Part
from .wire import Call

ALL_CHANNEL_MODES = {"values", "updates", "messages", "tools", "tasks", "checkpoints", "custom"}


class ChannelEncoder:
    """Encodes a run's events. A run that a protocol command started publishes on every channel. Any other run publishes
    only `values`, and only if it is resumable.
    """

    def __init__(self, call: Call, run: Json) -> None:
        self.call = call
        self.uses_all_channels = run.get("by_command", False)
        self.graph_modes: set[str] = set()
        if self.uses_all_channels:
            self.graph_modes = ALL_CHANNEL_MODES
        elif run["resumable"]:
            self.graph_modes = {"values"}
        self.open_messages: dict[str | None, OpenMessage] = {}
        self.subgraphs: set[tuple[str, ...]] = set()

    def publish(self, topic: str, namespace: tuple[str, ...], data: Any) -> None:
        self.call.send("channel_event", "|".join((topic, *namespace)), to_json.dumps(data))

    def encode(self, part: Part) -> None:
        namespace, mode, data = part
        if mode not in self.graph_modes or (namespace and not self.uses_all_channels):
            return
        if namespace and namespace not in self.subgraphs:
            self.subgraphs.add(namespace)
            self.publish("lifecycle", namespace, {"event": "started", "graph_name": namespace[-1].partition(":")[0]})
        if mode == "messages":
            self.encode_message(namespace, *data)
        elif mode == "values":
            if isinstance(data, dict):
                data = {name: value for name, value in data.items() if name != "__interrupt__"}
            self.publish(mode, namespace, data)
        elif mode == "updates":
            for node, update in data.items():
                if not node.startswith("__"):
                    self.publish(mode, namespace, {"node": node, "values": update})
        elif mode == "checkpoints":
            ids = {"id": checkpoint_id_of(data["config"]), "parent_id": checkpoint_id_of(data["parent_config"])}
            self.publish(mode, namespace, ids | {"step": data["metadata"]["step"], "source": data["metadata"]["source"]})
        elif mode == "custom":
            name = data.get("type") if isinstance(data, dict) else None
            if isinstance(name, str) and name.isprintable() and "|" not in name:
                self.publish(f"custom:{name}", namespace, {"name": name, "payload": data})
            else:
                self.publish(mode, namespace, {"payload": data})
        else:
            self.publish(mode, namespace, data)
            if mode == "tasks" and "result" in data:
                self.end_task((*namespace, f"{data['name']}:{data['id']}"), data)

    def encode_message(self, namespace: tuple[str, ...], message: BaseMessage, metadata: Json) -> None:
        if isinstance(message, ToolMessage):
            namespace = (*namespace, f"tools:{message.tool_call_id}")
        if message.id not in self.open_messages:
            is_empty = not message.content and not getattr(message, "tool_call_chunks", None)
            if is_empty and getattr(message, "chunk_position", None) == "last":
                return
            self.open_messages[message.id] = OpenMessage(self, namespace, message, metadata)
        self.open_messages[message.id].add(message)
        if not isinstance(message, BaseMessageChunk):
            self.open_messages.pop(message.id).finish()

    def end_task(self, task_namespace: tuple[str, ...], result: Json) -> None:
        """Finishes the task's open replies. A reply cannot be finished earlier, because its usage comes in its last
        chunks and no chunk is marked as the last.
        """
        for message_id, message in list(self.open_messages.items()):
            if message.task == task_namespace[-1]:
                self.open_messages.pop(message_id).finish()
        if task_namespace in self.subgraphs:
            self.publish("lifecycle", task_namespace, {"event": lifecycle_event_of(result)})

    def finish(self) -> None:
        while self.open_messages:
            _, message = self.open_messages.popitem()
            message.finish()


def checkpoint_id_of(config: Json | None) -> Any:
    return config and config["configurable"].get("checkpoint_id")


def lifecycle_event_of(task_result: Json) -> str:
    if task_result.get("error"):
        return "failed"
    return "interrupted" if task_result.get("interrupts") else "completed"


class TextBlock(NamedTuple):
    kind: str
    block_index: int
    texts: list[str]


class OpenMessage:
    """A message that is being streamed as content blocks. Each block has a start event, deltas and a finish event."""

    def __init__(self, encoder: ChannelEncoder, namespace: tuple[str, ...], first: BaseMessage, metadata: Json) -> None:
        self.encoder = encoder
        self.namespace = namespace
        self.id = first.id
        self.task = metadata.get("langgraph_checkpoint_ns", "").rpartition("|")[2]
        self.chunks: list[Any] = []
        self.block_count = 0
        # The text or reasoning block that is open.
        self.text_block: TextBlock | None = None
        # The block index of each tool call. A call has two keys: its index in the chunks, and its id.
        self.call_blocks: dict[int | str | None, int] = {}
        fields = {"role": "ai" if isinstance(first, AIMessage) else first.type, "id": first.id, "metadata": {"langgraph_node": metadata.get("langgraph_node")}}
        if isinstance(first, ToolMessage):
            fields["tool_call_id"] = first.tool_call_id
        self.send("message-start", fields)

    def send(self, event: str, fields: Json) -> None:
        self.encoder.publish("messages", self.namespace, {"event": event, "message_id": self.id} | fields)

    def add(self, chunk: Any) -> None:
        self.chunks.append(chunk)
        for block in chunk.content_blocks:
            if block["type"] in ("text", "reasoning") and block.get(block["type"]):
                self.add_text(block["type"], block[block["type"]])
        for call_chunk in getattr(chunk, "tool_call_chunks", ()):
            if call_chunk["index"] not in self.call_blocks:
                self.call_blocks[call_chunk["index"]] = self.call_blocks[call_chunk["id"]] = self.open_call(call_chunk)
            if call_chunk["args"]:
                self.send("content-block-delta", {"index": self.call_blocks[call_chunk["index"]], "delta": {"type": "tool-call-delta", "args": call_chunk["args"]}})

    def add_text(self, kind: str, text: str) -> None:
        if not self.text_block or self.text_block.kind != kind:
            self.text_block = TextBlock(kind, self.open_block({"type": kind, kind: ""}), [])
        self.text_block.texts.append(text)
        self.send("content-block-delta", {"index": self.text_block.block_index, "delta": {"type": f"{kind}-delta", kind: text}})

    def open_call(self, call: Json) -> int:
        return self.open_block({"type": "tool_call_chunk", "id": call["id"], "name": call["name"], "args": ""})

    def open_block(self, content: Json) -> int:
        self.close_text_block()
        self.send("content-block-start", {"index": self.block_count, "content": content})
        self.block_count += 1
        return self.block_count - 1

    def close_text_block(self) -> None:
        if self.text_block:
            kind, index, texts = self.text_block
            self.send("content-block-finish", {"index": index, "content": {"type": kind, kind: "".join(texts)}})
            self.text_block = None

    def finish(self) -> None:
        self.close_text_block()
        first, *later_chunks = self.chunks
        merged: Any = first + later_chunks if later_chunks and isinstance(first, AIMessageChunk) else first
        for call in [*getattr(merged, "tool_calls", ()), *getattr(merged, "invalid_tool_calls", ())]:
            index = self.call_blocks[call["id"]] if call["id"] in self.call_blocks else self.open_call(call)
            self.send("content-block-finish", {"index": index, "content": call})
        fields = {"metadata": merged.response_metadata, "finish_reason": merged.response_metadata.get("finish_reason"), "usage": getattr(merged, "usage_metadata", None)}
        self.send("message-finish", {name: value for name, value in fields.items() if value is not None})
