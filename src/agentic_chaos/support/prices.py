"""What a model call cost, by the price list bundled in genai-prices (the `prices` extra)."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any


def cost_usd(model: str, provider_hint: str | None, usage: Mapping[str, int]) -> float | None:
    """None if the model is unknown or the extra is missing. The hint is the API's URL."""
    prices = _price_list()
    if prices is None:
        return None
    tokens = prices.Usage(input_tokens=usage["input_tokens"], output_tokens=usage["output_tokens"])
    # A gateway's URL names no provider, which leaves the model's name to go by.
    for url in dict.fromkeys((provider_hint, None)):
        with suppress(LookupError, ValueError):
            return float(prices.calc_price(tokens, model, provider_api_url=url).total_price)
    return None


@cache
def _price_list() -> Any:
    try:
        return import_module("genai_prices")
    except ImportError:
        return None
