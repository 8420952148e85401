"""Yes and no as answers."""

import re

from jh_graph.reading.answer import Answer
from jh_graph.reading.outline import Outline
from jh_graph.reading.prose import NEGATION, content_words, trim, words
from jh_graph.reading.questions import Question

YES, NO = Answer("yes", "yes_no"), Answer("no", "yes_no")

_WORDS = {"yes": YES, "true": YES, "no": NO, "false": NO}
_ENDS_CLAUSE = r"(?=[\"”']?(?:$|[.,;:!\n]| ?[-–—(] | ?[—(]| (?:because|since|as|it|the|if)\b))"
_LEADING = re.compile(
    r"\W{0,3}(?:(?:a |most |very )?(?:likely|probably|definitely|generally|clearly|simply|still"
    r"|well|actually|so|therefore|thus|hence|overall|in (?:short|summary|conclusion|general)),? )?"
    rf"[\"“']?(yes|no|true|false){_ENDS_CLAUSE}(?!,? (?:and|or) no\b)",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"\b(?:if|whether|unless|may|might|depends?|depending|unclear|uncertain|unknown|either|or"
    r"|necessarily|determine|say|possible|some|only|assuming|initially|hardly|rarely)\b|\?",
    re.IGNORECASE,
)
_DOUBTS = re.compile(r"\b(?:unlikely|impossible|improbable|false|unable)\b", re.IGNORECASE)
_CONTRAST = re.compile(r",? (?:but|and|because|since|as|which|so|although)\b|, (?=not )|[;:]")
_FILLERS = frozenset(
    content_words("still indeed now again also remains remain end ends up facing not no longer")
)
_OPPOSITE_PAIRS = [("even", "odd"), ("head", "tail"), ("open", "closed"), ("prime", "composite")]
_OPPOSITES = dict(_OPPOSITE_PAIRS) | {b: a for a, b in _OPPOSITE_PAIRS}


def whole_yes_no(stated: str) -> Answer | None:
    """Yes or no, when that is all of the stated answer."""
    return {"yes": YES, "no": NO}.get(trim(stated).rstrip("!").lower())


def stated_yes_no(stated: str) -> Answer | None:
    """The yes or no that a sentence opens with; "no one" and "yes and no" are neither."""
    leading = _LEADING.match(stated)
    return _WORDS.get(leading[1].lower()) if leading else None


def unstated_yes_no(reply: Outline, question: Question) -> Answer | None:
    """What the reply opens with or concludes, unless the two conflict."""
    first = stated_yes_no(reply.opening)
    last = stated_yes_no(reply.closing)
    if not last and reply.concludes and not (first and reply.is_one_sentence):
        last = restated_claim(reply.closing, question)
    if first and last:
        return first if first == last else None
    return last or (None if reply.retracts else first)


def restated_claim(sentence: str, question: Question) -> Answer | None:
    """Yes when the sentence repeats the question's claim, no when it repeats it negated."""
    if not question.claim or NEGATION.search(question.claim) or _HEDGE.search(sentence):
        return None
    claim = _gist(question.claim)
    if len(claim) < 2:
        return None
    opposite = [*claim[:-1], _OPPOSITES.get(claim[-1], "")]
    found = set()
    for clause in _CONTRAST.split(sentence):
        gist = _gist(clause)
        main = clause.rpartition(", ")[2] if "," not in question.claim else clause
        negations = len(NEGATION.findall(main)) + len(_DOUBTS.findall(main))
        if negations < 2 and gist[-len(claim) :] in (claim, opposite):
            found.add((gist[-len(claim) :] == claim) != bool(negations))
    return (YES if found.pop() else NO) if len(found) == 1 else None


def is_hedged(sentence: str) -> bool:
    """Whether the sentence leaves the matter open."""
    return bool(_HEDGE.search(sentence))


def _gist(text: str) -> list[str]:
    kept = " ".join(word for word in words(text) if not NEGATION.search(word))
    return [word for word in content_words(kept) if word not in _FILLERS]
