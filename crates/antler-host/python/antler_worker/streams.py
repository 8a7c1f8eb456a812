"""Encodes what a graph streams as the events of the run's stream modes."""

from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, BaseMessageChunk, message_chunk_to_message

from . import Json, to_json
from .state import checkpoint_json
from .wire import Call

GRAPH_MODES = {"values", "updates", "custom", "tasks", "checkpoints", "debug", "tools"}


class Part(NamedTuple):
    namespace: tuple[str, ...]
    mode: str
    data: Any


class ModeEncoder:
    def __init__(self, call: Call, run: Json) -> None:
        self.call = call
        self.modes = set(run["stream_mode"])
        self.includes_subgraphs = run["subgraphs"]
        self.graph_modes = self.modes & GRAPH_MODES
        if self.modes & {"messages", "messages-tuple"}:
            self.graph_modes.add("messages")
        # The latest token's event, without its content. The server keeps the same data as a template for the next
        # tokens.
        self.token_template: tuple[str, Json, Json] | None = None
        self.partial_messages: dict[str | None, Any] = {}

    def publish(self, name: str, data: Any) -> None:
        self.call.send("event", name, to_json.dumps(data))

    def encode(self, part: Part) -> None:
        namespace, mode, data = part
        if mode not in self.graph_modes or (namespace and not self.includes_subgraphs):
            return
        suffix = "".join(f"|{segment}" for segment in namespace)
        if mode == "messages":
            if "messages-tuple" in self.modes:
                self.publish_tuple(f"messages{suffix}", *data)
            if "messages" in self.modes:
                self.publish_partial(*data)
        elif mode == "checkpoints":
            self.publish(mode + suffix, without_secrets(data))
        elif mode == "debug" and data["type"] == "checkpoint":
            self.publish(mode + suffix, data | {"payload": debug_checkpoint(data["payload"])})
        else:
            self.publish(mode + suffix, data)

    def publish_tuple(self, name: str, message: BaseMessage, metadata: Json) -> None:
        """Publishes a `messages-tuple` event. A reply's tokens mostly differ only in their content, so the other fields
        are encoded and sent once, as a template.
        """
        template = (name, {**vars(message), **(message.model_extra or {}), "content": None}, metadata)
        content = to_json.dumps(message.content)
        if self.token_template == template:
            self.call.send_batched("token", content)
            return
        self.token_template = template
        # An event's JSON is `[{"content":CONTENT,OTHER_FIELDS},METADATA]`. The template is the text around `CONTENT`.
        other_fields = to_json.dumps(message.model_dump(exclude={"content"})).removeprefix(b"{")
        after_content = b",%b,%b]" % (other_fields, to_json.dumps(metadata))
        self.call.send("template", [name, '[{"content":'], after_content)
        self.call.send("token", None, content)

    def publish_partial(self, message: BaseMessage, metadata: Json) -> None:
        if message.id not in self.partial_messages:
            self.publish("messages/metadata", {message.id: {"metadata": metadata}})
        if isinstance(message, BaseMessageChunk):
            earlier = self.partial_messages.get(message.id)
            self.partial_messages[message.id] = earlier + message if earlier else message
            self.publish("messages/partial", [message_chunk_to_message(self.partial_messages[message.id])])
        else:
            self.partial_messages[message.id] = None
            self.publish("messages/complete", [message])


def without_secrets(checkpoint: Json) -> Json:
    """Reduces a checkpoint's configs to their ids, because a full config also contains the callbacks, the user and the
    request headers.
    """
    reduced = dict(checkpoint)
    for name in ("config", "parent_config"):
        config = checkpoint.get(name)
        reduced[name] = {"configurable": checkpoint_json(config)} if config else config
    return reduced


def debug_checkpoint(checkpoint: Json) -> Json:
    """Converts the payload of a `debug` checkpoint event for clients. If a task runs a subgraph, its `state` is the
    subgraph's config, which is replaced by the ids of the subgraph's checkpoint.
    """
    tasks = [task | {"checkpoint": checkpoint_json(task["state"]), "state": None} if task.get("state") else task for task in checkpoint["tasks"]]
    return without_secrets(checkpoint) | {"checkpoint": checkpoint_json(checkpoint["config"]), "parent_checkpoint": checkpoint_json(checkpoint.get("parent_config")), "tasks": tasks}
