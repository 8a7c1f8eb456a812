"""A channel's value as a list of serialised parts, so that a new version stores only the parts that changed."""

import zlib
from collections import OrderedDict
from typing import Any, NamedTuple

from langgraph.checkpoint.serde.base import SerializerProtocol

# The approximate overhead, in bytes, of reading one more row in a chain of deltas.
ROW_OVERHEAD_BYTES = 64
MAX_CACHE_BYTES = 64 << 20
# The approximate memory that Python's own objects take for a cached value, and for each of its parts.
CACHE_ENTRY_OVERHEAD_BYTES = 512
CACHE_PART_OVERHEAD_BYTES = 48
# Only parts of these sizes are compressed. A smaller part would shrink too little, and compressing a larger one would
# block the event loop.
COMPRESSED_SIZES = range(512, 1 << 20)

Key = tuple[str, str, str, str]
"""A thread, a namespace, a channel and a version."""


class Value(NamedTuple):
    version: str
    shape: str
    parts: list[bytes]
    # The total size of the stored rows that must be read to rebuild this version, including their overhead.
    chain_bytes: int


class Change(NamedTuple):
    """A value as it is stored: the first `reused_count` parts of the version `base`, and then `added`."""

    base: str | None
    reused_count: int
    added: list[bytes]


def dump(serde: SerializerProtocol, item: Any) -> bytes:
    kind, data = serde.dumps_typed(item)
    return b"%b\0%b" % (kind.encode(), data)


def compress(part: bytes) -> bytes:
    """Compresses a part if that makes it smaller. A leading NUL byte marks a compressed part."""
    if len(part) not in COMPRESSED_SIZES:
        return part
    compressed = b"\0" + zlib.compress(part, level=1)
    return min(part, compressed, key=len)


def decompress(part: bytes) -> bytes:
    return zlib.decompress(part[1:]) if part.startswith(b"\0") else part


def load(serde: SerializerProtocol, part: bytes) -> Any:
    kind, _, data = decompress(part).partition(b"\0")
    return serde.loads_typed((kind.decode(), data))


def encode(serde: SerializerProtocol, version: str, value: Any, previous: Value | None) -> tuple[Value, Change]:
    """Encodes `value` as a delta against `previous`, or in full if the chain of deltas would exceed twice the value's
    size. Every item is serialised again and compared as bytes, because a node may have changed it in place.
    """
    # A list of numbers is serialised whole, because each number would make a tiny part.
    if type(value) is list and value and not isinstance(value[0], int | float):
        shape, parts = "list", [dump(serde, item) for item in value]
    elif type(value) is dict:
        shape, parts = "dict", [dump(serde, item) for entry in value.items() for item in entry]
    else:
        shape, parts = "whole", [dump(serde, value)]
    size = sum(map(len, parts))
    if previous and previous.shape == shape:
        reused_count = common_prefix_length(previous.parts, parts)
        chain_bytes = previous.chain_bytes + ROW_OVERHEAD_BYTES + sum(map(len, parts[reused_count:]))
        if reused_count and chain_bytes <= 2 * size:
            return Value(version, shape, parts, chain_bytes), Change(previous.version, reused_count, parts[reused_count:])
    return Value(version, shape, parts, ROW_OVERHEAD_BYTES + size), Change(None, 0, parts)


def common_prefix_length(old_parts: list[bytes], new_parts: list[bytes]) -> int:
    for index, (old, new) in enumerate(zip(old_parts, new_parts, strict=False)):
        if old != new:
            return index
    return min(len(old_parts), len(new_parts))


def decode(serde: SerializerProtocol, value: Value) -> Any:
    items = [load(serde, part) for part in value.parts]
    if value.shape == "dict":
        # Keys and values alternate. A tuple is deserialised as a list, which cannot be a key, so it is converted back.
        return {tuple(key) if isinstance(key, list) else key: item for key, item in zip(items[::2], items[1::2], strict=True)}
    return items if value.shape == "list" else items[0]


class Cache:
    """The most recently used values. Only versions with a random suffix, which follows a `-`, are cached, because such
    a version is never reused for another value.
    """

    def __init__(self) -> None:
        self.values: OrderedDict[Key, Value] = OrderedDict()
        self.size = 0

    def get(self, key: Key) -> Value | None:
        return self.values.get(key)

    def put(self, key: Key, value: Value) -> None:
        self.discard(key)
        if "-" in value.version:
            self.values[key] = value
            self.size += self.estimated_size(value)
        while self.size > MAX_CACHE_BYTES:
            self.discard(next(iter(self.values)))

    def discard(self, key: Key) -> None:
        if value := self.values.pop(key, None):
            self.size -= self.estimated_size(value)

    @staticmethod
    def estimated_size(value: Value) -> int:
        return value.chain_bytes + CACHE_ENTRY_OVERHEAD_BYTES + CACHE_PART_OVERHEAD_BYTES * len(value.parts)
