"""What a call costs, in US dollars."""

import time
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

Prices = Mapping[str, tuple[float, float]]

_SIZE_STEP = 1000  # Some rates rise with the prompt's length,
_TIME_STEP = 1800  # and some change with the time of day.


class _Rates(NamedTuple):
    call: float
    input: float
    cache_read: float
    output: float


def cost_of(
    name: str,
    input_tokens: int,
    output_tokens: int,
    prices: Prices | None = None,
    cache_read_tokens: int = 0,
) -> float | None:
    """The cost of one call to the model `name` (`provider:name` or bare), or None if unknown.

    `prices` holds the user's own prices for a million input and output tokens.
    """
    provider, _, bare = name.partition(":")
    if price := (prices or {}).get(name) or (prices or {}).get(bare):
        return (input_tokens * price[0] + output_tokens * price[1]) / 1e6
    if provider in ("local", "ollama"):
        return 0.0
    size = max(1, -(-input_tokens // _SIZE_STEP)) * _SIZE_STEP
    if (rates := _listed_rates(name, size, time.time() // _TIME_STEP)) is None:
        return None
    cached = min(cache_read_tokens, input_tokens)
    prompt = (input_tokens - cached) * rates.input + cached * rates.cache_read
    return round(rates.call + prompt + output_tokens * rates.output, 12)


@lru_cache(maxsize=1024)
def _listed_rates(name: str, size: int, period: float) -> _Rates | None:
    """Kept, because pricing each call afresh took a tenth of a question's CPU time."""
    from genai_prices import Usage, calc_price  # Loading its tables takes most of a second.

    provider, _, bare = name.partition(":")
    try:
        # The provider matters: hosts of the same open model charge differently.
        fresh, cached = (
            calc_price(
                Usage(input_tokens=size, output_tokens=size, cache_read_tokens=read),
                bare or name,
                provider_id=provider if bare else None,
            )
            for read in (0, size)
        )
    except LookupError:
        return _listed_rates(bare, size, period) if bare else None
    for_tokens = (fresh.input_price, cached.input_price, fresh.output_price)
    for_the_call = fresh.total_price - fresh.input_price - fresh.output_price
    return _Rates(float(for_the_call), *(float(price / size) for price in for_tokens))
