"""The unit after a number, and when two spellings are one unit."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

CURRENCY = r"(?:US|R|C|A)?\$|[€£¥₹₽₩₺]|Rs\.?|USD|EUR|GBP|CAD|AUD|CHF|JPY|CNY|INR"
_MEASURE = (
    r"(?:[kcmµn]?[mgsl]|m?L|[kMGm]?(?:W|Wh|Hz|J|N|V|Pa)|[kKMGT][Bb]|h|min|mol|ft|lbs?|oz|mph|feet"
    r"|(?:(?:kilo|centi|milli)?(?:met(?:er|re)|gram|lit(?:er|re))|hour|minute|day|year|dollar)s?)"
)
_SYMBOL = re.compile(
    rf"(?:{CURRENCY}|[%¢円元]|° ?[CF]?|[Ee]uros?|{_MEASURE}(?:\^?[23]|[²³])?)"
    rf"(?:/{_MEASURE}(?:\^2|²)?)?"
)
_WORD = r"(?:[^\W\d_]|[%°$€£¢])+(?:-[^\W\d_]+)?(?:\^\{?[23]\}?|(?<=m)[23])?"
_WORDS = re.compile(rf"/?{_WORD}(?:(?: ?/ ?| ){_WORD}){{0,3}}")
# These make a sentence, a bound, a time, a date or a formula of the number before them.
_NO_UNIT = re.compile(
    r"\b(?:or|and|to|is|are|was|were|not|than|if|because|since|so|but|the|at|[ap]m|pi|π|[xyzin]"
    r"|factorial|jan(?:uary)?|feb(?:ruary)?|march|april|may|june|july|aug(?:ust)?|sept(?:ember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b|^(?:squared|cubed)|^(?-i:[A-Z][a-z]+ [A-Z])",
    re.IGNORECASE,
)
SCALE_WORD = re.compile(
    r"\b(?:(?:m|b|tr)il+(?:[ijy][aoó]|[oó]n|hõ|hã)\w*|mil|mille|mila|mio|mrd|mln|bn|tausend|thousands?"
    r"|hundreds?|lakhs?|crores?|тыс\w*|млн|млрд|милли[оа]\w*)\b|[百千万萬亿億만억]",
    re.IGNORECASE,
)
# A bare 5 may mean 5 m, but not 5%, 5 BC, a loss of 5, or 5 times another number.
_NEVER_IMPLIED = re.compile(
    r"%|\b(?:per ?cent|dozens?|bce?|loss|lost|decrease|down|lower|below|negative|debt|deficit"
    r"|fewer|less"
    r"|half|halves|thirds?|quarters?|\w*illion(?:th)?s?|grand|gross|score|(?-i:[kKMB])"
    r"|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf|\w+teen|\w+tie|hundred|thousand)ths?)\b",
    re.IGNORECASE,
)
# Letters too few for a word, as in 2 ab or 4 r^2, are variables unless they are a known symbol.
_VARIABLES = re.compile(r"(?!sq |(?:hr|yr|yd|mi|cc)\b)(?:[a-z]{1,2}(?:\^\S+|[²³])?(?:[ /]|$))++")
# What pint doesn't know, or knows as two units.
_SPELLINGS = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in [
        (r"(?:\$ )?(?:\b(?:US )?dollars?\b|\bUSD\b|\bUS\$)", "$"),
        (r"(?:€ )?\b(?:euros?|EUR)\b", "€"),
        (r"(?:£ )?\bGBP\b", "£"),
        (r"\bcents?\b(?<!per cent)", "¢"),
        (r"\bper ?cent\b", "%"),
        (r"(?:° ?|\bdegrees? )(c|f)(?:elsius|ahrenheit)?\b", r"°\1"),
        (r"\bdegrees?\b", "°"),
        (r"\bmph\b", "mile/hour"),
        (r"\bkm?ph\b", "km/hour"),
        (r"\b(?:square|sq) (\w+)|(\w+?)(?:\^\{?2\}?|²| squared|(?<=m)2\b)", r"\1\2 ^2"),
        (r"\bcubic (\w+)|(\w+?)(?:\^\{?3\}?|³| cubed|(?<=m)3\b)", r"\1\2 ^3"),
        (r" ?/ ?|(?:^| )(?:per|an?|each) ", " / "),
    ]
]


def is_symbol(text: str) -> bool:
    """Whether the text is a unit that every language writes alike."""
    return bool(_SYMBOL.fullmatch(text))


def is_unit(text: str) -> bool:
    """Whether English words after a number only say what it counts or measures."""
    if is_symbol(text):
        return True
    is_words = len(text) <= 60 and _WORDS.fullmatch(text)
    return bool(is_words) and not _NO_UNIT.search(text) and not SCALE_WORD.search(text)


def can_be_implied(unit: str) -> bool:
    """Whether a number means the same with this unit left off."""
    return not _NEVER_IMPLIED.search(unit) and (is_symbol(unit) or not _VARIABLES.fullmatch(unit))


def unit_keys(units: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """A key for each unit, to compare it with the others. Units are never converted."""
    keys = {unit: _words(unit) for unit in units}
    if len(set(keys.values())) < 2:
        return keys  # pint takes most of a second to load.
    return {unit: unit_key(unit) for unit in keys}


def unit_key(unit: str) -> tuple[str, ...]:
    return tuple(map(_name, _words(unit)))


def _words(unit: str) -> tuple[str, ...]:
    if len(unit) > 100:
        return (unit,)
    for pattern, replacement in _SPELLINGS:
        unit = pattern.sub(replacement, unit)
    # Case and a final s count in symbols: mW and MW, m and ms.
    words = [word.lower() if len(word) > 4 or word[0] == "°" else word for word in unit.split()]
    return tuple(re.sub(r"(?<=\w{3})(?:(?<=ch|sh)e|(?<=x)e)?s$", "", word) for word in words)


@lru_cache(maxsize=1024)
def _name(word: str) -> str:
    """pint's name for one word. Looking a name up evaluates nothing."""
    if not word.isalpha() or len(word) > 30:
        return word
    names = _registry().parse_unit_name(word)
    return "".join(names[0][:2]) if names else word


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
