"""ChatJekyllHyde in place of the model of a retrieval chain."""

import os

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnablePassthrough

from jh_graph import ChatJekyllHyde

NOTES = ["A crate holds 6 boxes.", "A box holds 7 jars.", "The depot opens at nine."]


def retrieve(question: str) -> str:
    """Stands where your retriever does."""
    words = set(question.lower().rstrip("?").split()) & {"crate", "jars", "depot"}
    return "\n".join(note for note in NOTES if any(word in note for word in words))


prompt = ChatPromptTemplate(
    [("system", "Answer from these notes:\n{context}"), ("user", "{question}")]
)
chain = (
    {"context": retrieve, "question": RunnablePassthrough()}
    | prompt
    | ChatJekyllHyde(os.environ.get("JH_MODEL", "local"))
    | StrOutputParser()
)

for text in chain.stream("How many jars are in a crate?"):
    print(text)
