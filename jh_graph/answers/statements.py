"""Where a reply states its answer. What the statement means is for the answer type to say."""

import json
import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

from jh_graph.answers.equality import same_answer
from jh_graph.answers.markup import closing_brace, code_in, plain
from jh_graph.answers.quantities import parse_quantity
from jh_graph.answers.replies import load_json

_FINAL = re.compile(r"\bfinal[ \xa0]answer(?:[*_]{0,2} ?[:：]|[*_]{0,2}(?=\n))", re.IGNORECASE)
_OTHER = re.compile(
    r"(?P<label>^[#*_ ]{0,6}(?:correct )?answer[*_]{0,2}[:：]|^#### (?=[-\d])|<answer>)"
    r"|\bthe\s(?:final\s|correct\s)?answer\sis\b[*_]{0,2}:?",
    re.IGNORECASE | re.MULTILINE,
)
# What may stand before a closing "the answer is": nothing, or a word that concludes.
_CONCLUDES = re.compile(r"(?:\A|[.\n]|\b(?:so|therefore|thus|hence),?)[\s*_#]*\Z", re.IGNORECASE)
_NEXT_TURN = re.compile(r"(?:^[#* ]{0,4}(?:Q|Question|Problem|User)|\bHuman):", re.MULTILINE)
_BOX = re.compile(r"\\boxed ?\{(?!\})")
# A box after a digit, a sign or a LaTeX command is only a part of the answer.
_PART_OF_MORE = re.compile(
    r"(?:[\dπ]|[^\w\s=:：,，.。;$*(\[\\]|!=|(?<!\*)\*|\bnot"
    r"|\\(?!displaystyle|q?quad|therefore|implies|Rightarrow)[A-Za-z]+)(?:[ $(]|\\[,;( ])*\Z"
)
_LETTER = re.compile(r"(?<![A-Za-z])(?:[A-HJ-Z]|[b-h]|a(?! )|I(?! [a-z]|['’]))(?![A-Za-z])")
_RETRACTS = re.compile(
    r"\b(?:wait|actually|correction|mistake|oops|on second thought|however|instead)\b",
    re.IGNORECASE,
)
_ANSWER_KEY = r"(?:final[ _]?)?answer"
_ABOUT_THE_ANSWER = (
    r"reason(?:ing)?|explanation|thoughts?|thinking|steps|rationale|analysis|confidence"
)
_OWN_KEYS = re.compile(rf'"(?:{_ABOUT_THE_ANSWER}|{_ANSWER_KEY})"\s*+:', re.IGNORECASE)
_OPENS_JSON = re.compile(rf"^ {{0,4}}\{{\s*+{_OWN_KEYS.pattern}", re.IGNORECASE | re.MULTILINE)
_LAST_FIELD = re.compile(rf'"{_ANSWER_KEY}"\s*+:\s*+(?:"(?:[^"\\]|\\.)*+"|[^\s"{{}}]++)\s*+\}}\Z')
_MOST = 20  # A reply with more statements than this is going round in circles.


@dataclass(frozen=True)
class Statement:
    text: str
    after: str  # The rest of the reply.
    is_finished: bool  # False if the reply stops inside it.


def own_turn(reply: str) -> str:
    """The reply without the further questions that a model makes up after its answer."""
    first = _FINAL.search(reply) or _OTHER.search(reply)
    turn = first and _NEXT_TURN.search(reply, first.end())
    return reply[: turn.start()] if turn else reply


def has_final_line(reply: str) -> bool:
    return bool(_FINAL.search(reply))


def json_statement(reply: str) -> str | None:
    """The `answer` field of the JSON that ends a reply, or a whole reply that is other JSON."""
    body = reply.removesuffix("```").rstrip()
    if not body.endswith("}"):
        return None
    start = max((found.start() for found in _OPENS_JSON.finditer(body)), default=None)
    field = _LAST_FIELD.search(body, max(len(body) - 20_000, 0))
    if (
        start is not None
        and field
        and not re.search(r'[,{]\s*"\w+"\s*:', _OWN_KEYS.sub("", body[start:]))
    ):
        # Reasoning often breaks its string with quotes, so only the last field is loaded.
        record = load_json("{" + field[0])
    else:
        record = load_json(reply) or (None if start is None else load_json(body[start:]))
    if not isinstance(record, dict):
        return None
    data = [key for key in record if not re.fullmatch(_ABOUT_THE_ANSWER, key, re.IGNORECASE)]
    if len(data) == 1 and re.fullmatch(_ANSWER_KEY, data[0], re.IGNORECASE):
        return as_text(record[data[0]])
    return code_in(reply) or reply if data else ""


def as_text(value: Any) -> str:
    """A JSON value as it would be stated."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can spell half a surrogate pair.
    return "" if value is None else json.dumps(value, ensure_ascii=False, default=float)


def stated_answers(reply: str, question: str, *, truncated: bool) -> list[str]:
    """Each statement that counts. They give an answer only if all of them say the same."""
    if marks := list(islice(_FINAL.finditer(reply), _MOST + 1)):
        # "Let us find the final answer:" counts only where no line opens with those words.
        found = [_statement(reply, mark) for mark in list(filter(_opens_line, marks)) or marks]
        # A heading with no answer under it, or the instruction quoted, states nothing.
        found = [each for each in found if each.text and not _FINAL.search(each.text)]
        if not found or len(marks) > _MOST or not _stands(found[-1], question, truncated=truncated):
            return []
        return [each.text for each in found]
    marks = list(islice(_OTHER.finditer(reply), _MOST + 1))
    boxes = list(islice(_BOX.finditer(reply), _MOST + 1))
    if len(marks) + len(boxes) > _MOST or not (marks or boxes):
        return []
    if not marks:
        return _boxed(reply, boxes, truncated=truncated)
    found = [_statement(reply, mark) for mark in marks]
    last, before = found[-1], reply[max(marks[-1].start() - 30, 0) : marks[-1].start()]
    if not marks[-1]["label"] and not _CONCLUDES.search(before):
        return _boxed(reply, boxes, truncated=truncated) if boxes else []
    closes = not re.search(r"[^\W_]", last.after)
    if truncated:  # No extraction call follows, so an answer that came first may count.
        closes = (closes or not before) and _stands(last, question, truncated=True)
    return [each.text for each in found] if closes else []


def _opens_line(mark: re.Match[str]) -> bool:
    before = mark.string[max(mark.start() - 10, 0) : mark.start()].rpartition("\n")[2]
    return not re.search(r"[^\W_]", before)


def _statement(reply: str, mark: re.Match[str]) -> Statement:
    rest = reply[mark.end() :]
    line_so_far = reply[max(mark.start() - 6, 0) : mark.end()].rpartition("\n")[2]
    in_bold = line_so_far.count("**") % 2 == 1
    if in_bold and rest.startswith("**"):
        rest, in_bold = rest[2:], False
    is_below = rest.lstrip(" ").startswith("\n")
    if rest.startswith(('"', "”", "`")) and reply[: mark.start()].endswith(('"', "“", "`")):
        rest = rest[1:] if _opens_line(mark) else ""  # Else it only quotes the instruction.
    rest = rest.lstrip()
    if mark[0].lower() == "<answer>":
        text, closing, after = rest.partition("</answer>")
        return Statement(text.strip(), after, bool(closing))
    for opening, closing in (("```", "```"), ("$$", "$$"), ("\\[", "\\]")):
        end = rest.find(closing, len(opening)) + len(closing) if rest.startswith(opening) else 0
        if end > len(opening) and "\n" in rest[:end]:
            return Statement(rest[:end], rest[end:], is_finished=True)
    # An answer that starts below its label, or with an open bracket, may take several lines.
    first_line = rest.partition("\n")[0].rstrip()
    runs_on = is_below or first_line.endswith(("{", "[", ",", ":"))
    text, line_end, after = rest.partition("\n\n" if runs_on else "\n")
    text = text.strip()
    if line_so_far.lower().startswith(('"final', "“final")) and text.count('"') < 2:
        text = text.rstrip('"”')
    if in_bold:
        text = "".join(text.rsplit("**", 1))
    if not mark[0].endswith(":") and not text.endswith(".."):
        text = text.removesuffix(".")  # The full stop of "The answer is ...".
    text = re.sub(r"(?i)^the (?:final |correct )?answer is:? ", "", text)
    return Statement(text, line_end + after, bool(line_end))


def _stands(statement: Statement, question: str, *, truncated: bool) -> bool:
    """Whether nothing after a statement may add to it or take it back."""
    if truncated and not statement.is_finished:
        return False
    after = statement.after.strip()
    if not re.search(r"[^\W_]", after):
        return True
    # A remark may follow only a number or a letter, where a rival to it would show.
    said = plain(statement.text[:200])
    if len(after) > 200 or not (parse_quantity(said) or re.fullmatch(r"\(?[A-Z]\)?", said)):
        return False
    is_apart = statement.after.startswith("\n\n") or after.endswith((".", "!"))
    if _is_in_the_words_of(question, after):
        after = _without_repeats(after, said)
    has_number = any(map(str.isnumeric, after)) or any(
        map(parse_quantity, re.findall(r"\w+", after))
    )
    return is_apart and not (has_number or _LETTER.search(after) or _RETRACTS.search(after))


def _is_in_the_words_of(question: str, remark: str) -> bool:
    """In any language, that is how an answer is restated, and a correction is not."""
    asked = question[-2000:].casefold()
    known = [word in asked for word in re.findall(r"[^\W\d_]{4,}", remark.casefold())]
    return 2 * sum(known) > len(known)


def _without_repeats(remark: str, said: str) -> str:
    """The same number, written the same way, is no rival. `5 thousand` is another number."""
    number = parse_quantity(said)

    def unless_another(repeat: re.Match[str]) -> str:
        again = parse_quantity(repeat[0])
        return (repeat[1] or "") if number and again and same_answer(again, number) else repeat[0]

    # With the word after it, or at the end of a clause.
    repeats = rf"(?<![^\s$*])(?<!-\$){re.escape(said)}(?:( \w+)|(?=[.,!*]+(?:\s|$)|$))"
    return re.sub(repeats, unless_another, remark)


def _boxed(reply: str, boxes: list[re.Match[str]], *, truncated: bool) -> list[str]:
    texts = []
    for box in boxes:
        end = closing_brace(reply, box.end())
        if end is None or _PART_OF_MORE.search(reply, max(box.start() - 24, 0), box.start()):
            return []
        texts.append(reply[box.end() : end])
    # What follows the last box, such as a unit, is part of the answer.
    rest = reply[(end or 0) + 1 :]
    tail = re.sub(r"\\[)\]]|\$|\*\*", "", rest).rstrip(" \n.。")
    if "\n" in tail or (truncated and tail):
        return []
    return [text + tail for text in texts]
