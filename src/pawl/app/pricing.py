"""What a stored reply cost. It takes no key, and contacts nothing."""

from functools import lru_cache

from msgspec.structs import replace

from pawl.app.providers.endpoints import endpoint_for
from pawl.app.wiring import Project
from pawl.core.errors import ConfigError
from pawl.core.parts import Usage
from pawl.models import prices
from pawl.models.endpoint import Endpoint


def price(project: Project, model_name: str, usage: Usage) -> float | None:
    """Dollars, if known. The first list price takes a quarter of a second to load."""
    return prices.price(usage, _endpoint(project, model_name))


@lru_cache(maxsize=64)
def _endpoint(project: Project, model_name: str) -> Endpoint:
    provider, _, model = model_name.partition("/")
    try:
        return endpoint_for(provider, model, replace(project.config, keys={provider: "unused"}), project.env)
    except ConfigError:  # The provider is not set up here, or no longer. The model's name may still have a list price.
        return Endpoint(provider, model, protocol="", base="", id=model)
