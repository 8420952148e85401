"""The graph in an LCEL chain: a prompt feeds it, and the next step takes its answer."""

import os
from operator import itemgetter

from langchain_core.prompts import ChatPromptTemplate

from jh_graph import create_jekyll_hyde

graph = create_jekyll_hyde(os.environ.get("JH_MODEL", "local"))
prompt = ChatPromptTemplate([("user", "What is {a} times {b}?")])
chain = prompt | graph | itemgetter("answer")

print(chain.invoke({"a": 6, "b": 7}))
