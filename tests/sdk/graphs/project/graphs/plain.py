"""Graphs for what the other files do not show: an input that is no object, and calls made without `await`."""

from typing import TypedDict

from langgraph.func import entrypoint
from langgraph.runtime import Runtime

from graphs.shapes import Logged, chain


@entrypoint()
def shout(text: str) -> str:
    return text.upper()


async def keep(state: Logged, runtime: Runtime):
    runtime.store.put(("kept",), "last", {"log": state["log"]})
    runtime.store.put(("kept",), "text", "no object")
    return {"log": [runtime.store.get(("kept",), key).value for key in ("last", "text")]}


blocking_store = chain(Logged, keep).compile()


def inner_step(_: Logged):
    return {"log": ["inner"]}


inner = chain(Logged, inner_step).compile()


def call_inner(_: Logged):
    return inner.invoke({"log": []})


outer = chain(Logged, call_inner).compile()


class Notes(TypedDict):
    notes: list[dict]


def revise(state: Notes):
    state["notes"][0]["edits"] += 1
    return {"notes": [*state["notes"], {"text": "new " * 100}]}


def extend(state: Notes):
    return {"notes": [*state["notes"], {"text": "more"}]}


in_place = chain(Notes, extend, revise).compile()
