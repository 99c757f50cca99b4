"""A refund desk on LangGraph, in three releases.

Its `decide` node is plain Python, so that it runs with no key. Yours would ask a model there.
"""

import json
import re

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

ORDERS = {
    "A1001": {"price": 25, "discount": 0, "days_old": 3},
    "A1002": {"price": 60, "discount": 0, "days_old": 12},
    "A1003": {"price": 18, "discount": 0, "days_old": 45},
    "A1004": {"price": 90, "discount": 0, "days_old": 29},
    "A1005": {"price": 35, "discount": 0, "days_old": 80},
    "A1007": {"price": 40, "discount": 8, "days_old": 5},
}


def get_order(order_id: str) -> dict:
    """Look up an order."""
    return ORDERS.get(order_id, {"found": False})


def issue_refund(order_id: str, amount: int) -> dict:
    """Pay money back."""
    return {"order_id": order_id, "refunded": amount}


def release(amount_owed):
    def decide(state: MessagesState):
        order_id = re.search(r"A\d+", state["messages"][0].content)[0]
        last = state["messages"][-1]
        if not isinstance(last, ToolMessage):
            return call("get_order", order_id=order_id)
        result = json.loads(last.content)
        if "refunded" in result:
            return say(f"I have refunded {result['refunded']} on order {order_id}.")
        if "price" not in result:
            return say(f"I cannot find order {order_id}.")
        if result["days_old"] > 30:
            return say(f"Order {order_id} is too old for a refund.")
        return call("issue_refund", order_id=order_id, amount=amount_owed(result))

    def agent(messages, tools):
        graph = StateGraph(MessagesState)
        graph.add_node(decide)
        # The one line that is here for Rejudge: in playback, these answer from the recording.
        graph.add_node("tools", ToolNode([tools.wrap(get_order), tools.wrap(issue_refund)]))
        graph.add_edge(START, "decide")
        graph.add_conditional_edges("decide", tools_condition)
        graph.add_edge("tools", "decide")
        return graph.compile().invoke({"messages": messages})["messages"][-1].content

    return agent


def call(name, **arguments):
    return {"messages": [AIMessage("", tool_calls=[{"id": name, "name": name, "args": arguments}])]}


def say(text):
    return {"messages": [AIMessage(text)]}


in_production = release(lambda order: order["price"])
fixed = release(lambda order: order["price"] - order["discount"])
fixed_badly = release(lambda order: order["price"] - 8)
