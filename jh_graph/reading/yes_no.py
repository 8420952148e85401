"""Yes and no as answers."""

import re

from jh_graph.reading.answer import Answer
from jh_graph.reading.claims import stance
from jh_graph.reading.outline import Outline
from jh_graph.reading.prose import plain, sentences, trim
from jh_graph.reading.questions import Question

YES, NO = Answer("yes", "yes_no"), Answer("no", "yes_no")

_LONGEST_ESSAY = 3000
_WORDS = {"yes": YES, "true": YES, "no": NO, "false": NO}
_ENDS_CLAUSE = r"(?=[\"”']?(?:$|[.,;:!\n]| [-–—(]|[–—]| (?:because|since|as|it|the)\b))"
_LEADING = re.compile(
    r"\W{0,3}(?:(?:a |most |very )?(?:likely|probably|definitely|generally|clearly|simply|still"
    r"|well|actually|so|therefore|thus|hence|overall|in (?:short|summary|conclusion|general)),? )?"
    rf"[\"“']?(yes|no|true|false){_ENDS_CLAUSE}(?![\"”']?,? (?:and|or) \W?no\b)",
    re.IGNORECASE,
)


def whole_yes_no(stated: str) -> Answer | None:
    """Yes or no, when that is all of the stated answer."""
    return {"yes": YES, "no": NO}.get(trim(stated).rstrip("!").lower())


def stated_yes_no(stated: str) -> Answer | None:
    """The yes or no that a sentence opens with; "no one" and "yes and no" are neither."""
    leading = _LEADING.match(stated)
    return _WORDS.get(leading[1].lower()) if leading else None


def unstated_yes_no(reply: Outline, question: Question) -> Answer | None:
    """What the reply opens with or concludes, unless the two conflict."""
    first, last = stated_yes_no(reply.opening), stated_yes_no(reply.closing)
    if not reply.closing:
        return first
    if not last and (reply.concludes or not first) and not reply.ends_in_list:
        last = restated_claim(reply.closing, question)
    may_repeat_premises = reply.has_steps and question.text != question.ask
    if not first and not last and not may_repeat_premises:
        first = _sole_stance(reply, question)
    if first and last:
        return first if first == last else None
    return last or (None if reply.retracts else first)


def _sole_stance(reply: Outline, question: Question) -> Answer | None:
    """The stance of the sentences that take one, if they all take the same."""
    if len(reply.text) > _LONGEST_ESSAY:
        return None
    taken = {
        stated_yes_no(sentence) or restated_claim(sentence, question)
        for sentence in sentences(plain(reply.text))
    }
    taken.discard(None)
    return taken.pop() if len(taken) == 1 else None


def restated_claim(sentence: str, question: Question) -> Answer | None:
    """Yes when the sentence repeats the question's claim, no when it repeats it negated."""
    affirms = stance(sentence, question.claim) if question.claim else None
    return None if affirms is None else YES if affirms else NO
