"""What a stored reply cost. It takes no key, and contacts nothing."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from operator import attrgetter

from msgspec.structs import replace

from pawl.app.account import tokens_in
from pawl.app.project import Project
from pawl.app.providers.endpoints import endpoint_for
from pawl.core.errors import ConfigError
from pawl.core.parts import Usage
from pawl.models import prices
from pawl.models.endpoint import Endpoint

BAND = 1_000  # Rates change with a request's size, at whole thousands of tokens for nearly every model.
BILLED = ("input", "output", "cache_read", "cache_write")


def price(project: Project, model_name: str, usage: Usage) -> float | None:
    """Dollars, if known. The first list price takes a quarter of a second to load."""
    return prices.price(usage, _endpoint(project, model_name))


def total_price(project: Project, model_name: str, usages: Iterable[Usage]) -> float | None:
    """The sum of the known prices, or None if none is. Requests of one size are priced together, by their mean."""
    known: list[float] = []
    bands: dict[int, list[Usage]] = defaultdict(list)
    for usage in usages:
        if usage.cost is None:
            bands[(tokens_in(usage) - 1) // BAND].append(usage)
        else:
            known.append(usage.cost)
    for band in bands.values():
        mean = replace(Usage(), **{name: sum(map(attrgetter(name), band)) / len(band) for name in BILLED})
        if (each := price(project, model_name, mean)) is not None:
            known.append(each * len(band))
    return sum(known) if known else None


@lru_cache(maxsize=64)
def _endpoint(project: Project, model_name: str) -> Endpoint:
    provider, _, model = model_name.partition("/")
    try:
        return endpoint_for(provider, model, replace(project.config, keys={provider: "unused"}), project.env)
    except ConfigError:  # The provider is not set up here, or no longer. The model's name may still have a list price.
        return Endpoint(provider, model, protocol="", base="", id=model)
