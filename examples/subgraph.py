"""The graph as a node in yours, which sends weakly supported answers to a person."""

import os

from langgraph.graph import START, StateGraph
from typing_extensions import TypedDict

from jh_graph import create_jekyll_hyde


class Ticket(TypedDict, total=False):
    question: str  # The subgraph reads this key,
    answer: str  # and writes these two.
    support: dict
    reply: str


def respond(ticket: Ticket) -> Ticket:
    sure = ticket["support"]["level"] == "unanimous"
    return {"reply": ticket["answer"] if sure else "A colleague will get back to you."}


app = (
    StateGraph(Ticket)
    .add_node("solve", create_jekyll_hyde(os.environ.get("JH_MODEL", "local")))
    .add_node(respond)
    .add_edge(START, "solve")
    .add_edge("solve", "respond")
    .compile()
)

print(app.invoke({"question": "What is 6 times 7?"})["reply"])
