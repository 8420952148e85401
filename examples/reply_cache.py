"""With a reply cache, asking again costs nothing."""

import os

from jh_graph import create_jekyll_hyde

graph = create_jekyll_hyde(os.environ.get("JH_MODEL", "local"), cache="replies.db")

for _ in range(2):
    result = graph.invoke({"question": "What is 6 times 7?"})
    usage = result["usage"]
    print(f"{result['answer']}: {usage['calls']} calls paid, {usage['cached_calls']} cached")
