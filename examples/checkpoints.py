"""A run that survives being killed: run this again, and it goes on from its last finished step.

Needs `pip install langgraph-checkpoint-sqlite`.
"""

import os

from langgraph.checkpoint.sqlite import SqliteSaver

from jh_graph import create_jekyll_hyde

with SqliteSaver.from_conn_string("checkpoints.db") as saver:
    graph = create_jekyll_hyde(os.environ.get("JH_MODEL", "local"), checkpointer=saver)
    thread = {"configurable": {"thread_id": "ticket-1"}}
    unfinished = graph.get_state(thread).next
    result = graph.invoke(None if unfinished else {"question": "What is 6 times 7?"}, thread)

print(result["answer"])
