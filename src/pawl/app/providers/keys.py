"""Where providers' keys come from."""

from collections.abc import Mapping

from pawl.app.config import Config, ProviderConfig
from pawl.app.providers.table import PROVIDERS, known
from pawl.models.endpoint import header_secrets


def settings_of(id: str, config: Config) -> ProviderConfig:
    return config.provider.get(id, ProviderConfig())


def variables_of(id: str, config: Config) -> list[str]:
    """A provider of the user's own never inherits another's variables: that would send a key to a stranger."""
    return [*settings_of(id, config).env, *known(id).keys]


def keys_of(id: str, config: Config, env: Mapping[str, str]) -> dict[str, str]:
    """Each key by where it was found, the one to use first."""
    found = {
        f"provider.{id}.options.apiKey": settings_of(id, config).options.get("apiKey"),
        **{name: env.get(name) for name in variables_of(id, config)},
        "auth.json": config.keys.get(id),
    }
    return {source: key.strip() for source, key in found.items() if isinstance(key, str) and key.strip()}


def keys_in_effect(config: Config, env: Mapping[str, str]) -> set[str]:
    """Every provider's secrets, in use or not: these are to be masked."""
    ids = {*PROVIDERS, *config.provider, *config.keys}
    secrets = {key for id in ids for key in keys_of(id, config, env).values()}
    for provider in config.provider.values():
        for headers in (provider.options.get("headers"), *(model.headers for model in provider.models.values())):
            secrets.update(header_secrets(headers) if isinstance(headers, dict) else ())
    return secrets


def key_variables(config: Config) -> set[str]:
    """The names of all variables that can hold a provider's key: these are kept from child processes."""
    return {name for id in (*PROVIDERS, *config.provider) for name in variables_of(id, config)}
