"""A refund desk that needs no model. It pauses for a person before a large refund, and keeps its total in the store."""

import re
from typing import Any, Literal

from langchain_core.messages import AIMessage
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

APPROVAL_ABOVE = 100


class Refund(MessagesState):
    amount: int


def read_request(state: Refund) -> Command[Literal["approve", "pay", "__end__"]]:
    number = re.search(r"\d+", state["messages"][-1].text)
    if not number:
        return Command(goto="__end__", update={"messages": [AIMessage("How much should I refund?")]})
    amount = int(number[0])
    return Command(goto="approve" if amount > APPROVAL_ABOVE else "pay", update={"amount": amount})


def approve(state: Refund) -> Command[Literal["pay", "__end__"]]:
    if interrupt(f"Approve a refund of {state['amount']}? Answer yes or no.") == "yes":
        return Command(goto="pay")
    return Command(goto="__end__", update={"messages": [AIMessage("The refund was declined.")]})


async def pay(state: Refund) -> dict[str, Any]:
    earlier = await get_store().aget(("refunds",), "total")
    total = state["amount"] + (earlier.value["amount"] if earlier else 0)
    await get_store().aput(("refunds",), "total", {"amount": total})
    return {"messages": [AIMessage(f"Refunded {state['amount']}. That makes {total} in all.")]}


graph = StateGraph(Refund).add_node(read_request).add_node(approve).add_node(pay).add_edge(START, "read_request").compile()
