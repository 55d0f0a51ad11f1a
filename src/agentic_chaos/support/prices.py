"""What a model call cost, by the price list bundled in genai-prices (the `prices` extra)."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def cost_usd(model: str, provider_hint: str | None, usage: Mapping[str, int]) -> float | None:
    """None if the model is unknown or the extra is missing. The hint is the API's URL."""
    prices = _price_list()
    if prices is None:
        return None
    tokens = prices.Usage(**{name: usage[name] for name in _COUNTS if name in usage})
    # A gateway's URL names no provider, which leaves the model's name to go by, less its "maker/".
    for name, url in ((model, provider_hint), (model, None), (model.rpartition("/")[2], None)):
        with suppress(LookupError, ValueError):
            return float(prices.calc_price(tokens, name, provider_api_url=url).total_price)
    return None


@cache
def _price_list() -> Any:
    try:
        return import_module("genai_prices")
    except ImportError:
        return None
