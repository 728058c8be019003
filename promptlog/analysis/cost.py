"""What a request cost: at the user's prices, else as the provider said, else by the bundled price table."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from promptlog.log.settings import Price
from promptlog.model import Usage
from promptlog.sources.request import Request

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_MILLION = 1_000_000


@dataclass(frozen=True, slots=True)
class Cost:
    """US dollars. The parts are None unless they were asked for, and where a provider gave only a total."""

    total: float
    source: Literal["billing", "provider", "table"]
    input: float | None = None
    """For the input that was neither read from the cache nor written to it."""
    output: float | None = None
    cache: float | None = None


class Pricer:
    def __init__(self, prices: Mapping[str, Price]) -> None:
        self._prices = prices
        self._sellers: dict[tuple[str, str, str], str | None] = {}

    def cost(self, request: Request, usage: Usage | None = None, in_parts: bool = False) -> Cost | None:
        """Of the request's own usage, or of another with the same model. None is unknown, never free."""
        usage = usage or request.usage
        if usage is None:
            return None
        if price := self._prices.get(request.model) or self._prices.get(request.who.model):
            fresh, output = usage.uncached * price.input / _MILLION, usage.output * price.output / _MILLION
            cache = (usage.cache_read * price.cache_read + usage.cache_write * price.cache_write) / _MILLION
            return Cost(fresh + output + cache, "billing", fresh, output, cache)
        if usage.cost is not None:
            return Cost(usage.cost, "provider")
        seller = self._seller(request)
        return _from_table(usage, request.who.model, seller, request.time, in_parts) if seller else None

    def _seller(self, request: Request) -> str | None:
        """The table's provider: the one at that URL, else the one of that name, else the model's maker."""
        url = request.url.replace("wss://", "https://", 1)
        key = (request.who.provider, request.who.model, url)
        if key not in self._sellers:
            self._sellers[key] = _find_seller(*key)
        return self._sellers[key]


def _find_seller(provider: str, model: str, url: str) -> str | None:
    from genai_prices.data_snapshot import get_snapshot

    table = get_snapshot()
    for name, address in ((None, url), (provider, None), (None, None)):
        with suppress(LookupError):
            return table.find_provider(model, name, address).id
    return None


def _from_table(usage: Usage, model: str, seller: str, at: datetime | None, in_parts: bool) -> Cost | None:
    import genai_prices

    def price(**tokens: int) -> "PriceCalculation":
        counts = genai_prices.Usage(**{f"{name}_tokens": value for name, value in tokens.items() if value})
        return genai_prices.calc_price(counts, model, provider_id=seller, genai_request_timestamp=at)

    size = max(usage.input, usage.cache_read + usage.cache_write)
    try:
        real = price(
            input=size,
            output=usage.output,
            cache_read=usage.cache_read,
            cache_write=usage.cache_write,
            cache_write_1h=min(usage.cache_write_1h, usage.cache_write),
        )
        if not in_parts:
            return Cost(float(real.total_price), "table")
        # The rate depends on the prompt's size, so the uncached share is priced at that same size.
        fresh = float(price(input=size).input_price) * usage.uncached / size if size else 0.0
    except (LookupError, ValueError):
        return None
    cache = max(0.0, float(real.input_price) - fresh)
    return Cost(float(real.total_price), "table", fresh, float(real.output_price), cache)
