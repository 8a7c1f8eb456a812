"""A LangGraph checkpointer backed by the server's database. Each call from the server creates its own instance."""

from __future__ import annotations

import asyncio
import builtins
import os
import threading
import uuid
from collections.abc import AsyncIterator, Coroutine, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver, ChannelVersions, Checkpoint, CheckpointMetadata, CheckpointTuple, copy_checkpoint, get_checkpoint_metadata

from . import Json, values
from .wire import Call, join_parts, split_parts

T = TypeVar("T")
CACHE = values.Cache()
ANCESTORS_PER_READ = 256


class Row(NamedTuple):
    """A checkpoint as the server sends it, with nothing deserialised."""

    fields: Json
    body: bytes
    writes: list[tuple[Json, bytes]]


class Checkpointer(BaseCheckpointSaver[str]):
    def __init__(self, call: Call, thread_id: str, flushes_each_checkpoint: bool = False) -> None:
        super().__init__()
        self.call = call
        self.thread_id = thread_id
        self.flushes_each_checkpoint = flushes_each_checkpoint
        # The names of the graph's `DeltaChannel`s, whose values are rebuilt by replaying writes.
        self.replayed_channels: set[str] = set()
        # The latest stored value by thread, namespace and channel. The next version is stored as a delta against it.
        self.delta_bases: dict[tuple[str, str, str], values.Value] = {}
        # Holds the root graph's last saved checkpoint, or nothing if a task has written since. This is a list so that
        # it stays shared when LangGraph makes a shallow copy of the checkpointer.
        self.latest: list[CheckpointTuple] = []
        # Set when the final state is reported, so that the checkpoint just saved is not read back from the server.
        self.reuses_latest = False

    def get_next_version(self, current: str | None, channel: None = None) -> str:
        counter = int(str(current or 0).partition("-")[0]) + 1
        # The random suffix stops two forks of a thread from generating the same version.
        return f"{counter:09}-{os.urandom(6).hex()}"

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        thread_id, namespace, checkpoint_id = ids_of(config)
        if self.reuses_latest and self.latest and self.is_own_root_graph(thread_id, namespace):
            [latest] = self.latest
            if checkpoint_id in (None, latest.checkpoint["id"]):
                return latest
        rows = await self.fetch_rows(thread_id, namespace=namespace, id=checkpoint_id, limit=1)
        return await self.to_tuple(thread_id, rows[0]) if rows else None

    async def alist(
        self, config: RunnableConfig | None, *, filter: Json | None = None, before: RunnableConfig | None = None, limit: int | None = None
    ) -> AsyncIterator[CheckpointTuple]:
        configurable = config["configurable"] if config else {}
        thread_id = str(configurable.get("thread_id", self.thread_id))
        before_id = before["configurable"].get("checkpoint_id") if before else None
        rows = await self.fetch_rows(thread_id, namespace=configurable.get("checkpoint_ns"), id=configurable.get("checkpoint_id"), before=before_id, metadata=filter or {}, limit=limit)
        for row in rows:
            yield await self.to_tuple(thread_id, row)

    async def aput(self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: ChannelVersions) -> RunnableConfig:
        thread_id, namespace, parent_id = ids_of(config)
        metadata = get_checkpoint_metadata(config, metadata)
        current_values = checkpoint["channel_values"]
        changes = []
        blobs = [values.compress(values.dump(self.serde, {**checkpoint, "channel_values": {}}))]
        stored = {}
        for channel in new_versions.keys() & current_values.keys():
            base = self.delta_bases.get((thread_id, namespace, channel))
            stored[channel], change = values.encode(self.serde, str(new_versions[channel]), current_values[channel], base)
            changes.append({"channel": channel, "version": stored[channel].version, "shape": stored[channel].shape, "base": change.base, "kept": change.reused_count})
            blobs.append(join_parts(map(values.compress, change.added)))
        replayed = self.replayed_channels | set(dict(metadata).get("counters_since_delta_snapshot") or ())  # type: ignore[call-overload]
        channels: dict[str, str | None] = {}
        for name, version in checkpoint["channel_versions"].items():
            if name in current_values:
                channels[name] = str(version)
            elif name in replayed:
                # `None` marks a `DeltaChannel` that is rebuilt from the writes of this checkpoint's ancestors, so
                # pruning must keep those ancestors.
                channels[name] = None
        row = {"namespace": namespace, "id": checkpoint["id"], "parent_id": parent_id, "metadata": metadata, "channels": channels}
        self.call.send("checkpoint", {"thread_id": server_id(thread_id), "checkpoint": row, "values": changes}, join_parts(blobs))

        for channel, value in stored.items():
            if old_base := self.delta_bases.get((thread_id, namespace, channel)):
                CACHE.discard((thread_id, namespace, channel, old_base.version))
            self.cache_value(thread_id, namespace, channel, value)
        saved = checkpoint_config(thread_id, namespace, checkpoint["id"])
        if self.is_own_root_graph(thread_id, namespace):
            parent = checkpoint_config(thread_id, "", parent_id) if parent_id else None
            self.latest[:] = [CheckpointTuple(saved, copy_checkpoint(checkpoint), metadata, parent, pending_writes=[])]
        if self.flushes_each_checkpoint:
            await self.call.request("checkpoints.flush")
        return saved

    async def aput_writes(self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = "") -> None:
        thread_id, namespace, checkpoint_id = ids_of(config)
        task_fields = {"namespace": namespace, "checkpoint_id": checkpoint_id, "task_id": task_id, "task_path": task_path}
        rows = [task_fields | {"index": WRITES_IDX_MAP.get(channel, index), "channel": channel} for index, (channel, _) in enumerate(writes)]
        bodies = (values.compress(values.dump(self.serde, value)) for _, value in writes)
        self.call.send("writes", {"thread_id": server_id(thread_id), "writes": rows}, join_parts(bodies))
        # Checkpoint ids sort by time. A late write to an older checkpoint of the root graph leaves the latest one valid.
        if not namespace and self.latest and (checkpoint_id or "") >= self.latest[0].checkpoint["id"]:
            self.latest.clear()

    async def aget_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Mapping[str, Any]:
        """Unlike the inherited method, this reads ancestors in pages, and deserialises only what these channels need."""
        thread_id, namespace, checkpoint_id = ids_of(config)
        histories: dict[str, Json] = {channel: {"writes": []} for channel in channels}
        remaining = set(channels)
        target = await self.fetch_rows(thread_id, namespace=namespace, id=checkpoint_id, limit=1) if channels else []
        ancestor_id = target[0].fields["parent_id"] if target else None
        page: dict[str, Row] = {}
        while ancestor_id and remaining:
            if ancestor_id not in page:
                page = {row.fields["id"]: row for row in await self.fetch_rows(thread_id, namespace=namespace, until=ancestor_id, limit=ANCESTORS_PER_READ)}
            if (row := page.get(ancestor_id)) is None:
                break
            for write, body in reversed(row.writes):
                if write["channel"] in remaining:
                    histories[write["channel"]]["writes"].append((write["task_id"], write["channel"], values.load(self.serde, body)))
            seeds = {channel: version for channel, version in row.fields["channels"].items() if version and channel in remaining}
            for channel, seed in (await self.channel_values(thread_id, namespace, seeds)).items():
                histories[channel]["seed"] = seed
                remaining.remove(channel)
            ancestor_id = row.fields["parent_id"]
        for history in histories.values():
            history["writes"].reverse()
        return histories

    async def adelete_thread(self, thread_id: str) -> None:
        await self.aprune([thread_id], strategy="delete")

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await self.request_maintenance("checkpoints.prune", {"thread_ids": [server_id(thread_id) for thread_id in thread_ids], "strategy": strategy})

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await self.request_maintenance("checkpoints.delete_runs", [server_id(run_id) for run_id in run_ids])

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await self.request_maintenance("checkpoints.copy", [server_id(source_thread_id), server_id(target_thread_id)])

    def is_own_root_graph(self, thread_id: str, namespace: str) -> bool:
        return thread_id == self.thread_id and not namespace

    async def request_maintenance(self, method: str, head: Any) -> None:
        self.delta_bases.clear()
        await self.call.request(method, head)

    async def fetch_rows(self, thread_id: str, **query: Any) -> builtins.list[Row]:
        found = await self.call.request("checkpoints.list", {"thread_id": server_id(thread_id), "query": query})
        # The response's body has each checkpoint's bytes, followed by the bytes of each of its writes.
        blobs = iter(split_parts(found.body))
        return [Row(fields, next(blobs), [(write, next(blobs)) for write in writes]) for fields, writes in found.head]

    async def to_tuple(self, thread_id: str, row: Row) -> CheckpointTuple:
        namespace = row.fields["namespace"]
        checkpoint = values.load(self.serde, row.body)
        versions = {channel: version for channel, version in row.fields["channels"].items() if version}
        checkpoint["channel_values"] = await self.channel_values(thread_id, namespace, versions)
        parent = checkpoint_config(thread_id, namespace, row.fields["parent_id"]) if row.fields["parent_id"] else None
        writes = [(write["task_id"], write["channel"], values.load(self.serde, body)) for write, body in row.writes]
        return CheckpointTuple(checkpoint_config(thread_id, namespace, row.fields["id"]), checkpoint, row.fields["metadata"], parent, writes)

    async def channel_values(self, thread_id: str, namespace: str, versions: dict[str, str]) -> Json:
        found = {channel: value for channel, version in versions.items() if (value := CACHE.get((thread_id, namespace, channel, version)))}
        if missing := {channel: version for channel, version in versions.items() if channel not in found}:
            response = await self.call.request("checkpoints.values", {"thread_id": server_id(thread_id), "namespace": namespace, "versions": missing})
            for fields, joined in zip(response.head, split_parts(response.body), strict=True):
                parts = [values.decompress(part) for part in split_parts(joined)]
                # The server counts compressed bytes, but `values.encode` compares `chain_bytes` with uncompressed sizes.
                saved_by_compression = max(0, sum(map(len, parts)) - len(joined))
                chain_bytes = fields["bytes"] + saved_by_compression + fields["rows"] * values.ROW_OVERHEAD_BYTES
                found[fields["channel"]] = values.Value(missing[fields["channel"]], fields["shape"], parts, chain_bytes)
        for channel, value in found.items():
            self.cache_value(thread_id, namespace, channel, value)
        return {channel: values.decode(self.serde, value) for channel, value in found.items()}

    def cache_value(self, thread_id: str, namespace: str, channel: str, value: values.Value) -> None:
        self.delta_bases[thread_id, namespace, channel] = value
        CACHE.put((thread_id, namespace, channel, value.version), value)

    # The blocking methods below are needed because a node that is not async runs in a thread, and its subgraphs call
    # the checkpointer from there.

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.run_blocking(self.aget_tuple(config))

    def list(self, config: RunnableConfig | None, *, filter: Json | None = None, before: RunnableConfig | None = None, limit: int | None = None) -> Iterator[CheckpointTuple]:
        async def collect() -> builtins.list[CheckpointTuple]:
            return [found async for found in self.alist(config, filter=filter, before=before, limit=limit)]

        return iter(self.run_blocking(collect()))

    def put(self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, new_versions: ChannelVersions) -> RunnableConfig:
        return self.run_blocking(self.aput(config, checkpoint, metadata, new_versions))

    def put_writes(self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = "") -> None:
        self.run_blocking(self.aput_writes(config, writes, task_id, task_path))

    def get_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Mapping[str, Any]:
        return self.run_blocking(self.aget_delta_channel_history(config=config, channels=channels))

    def run_blocking(self, work: Coroutine[Any, Any, T]) -> T:
        if threading.current_thread() is threading.main_thread():
            work.close()
            raise RuntimeError("an async node must await a graph's `ainvoke`: its `invoke` would block the event loop")
        return asyncio.run_coroutine_threadsafe(work, self.call.connection.loop).result()


def ids_of(config: RunnableConfig) -> tuple[str, str, str | None]:
    configurable = config["configurable"]
    return str(configurable["thread_id"]), configurable.get("checkpoint_ns") or "", configurable.get("checkpoint_id") or None


def checkpoint_config(thread_id: str, namespace: str, checkpoint_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}}


def server_id(name: str) -> str:
    """Maps an id to a UUID. The server's ids are UUIDs, but a node may invoke a graph with any string as its thread id.
    """
    try:
        return str(uuid.UUID(name))
    except ValueError:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, name))
