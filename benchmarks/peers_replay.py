"""The provider of the peer benchmark: the same recorded solutions, in each library's format."""

import json
import random
import re
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

from benchmarks.recorded import load_date_samples, load_judgments, load_role_play
from tests.provider import Request, Say, count_tokens


@dataclass(frozen=True)
class Question:
    """`samples` are solutions with their answers, in the order of serving."""

    text: str
    gold: str
    samples: list[tuple[str, str]]

    def read(self, chosen: str) -> str:
        """The answer of a chosen solution. An answer, as DSPy returns, stands for itself."""
        return dict(self.samples).get(chosen.strip(), chosen)


@dataclass(frozen=True)
class Assumptions:
    call_seconds: float
    token_seconds: float
    review_tokens: int  # The length of a judge's verdict or a critique.
    consistency: float  # How often the judge picks the same solution in both orders.


@dataclass(frozen=True)
class Served:
    start: float
    seconds: float
    tokens: int


NO_ANSWER = "unknown"
WARM_UP = Question("What is six times seven, as a warm-up?", "42", [("The answer is 42.", "42")])


def date_questions(data_dir: Path) -> list[Question]:
    files = load_date_samples(data_dir)
    questions = []
    for rows in zip(files["gpt35_date_cot1"], files["gpt35_date_cot2"], strict=True):
        samples = [
            (reply.strip(), _last_date(parsed))
            for row in rows
            for reply, parsed in zip(row.replies, row.parsed, strict=True)
        ]
        random.Random(rows[0].question).shuffle(samples)
        questions.append(Question(rows[0].question, rows[0].gold, samples))
    return questions


def _last_date(parsed: str) -> str:
    # For a reply with no "A:" line, the publishers' reading is its whole text.
    dates = re.findall(r"(\d\d?)/(\d\d?)/(\d{4})", parsed)
    return "{:0>2}/{:0>2}/{}".format(*dates[-1]) if dates else NO_ANSWER


def gsm8k_questions(data_dir: Path) -> list[Question]:
    return [
        Question(r.question, r.gold, [(log.solution, log.pred) for log in (r.neutral, r.persona)])
        for r in load_role_play(data_dir)["gsm8k"]
    ]


def assume(data_dir: Path, call_seconds: float, token_seconds: float) -> Assumptions:
    """The simulated reviews take their length and consistency from recorded GPT-4 verdicts."""
    pairs = load_judgments(data_dir)
    length = median(count_tokens(verdict.reply) for pair in pairs for verdict in pair)
    consistency = mean({first.label, second.label} == {"A", "B"} for first, second in pairs)
    return Assumptions(call_seconds, token_seconds, round(length), consistency)


class Replay:
    """A `Provider.respond` for one method's run, which notes every call by question."""

    def __init__(self, questions: list[Question], assumed: Assumptions) -> None:
        self.served: dict[str, list[Served]] = defaultdict(list)
        self._questions = sorted([*questions, WARM_UP], key=lambda q: -len(q.text))
        self._assumed = assumed
        self._drawn: Counter[str] = Counter()
        self._verdicts: Counter[str] = Counter()

    def __call__(self, request: Request) -> Say:
        prompt = "".join(message["content"] for message in request.messages)
        question = next(q for q in self._questions if q.text in prompt)
        texts = [self._reply(request, question) for _ in range(request.body.get("n") or 1)]
        # As at OpenAI, the choices of one request are written in parallel and share one prompt.
        sent, written = count_tokens(prompt), [count_tokens(text) for text in texts]
        seconds = self._assumed.call_seconds + self._assumed.token_seconds * max(written)
        self.served[question.text].append(Served(time.monotonic(), seconds, sent + sum(written)))
        return Say(raw=_completion(request.model, texts, sent, sum(written)), delay=seconds)

    def _reply(self, request: Request, question: Question) -> str:
        if request.role == "persona":
            return '{"job": "Mathematician"}'
        if request.role == "personas":
            count = int(re.search(r"Name (\d+) different", request.text)[1])
            return json.dumps({"jobs": [f"Specialist of kind {n}" for n in range(count)]})
        if request.role == "extraction":
            shown = [sample for sample in question.samples if sample[0] in request.text]
            return max(shown, key=lambda sample: len(sample[0]))[1]
        if request.role == "judge":
            return f"{self._review()} {self._verdict(request, question)}"
        if request.text == "Rate the above response:":
            return "8"
        if "Please provide your critique" in request.text:
            return self._review()
        # A solution. A synthesis is simulated by one more of them.
        solution, answer = question.samples[self._drawn[question.text] % len(question.samples)]
        self._drawn[question.text] += 1
        if field := re.search(r"<(plan|rationale)>", request.system):
            # DSPy asks for the answer in a field, in place of the recorded last line.
            reasoning = solution.partition("\nA: ")[0]
            answer = "?" if answer == NO_ANSWER else answer  # `majority` then skips it, as we do.
            return f"<{field[1]}>\n{reasoning}\n</{field[1]}>\n\n<answer>\n{answer}\n</answer>"
        if request.question != request.text and answer != NO_ANSWER:
            # We ask for a last line, which is simulated in the same way.
            reasoning = solution.partition("\nA: ")[0]
            return f"{reasoning}\nFinal answer: {answer}"
        return solution

    def _review(self) -> str:
        # A whole sentence, or a label after it would only be mentioned.
        return "Hmm " * (self._assumed.review_tokens - 1) + "Hmm."

    def _verdict(self, request: Request, question: Question) -> str:
        attempt = self._verdicts[question.text] // 2
        self._verdicts[question.text] += 1
        steady = random.Random(f"{question.text}{attempt}").random() < self._assumed.consistency
        return request.labels[steady and request.answers[1] < request.answers[0]]


def _completion(model: str, texts: list[str], sent: int, written: int) -> str:
    choices = [
        {"index": n, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        for n, text in enumerate(texts)
    ]
    usage = {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 0, "model": model}
    return json.dumps({**head, "choices": choices, "usage": usage})
