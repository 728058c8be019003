"""The bundled price table of genai-prices, as plain rates. Its own calculation takes longer than reading a request."""

from bisect import bisect_left
from contextlib import suppress
from dataclasses import astuple
from datetime import UTC, datetime
from functools import lru_cache

from genai_prices import Usage
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

from promptlog.log.settings import Price

_MILLION = 1_000_000


class Listing:
    """One model's prices, which may change with the time and with the size of the prompt."""

    def __init__(self, model: ModelInfo) -> None:
        self._model = model
        self._tiers: dict[int, tuple[ModelPrice, list[int], list[Price | None]]] = {}

    def price(self, size: int, at: datetime | None) -> Price | None:
        listed = self._model.get_prices(at or datetime.now(UTC))
        if id(listed) not in self._tiers:  # It has no hash. Keeping it keeps its id its own.
            tiered = (value for value in vars(listed).values() if isinstance(value, TieredPrices))
            starts = sorted({tier.start for value in tiered for tier in value.tiers})
            self._tiers[id(listed)] = (listed, starts, [_rates(listed, start + 1) for start in (0, *starts)])
        _, starts, prices = self._tiers[id(listed)]
        return prices[bisect_left(starts, size)]


@lru_cache(maxsize=256)
def listing_of(provider: str, model: str, url: str) -> Listing | None:
    """From the provider at that URL, else the one of that name, else the model's maker."""
    table = get_snapshot()
    for name, address in ((None, url.replace("wss://", "https://", 1)), (provider, None), (None, None)):
        with suppress(LookupError):
            seller = table.find_provider(model, name, address)
            break
    else:
        return None
    with suppress(LookupError):
        return Listing(table.find_provider_model(model, None, seller.id, None)[1])
    return None


def _rates(listed: ModelPrice, size: int) -> Price | None:
    """Within a tier the price is linear, so the library is asked once about each kind of token."""

    def input_rate(*kinds: str) -> float:
        usage = Usage(**{f"{kind}_tokens": size for kind in ("input", *kinds)})
        return float(listed.calc_price(usage)["input_price"] * _MILLION / size)

    try:
        whole = listed.calc_price(Usage(input_tokens=size, output_tokens=_MILLION))
        price = Price(
            input_rate(),
            float(whole["output_price"]),
            input_rate("cache_read"),
            input_rate("cache_write"),
            input_rate("cache_write", "cache_write_1h"),
            float(whole["total_price"] - whole["input_price"] - whole["output_price"]),
        )
    except ValueError:
        return None
    # One that is priced by the hour or the page is not free.
    return price if any(astuple(price)) or not any(vars(listed).values()) else None
