"""A LangGraph store backed by the server's database."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchItem, SearchOp
from pydantic import BaseModel

from . import Json, worker
from .wire import SCOPE, Call

# LangGraph's stores accept any value, despite their type hints. The server's store accepts only JSON objects, so other
# values are wrapped under this key.
WRAPPER_KEY = "__root__"


class Store(BaseStore):
    supports_ttl = True

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        operations = list(ops)
        with send(operations) as call:
            return list(map(result_of, operations, call.receive_blocking().head))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        operations = list(ops)
        with send(operations) as call:
            return list(map(result_of, operations, (await call.receive()).head))


STORE = Store()


def send(operations: list[Op]) -> Call:
    return worker.CONNECTION.open("store", {"scope": SCOPE.get(), "operations": [encode(operation) for operation in operations]})


def encode(op: Op) -> Json:
    if isinstance(op, PutOp):
        if op.value is None:
            return {"delete": {"namespace": op.namespace, "key": op.key}}
        value = op.value if isinstance(op.value, Mapping | BaseModel) else {WRAPPER_KEY: op.value}
        return {"put": {"namespace": op.namespace, "key": op.key, "value": value, "index": [] if op.index is False else op.index, "ttl_minutes": op.ttl}}
    if isinstance(op, ListNamespacesOp):
        paths = {condition.match_type: condition.path for condition in op.match_conditions or ()}
        return {"namespaces": {"prefix": paths.get("prefix", ()), "suffix": paths.get("suffix", ()), "max_depth": op.max_depth, "limit": op.limit, "offset": op.offset}}
    # LangGraph defaults `refresh_ttl` to True, so True is sent as `None` to let the server's setting decide.
    refresh_ttl = None if op.refresh_ttl else False
    if isinstance(op, GetOp):
        return {"get": {"namespace": op.namespace, "key": op.key, "refresh_ttl": refresh_ttl}}
    return {"search": {"prefix": op.namespace_prefix, "filter": op.filter or {}, "query": op.query, "limit": op.limit, "offset": op.offset, "refresh_ttl": refresh_ttl}}


def result_of(op: Op, response: Any) -> Result:
    if isinstance(op, SearchOp):
        return [SearchItem(**item_fields(item)) for item in response]
    if isinstance(op, ListNamespacesOp):
        return [tuple(namespace) for namespace in response]
    return Item(**item_fields(response)) if response else None


def item_fields(item: Json) -> Json:
    value = item["value"][WRAPPER_KEY] if list(item["value"]) == [WRAPPER_KEY] else item["value"]
    return item | {"value": value} | {name: datetime.fromisoformat(item[name]) for name in ("created_at", "updated_at")}
