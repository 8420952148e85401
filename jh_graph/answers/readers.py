"""What a solver is asked for, the answer that it states, and a file's expected answer."""

import re

from jh_graph.answers.answer import Answer, AnswerType
from jh_graph.answers.equality import group_answers
from jh_graph.answers.formats import LONGEST_PHRASE, answer_type, ask_for, built_in_name
from jh_graph.answers.markup import code_in, unwrapped
from jh_graph.answers.questions import asks_yes_or_no, find_options
from jh_graph.answers.replies import gives_no_answer, strip_thinking
from jh_graph.answers.statements import has_final_line, json_statement, own_turn, stated_answers

SENTENCE_END = re.compile(r"\n|(?<![A-Z])(?<!\b[A-Z][a-z])(?<!^\d)[.!?] +(?![a-z])|[。！？](?!$)")
# Signs that a statement says more than an answer. A false alarm only costs the extraction call.
_MORE_THAN_AN_ANSWER = re.compile(
    r"\b(?:is|are|was|were|has|have|will|would|because|since|which|if|not|but|above|it)\b|^I "
    r"|\S \(|, or |\s[-–—]\s[^\W\d]{2}|~~|\[\d\]|[，：是]|です|입니다|^[≈~]|^(?:about|approx)"
    r"|^[-+*/×÷$%.,\d ()]{3,}=[-+*/×÷$%.,\d ()=]+[A-Za-z ]*$"
    r"|(?i:^(?:yes|no)(?:[,.;:!]| and| or)"
    r"|^(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w{3,5}ty)[- ])"
)
_PLACEHOLDER = re.compile(
    r"[<\[(]?(?:the |your )?(?:final )?answer(?: alone| here)?[>\])]?|the (?:letter|number)"
    r"|.*in plain digits\W*|yes or no|\.\.\.",
    re.IGNORECASE,
)
_GOLD_YES_NO = {"y": "yes", "t": "yes", "1": "yes", "n": "no", "f": "no", "0": "no"}


def resolve_format(question: str, answer_format: str | AnswerType = "auto") -> str:
    """The format's name, with `auto` as `choice` or `yes_no` where the question shows it."""
    name = answer_format if isinstance(answer_format, str) else answer_format.name
    if name != "auto":
        return name
    if find_options(question):
        return "choice"
    return "yes_no" if asks_yes_or_no(question) else "auto"


def instruction_for(question: str, answer_format: str | AnswerType = "auto") -> str:
    """The text to add to a solver's question. A type that only hints is given the last line too."""
    instruction = answer_type(answer_format).instruction(question).strip()
    if not instruction or "final answer:" in instruction.lower():
        return instruction
    return f"{ask_for('the answer alone')} {instruction}"


def read_solution(
    text: str,
    question: str = "",
    answer_format: str | AnswerType = "auto",
    *,
    truncated: bool = False,
) -> Answer | None:
    """The answer that a solution states, or None if it needs the extraction call."""
    own_type, reply = answer_type(answer_format), strip_thinking(text)
    name = built_in_name(own_type)
    if name == "prose":
        return own_type.parse(reply, question)
    field = json_statement(reply)
    if field is not None:
        answer = parse(own_type, field, question)
        is_text = name and answer and answer.kind == "text"
        return None if is_text and is_sentence(field, question) else answer
    reply = own_turn(reply)
    takes_code = name in ("text", "exact") or (name == "auto" and not find_options(question))
    if takes_code and "```" in reply and not has_final_line(reply):
        return None if truncated else Answer(code_in(reply) or reply, "exact")
    statements = stated_answers(reply, question, truncated=truncated)
    if not statements:
        return None if truncated else _bare_answer(own_type, reply.strip(), question)
    parsed = [_parse_statement(own_type, stated, question) for stated in dict.fromkeys(statements)]
    answers = [answer for answer in parsed if answer]
    if len(answers) < len(parsed) or len(group_answers(answers, own_type)) > 1:
        return None
    return answers[-1]


def read_gold(
    text: str, question: str = "", answer_format: str | AnswerType = "auto"
) -> Answer | None:
    """An expected answer from a dataset or spreadsheet, or None if it doesn't fit the format."""
    own_type = answer_type(answer_format)
    name = built_in_name(own_type)
    if name not in ("auto", "number", "choice", "choices", "yes_no", "text"):
        return parse(own_type, text.strip(), question)
    label = re.split(r"(?:^|\s)####", text)[-1].strip()
    if resolve_format(question, own_type) == "yes_no":
        label = _GOLD_YES_NO.get(label.lower(), label)
    answer = own_type.parse(label, question)
    if answer or name not in ("auto", "number") or (name == "auto" and find_options(question)):
        return answer
    # The file's reader has settled the decimal mark, whatever the question's language.
    return own_type.parse(label, "") or (Answer(label) if label and name == "auto" else None)


def parse(own_type: AnswerType, stated: str, question: str) -> Answer | None:
    """The type's reading. A user's type gets the text without the markup around it."""
    if not stated or _PLACEHOLDER.fullmatch(stated[:100].rstrip(".") or stated[:3]):
        return None
    if built_in_name(own_type):
        return own_type.parse(stated, question)
    stated = unwrapped(stated)
    for text in dict.fromkeys((code_in(stated) or stated.removesuffix("."), stated)):
        try:
            answer = own_type.parse(text, question)
        except ValueError:  # As from int(stated).
            continue
        if answer is not None:
            return answer
    return None


def is_sentence(text: str, question: str) -> bool:
    """Whether text says more than an answer. In any language, a sentence repeats its question."""
    words = re.findall(r"\w+", text[:LONGEST_PHRASE])
    if len(words) > 8 or len(text) > 100:
        return True
    asked = question[-2000:].lower()
    repeats_question = any(len(word) > 3 and word in asked for word in words)
    has_number = re.search(r"\d", text) and sum(word.isalpha() for word in words if word[1:]) > 1
    if len(words) > 3 and (repeats_question or has_number or text.endswith(".")):
        return True
    return bool(
        SENTENCE_END.search(text) or _MORE_THAN_AN_ANSWER.search(text) or gives_no_answer(text)
    )


def _parse_statement(own_type: AnswerType, stated: str, question: str) -> Answer | None:
    """Free text accepts anything, so a sentence in place of an answer is turned away here."""
    name = built_in_name(own_type)
    if name != "exact" and re.fullmatch(r"<[^<>]+>", stated) and "<" not in question:
        stated = stated[1:-1]  # Small models add a placeholder's brackets.
    answer = parse(own_type, stated, question)
    if answer is None or name not in ("auto", "text") or answer.kind not in ("text", "exact"):
        return answer
    text = answer.value + "." if stated.endswith(".") else answer.value
    return answer if _is_delimited(stated) or not is_sentence(text, question) else None


def _is_delimited(stated: str) -> bool:
    text = unwrapped(stated).removesuffix(".")
    return text[:1] + text[-1:] in ("``", "[]", "()", "{}", "''", '""', "“”")


def _bare_answer(own_type: AnswerType, reply: str, question: str) -> Answer | None:
    """A reply that is nothing but the answer."""
    if "\n" in reply or len(reply) > LONGEST_PHRASE:
        return None
    answer = _parse_statement(own_type, reply, question)
    name = built_in_name(own_type)
    if (
        answer is None
        or _is_delimited(reply)
        or (name and answer.kind in ("number", "choice", "choices"))
    ):
        return answer
    words = len(reply.split())
    if name == "math":
        return None if re.search(r"^[A-Z][a-z]+ |\\boxed", reply) else answer
    ends_sentence = reply.endswith(("。", "?", ":")) or (words > 2 and reply.endswith((".", "!")))
    is_long = words > (3 if reply.istitle() or not name else 2)
    return None if is_long or ends_sentence or ": " in reply or "\\boxed" in reply else answer
