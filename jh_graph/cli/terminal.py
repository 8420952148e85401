"""Show text from users and models without letting it drive the terminal."""

import re
import sys

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Control characters, such as an escape sequence's first, are spelled out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def note(text: str) -> None:
    """Progress and remarks go to stderr, which keeps stdout for the result."""
    print(plain(text), file=sys.stderr, flush=True)
