"""What a call costs, in US dollars."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from jh_graph.usage import Spend

Prices = Mapping[str, tuple[float, float]]

_SIZE_STEP = 1000  # Some rates rise with the prompt's length,
_TIME_STEP = 1800  # and some change with the time of day.


class Tokens(NamedTuple):
    """The input counts what a prompt cache read or wrote, and the output counts reasoning."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0


class _Rates(NamedTuple):
    call: float
    output: float
    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


@dataclass(frozen=True)
class Pricing:
    """How one model is priced."""

    name: str  # As `provider:name`, or bare.
    prices: Prices | None = None  # The user's own, for a million input and output tokens.
    server: str | None = None  # A base URL, which has list prices only if it is a provider's.
    tier: str | None = None  # The service tier that is asked for.

    def cost(self, tokens: Tokens, tier: str | None = None) -> float | None:
        rates = self._rates(tokens.input, tier or self.tier)
        if rates is None:
            return None
        cached = tokens.cache_read + tokens.cache_write + tokens.cache_write_1h
        cost = (
            rates.call
            + max(0, tokens.input - cached) * rates.input
            + tokens.cache_read * rates.cache_read
            + tokens.cache_write * rates.cache_write
            + tokens.cache_write_1h * rates.cache_write_1h
            + tokens.output * rates.output
        )
        return round(cost, 12)

    def most(self, input_tokens: int, output_tokens: int) -> float | None:
        """The cost at the dearest rates. With no tier asked for, the account's setting decides."""
        costs = []
        for tier in ("default", "priority" if self.tier in (None, "auto") else self.tier):
            rates = self._rates(input_tokens, tier)
            if rates is None:
                return None
            dearest = max(rates.input, rates.cache_write, rates.cache_write_1h)
            costs.append(rates.call + input_tokens * dearest + output_tokens * rates.output)
        return round(max(costs), 12)

    def bill(self, usage: Mapping[str, Any], reported: Mapping[str, Any]) -> Spend:
        """One request's bill, from its usage and what else the provider reported with it."""
        tokens = _count(usage)
        raw = _part(reported, "token_usage", "usage") or reported
        tier = "fast" if raw.get("speed") == "fast" else reported.get("service_tier")
        if not tokens.input and not tokens.output:
            cost = 0.0 if self.cost(Tokens(1, 1)) == 0 else None
        elif (
            isinstance(raw.get("cost"), int | float) and raw["cost"] >= 0 and not self._own_price()
        ):
            cost = raw["cost"] + _paid_with_own_key(raw)
        else:
            cost = self.cost(tokens, tier)
            if cost is None and reported.get("model_name"):  # The model behind a deployment.
                behind = Pricing(str(reported["model_name"]), self.prices, self.server, self.tier)
                cost = behind.cost(tokens, tier)
        return Spend(
            calls=1,
            cached_calls=0,
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cost=cost,
        )

    def _own_price(self) -> tuple[float, float] | None:
        prices = self.prices or {}
        return prices.get(self.name) or prices.get(self.name.partition(":")[2])

    def _rates(self, input_tokens: int, tier: str | None) -> _Rates | None:
        price = self._own_price()
        if price:
            return _Rates(0.0, price[1] / 1e6, *[price[0] / 1e6] * 4)
        if self.name.partition(":")[0] in ("local", "ollama"):
            return _Rates(*[0.0] * 6)
        size = max(1, -(-input_tokens // _SIZE_STEP)) * _SIZE_STEP
        period = time.time() // _TIME_STEP
        return _listed_rates(self.name, self.server, tier or "default", size, period)


def cost_of(
    name: str,
    input_tokens: int,
    output_tokens: int,
    prices: Prices | None = None,
    cache_read_tokens: int = 0,
) -> float | None:
    """The cost of one call to the hosted model `name`, or None if unknown."""
    tokens = Tokens(input_tokens, output_tokens, min(cache_read_tokens, input_tokens))
    return Pricing(name, prices).cost(tokens)


def _count(usage: Mapping[str, Any]) -> Tokens:
    """Reads LangChain's usage, and a provider's own from a reply that LangChain gave up on."""
    sent = _total(usage, "input_tokens", "prompt_tokens")
    written = _total(usage, "output_tokens", "completion_tokens")
    read = _part(usage, "input_token_details", "input_tokens_details", "prompt_tokens_details")
    wrote = _part(usage, "output_token_details", "completion_tokens_details")
    # xAI and some gateways leave reasoning out of the output's count.
    reasoning = _total(wrote, "reasoning", "reasoning_tokens")
    if reasoning > written:
        written += reasoning
    return Tokens(
        input=sent,
        output=max(written, _total(usage, "total_tokens") - sent),
        cache_read=min(sent, _total(read, "cache_read", "cached_tokens")),
        cache_write=_total(read, "cache_creation", "cache_write_tokens", "5m_input_tokens"),
        cache_write_1h=_total(read, "1h_input_tokens"),
    )


def _part(whole: Mapping[str, Any], *names: str) -> Mapping[str, Any]:
    return next((whole[name] for name in names if isinstance(whole.get(name), dict)), {})


def _total(counts: Mapping[str, Any], *names: str) -> int:
    """By the end of each name, since LangChain puts a service tier before it."""
    total = 0
    for name, count in counts.items():
        if name.endswith(names) and isinstance(count, int) and count > 0:
            total += count
    return total


def _paid_with_own_key(usage: Mapping[str, Any]) -> float:
    """With the user's key for the provider behind it, OpenRouter's `cost` is only its fee."""
    upstream = _part(usage, "cost_details").get("upstream_inference_cost") or 0.0
    return upstream if usage.get("is_byok", upstream > usage["cost"]) else 0.0


@lru_cache(maxsize=1024)
def _listed_rates(
    name: str, server: str | None, tier: str, size: int, period: float
) -> _Rates | None:
    """Kept, because pricing each call afresh took a tenth of a question's CPU time."""
    from genai_prices import Usage, calc_price  # Loading its tables takes most of a second.

    # The provider matters: hosts of the same open model charge differently.
    provider, _, bare = name.partition(":")
    host: Any = {"provider_api_url": server} if server else {"provider_id": bare and provider}
    kinds_of_input: tuple[dict[str, int], ...] = (
        {},
        {"cache_read_tokens": size},
        {"cache_write_tokens": size},
        {"cache_write_tokens": size, "cache_write_1h_tokens": size},
    )
    try:
        prices = [
            calc_price(
                Usage(input_tokens=size, output_tokens=size, **kind),
                bare or name,
                price_context={"service_tier": tier, "speed": tier},
                **{key: value for key, value in host.items() if value},
            )
            for kind in kinds_of_input
        ]
    except LookupError:
        return _listed_rates(bare, server, tier, size, period) if bare else None
    plain = prices[0]
    return _Rates(
        float(plain.total_price - plain.input_price - plain.output_price),
        float(plain.output_price / size),
        *(float(price.input_price / size) for price in prices),
    )
