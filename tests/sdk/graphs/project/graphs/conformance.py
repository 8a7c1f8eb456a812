"""Runs LangGraph's conformance tests on the checkpointer that the server gives a node."""

from typing import TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.conformance import checkpointer_test, validate

from graphs.shapes import chain


class Report(TypedDict):
    results: dict


async def check(_: Report, config: RunnableConfig):
    @checkpointer_test(name="Antler")
    async def checkpointer():
        yield config["configurable"]["__pregel_checkpointer"]

    report = await validate(checkpointer)
    return {"results": {name: [result.tests_passed, result.failures] for name, result in report.results.items()}}


conformance = chain(Report, check).compile()
