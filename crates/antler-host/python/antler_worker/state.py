"""A thread's state, history and updates, which only the graph can compute from the checkpoints."""

from typing import Any

from langgraph.errors import InvalidUpdateError
from langgraph.types import Command, PregelTask, Send, StateSnapshot, StateUpdate

from . import Json, graphs, to_json
from .checkpointer import Checkpointer
from .failures import Refusal
from .project import Project
from .wire import Call, Message


def config_with_checkpoint(request: Json) -> Any:
    config = graphs.config_for(request)
    config["configurable"] |= {name: value for name, value in request["checkpoint"].items() if value}
    return config


async def serve_get(project: Project, call: Call, request: Message) -> Message:
    config = config_with_checkpoint(request.head)
    async with graphs.open_graph(project, config, Checkpointer(call, request.head["thread_id"]), "threads.read") as graph:
        snapshot = await graph.aget_state(config, subgraphs=request.head["subgraphs"])
    if snapshot.created_at is None and (checkpoint_id := config["configurable"].get("checkpoint_id")):
        raise Refusal(404, f"Checkpoint with ID {checkpoint_id} not found")
    return Message("result", body=to_json.dumps(snapshot_json(snapshot)))


async def serve_history(project: Project, call: Call, request: Message) -> Message:
    config = config_with_checkpoint(request.head)
    before: Any = request.head["before"] and {"configurable": {"checkpoint_id": request.head["before"]}}
    async with graphs.open_graph(project, config, Checkpointer(call, request.head["thread_id"]), "threads.read") as graph:
        history = graph.aget_state_history(config, filter=request.head["filter"], before=before, limit=request.head["limit"])
        states = [to_json.dumps(snapshot_json(snapshot)) async for snapshot in history]
    return Message("result", body=b"[%b]" % b",".join(states))


async def serve_update(project: Project, call: Call, request: Message) -> Message:
    config = config_with_checkpoint(request.head)
    config["configurable"].setdefault("checkpoint_ns", "")
    checkpointer = Checkpointer(call, request.head["thread_id"])
    supersteps = [[StateUpdate(values_of(update), update.get("as_node")) for update in step] for step in request.head["supersteps"]]
    async with graphs.open_graph(project, config, checkpointer, "threads.update") as graph:
        try:
            saved = await graph.abulk_update_state(config, supersteps)
        except (InvalidUpdateError, ValueError, TypeError, KeyError) as error:
            raise Refusal(400, error) from error
        await report_latest_state(call, graph, checkpointer, config)
    return Message("result", body=to_json.dumps(checkpoint_json(saved)))


async def serve_report(project: Project, call: Call, request: Message) -> None:
    """Sends a thread's latest state to the server, after a run that ended without sending it."""
    config = graphs.config_for(request.head)
    checkpointer = Checkpointer(call, request.head["thread_id"])
    async with graphs.open_graph(project, config, checkpointer, "threads.read") as graph:
        await report_latest_state(call, graph, checkpointer, config)


async def report_latest_state(call: Call, graph: graphs.Graph, checkpointer: Checkpointer, config: Json) -> StateSnapshot:
    """Sends the thread's latest values and interrupts, so that the server can answer `GET /threads` without a worker.
    """
    checkpointer.reuses_latest = True
    without_checkpoint = {name: value for name, value in config["configurable"].items() if not name.startswith("checkpoint_")}
    latest = await graph.aget_state({"configurable": without_checkpoint})
    interrupts = {task.id: task.interrupts for task in latest.tasks if task.interrupts}
    if latest.created_at is not None:
        call.send("head", {"has_next": bool(latest.next), "interrupts": interrupts}, to_json.dumps(latest.values))
    return latest


def command_of(command: Json) -> Command[Any]:
    update = command.get("update")
    if isinstance(update, list) and all(isinstance(pair, list) and len(pair) == 2 and isinstance(pair[0], str) for pair in update):
        update = [tuple(pair) for pair in update]
    goto = command.get("goto") or []
    if not isinstance(goto, list):
        goto = [goto]
    targets = [Send(target["node"], target.get("input")) if isinstance(target, dict) else target for target in goto]
    return Command(update=update, goto=targets, resume=command.get("resume"))


def snapshot_json(snapshot: StateSnapshot) -> Json:
    checkpoint = checkpoint_json(snapshot.config) if snapshot.created_at else None
    parent = checkpoint_json(snapshot.parent_config)
    return {
        "values": snapshot.values,
        "next": snapshot.next,
        "tasks": [task_json(task) for task in snapshot.tasks],
        "metadata": checkpoint and {**(snapshot.metadata or {}), "thread_id": checkpoint["thread_id"]},
        "created_at": snapshot.created_at,
        "checkpoint": checkpoint,
        "parent_checkpoint": parent,
        "interrupts": snapshot.interrupts,
        "checkpoint_id": checkpoint and checkpoint["checkpoint_id"],
        "parent_checkpoint_id": parent and parent["checkpoint_id"],
    }


def task_json(task: PregelTask) -> Json:
    return {
        "id": task.id,
        "name": task.name,
        "path": task.path,
        "error": task.error if task.error is None or isinstance(task.error, str) else repr(task.error),
        "interrupts": task.interrupts,
        "checkpoint": None if isinstance(task.state, StateSnapshot) else checkpoint_json(task.state),
        "state": snapshot_json(task.state) if isinstance(task.state, StateSnapshot) else None,
        "result": task.result,
    }


def checkpoint_json(config: Any) -> Json | None:
    if not config:
        return None
    configurable = config["configurable"]
    return {"checkpoint_ns": ""} | {name: configurable[name] for name in ("thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint_map") if name in configurable}


def values_of(update: Json) -> Any:
    return command_of(update["command"]) if update.get("command") else update.get("values")
