"""Markdown and LaTeX around an answer."""

import re

_WRAPPERS = [
    ("**", "**"),
    ("$$", "$$"),
    ("$", "$"),
    ("\\(", "\\)"),
    ("\\[", "\\]"),
    ("*", "*"),
]
_COMMAND = re.compile(r"\\(?:boxed|fbox|text(?:bf|it|rm)?|math(?:bf|rm|it)|mbox) ?\{")
_BRACE = re.compile(r"\\.|[{}]")
_FRACTION = re.compile(r"(\d ?)?\\[dt]?frac ?(?:\{(-?\d+)\}|(\d)) ?(?:\{(\d+)\}|(\d))")
_MATH_SPAN = re.compile(r"(?<![\\\d])\$(?!\s)((?:[^$\n\\]|\\.)++)(?<![\s=(+*/-])\$(?!\d)")
_BOLD = re.compile(r"(?<![\w*])\*\*(?=[^\s*])([^*]+)\*\*(?![\w*])")
_LAYOUT = re.compile(r"\\[()\[\]!]|\$\$|\\(?:left|right|displaystyle)\b|[✅✓✔\ufe0f]")
_SPACE = re.compile(r"\\[,;: ]|\\q?quad\b|(?<=\d)~|[^\S\n]")
_SIGNS = {"\\$": "$", "\\%": "%", "{,}": ",", "^\\circ": "°", "^{\\circ}": "°", "−": "-"}
_BARE_WORDS = re.compile(r"[^\W_]++(?: [^\W_]++)*+")
_CODE = re.compile(r"```(?:[\w+#-]*\n)?(.+?)\n?```|`([^`]+)`", re.DOTALL)


def closing_brace(text: str, start: int) -> int | None:
    """Where the group that opens just before `start` closes."""
    depth = 1
    for brace in _BRACE.finditer(text, start, start + 2000):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return brace.start()
    return None


def unwrapped(text: str) -> str:
    """The text without the emphasis, maths delimiters or box around the whole of it."""
    text = text.strip()
    for _ in range(5):  # Wrappers nest.
        inner = _inside(text) or _inside(text.removesuffix("."))
        if not inner:
            break
        text = inner
    return text


def code_in(text: str) -> str | None:
    """The content of the text, if all of it is one code span or fenced block."""
    code = _CODE.fullmatch(text.removesuffix("."))
    content = code and (code[1] or code[2])
    return content if content and "```" not in content else None


def plain(text: str) -> str:
    """A short text without markup or a closing full stop, with fractions written `a/b`."""
    if _BARE_WORDS.fullmatch(text):  # Most answers.
        return text
    text = _BOLD.sub(r"\1", _MATH_SPAN.sub(r"\1", unwrapped(text)))
    for command in reversed(list(_COMMAND.finditer(text))):
        end = closing_brace(text, command.end())
        if end is not None:
            text = text[: command.start()] + text[command.end() : end] + text[end + 1 :]
    text = _SPACE.sub(" ", _LAYOUT.sub("", _FRACTION.sub(_slashed, text)))
    for command_name, sign in _SIGNS.items():
        text = text.replace(command_name, sign)
    text = re.sub(" +", " ", text).strip()
    return text if text.endswith("..") else text.rstrip(".。। ")


def _inside(text: str) -> str | None:
    if not text.startswith(("*", "$", "\\")):
        return None
    command = _COMMAND.match(text)
    if command and closing_brace(text, command.end()) == len(text) - 1:
        return text[command.end() : -1].strip()
    for left, right in _WRAPPERS:
        inner = text[len(left) : -len(right)]
        if text.startswith(left) and text.endswith(right) and right not in inner.replace("\\$", ""):
            return inner.strip() if inner.strip("*_") == inner else None
    return None


def _slashed(fraction: re.Match[str]) -> str:
    whole = f"{fraction[1].strip()} " if fraction[1] else ""
    slashed = f"{whole}{fraction[2] or fraction[3]}/{fraction[4] or fraction[5]}"
    is_a_factor = re.match(r"[\w(^]|\\[a-z]", fraction.string[fraction.end() :])
    is_an_operand = fraction.string.endswith(("^", "^ ", "_", "/", "/ "), 0, fraction.start())
    return fraction[0] if is_a_factor or is_an_operand else slashed
