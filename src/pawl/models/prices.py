"""What a reply cost."""

import re

from pawl.core.parts import Usage
from pawl.models.endpoint import Endpoint

LONG_REQUEST = 200_000
SELLERS = {"amazon-bedrock": "aws", "xai": "x-ai"}  # Where genai-prices has another name for a provider.


def price(usage: Usage, endpoint: Endpoint) -> float | None:
    """By the provider's own word, else the user's rates, else the list price."""
    if usage.cost is not None:
        return usage.cost
    prompt = usage.input + usage.cache_read + usage.cache_write
    if rates := endpoint.rates:
        rates = rates.long if rates.long and prompt > LONG_REQUEST else rates
        cached = usage.cache_read * rates.cache_read + usage.cache_write * rates.cache_write
        return (usage.input * rates.input + usage.output * rates.output + cached) / 1e6
    return _list_price(usage, prompt, endpoint)


def _list_price(usage: Usage, prompt: int, endpoint: Endpoint) -> float | None:
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=prompt,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        output_tokens=usage.output,
    )
    seller = SELLERS.get(endpoint.dialect, endpoint.dialect) or None
    # Failing the seller's own price, it is taken to charge what the maker does, under the maker's name for the model.
    makers_name = re.sub(r"^(.*/|([a-z-]+\.)+)", "", endpoint.id)
    for provider, name in (seller, endpoint.id), (None, makers_name):
        try:
            return float(genai_prices.calc_price(counts, name, provider_id=provider).total_price)
        except LookupError:
            continue
    return None
