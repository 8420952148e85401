"""What a call costs, in US dollars."""

from collections.abc import Mapping

Prices = Mapping[str, tuple[float, float]]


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

    import genai_prices  # Loading its tables takes most of a second.

    usage = genai_prices.Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=min(cache_read_tokens, input_tokens),
    )
    try:
        # The provider matters: hosts of the same open model charge differently.
        listed = genai_prices.calc_price(
            usage, bare or name, provider_id=provider if bare else None
        )
    except LookupError:
        return cost_of(bare, input_tokens, output_tokens, None, cache_read_tokens) if bare else None
    return float(listed.total_price)
