"""Run many questions, and find out which method pays."""

from jh_graph.evals.cases import load_cases
from jh_graph.evals.evaluation import evaluate

__all__ = ["evaluate", "load_cases"]
