"""Which provider and model a name means."""

import asyncio
from collections.abc import Mapping

from pawl.app.config import AgentConfig, Config, ProviderConfig
from pawl.app.providers.endpoints import ANY_MODEL, endpoint_for, given_base
from pawl.app.providers.keys import keys_of, settings_of
from pawl.app.providers.table import ALIASES, PROVIDERS, known
from pawl.core.errors import ConfigError
from pawl.models.remote import RemoteModel
from pawl.models.urls import is_nearby
from pawl.ports import Model

PROVIDER_VARIABLES = ("PAWL_PROVIDER", "OPENCODE_PROVIDER")


def resolve_model(
    name: str | None,
    config: Config,
    env: Mapping[str, str],
    variant: str | None = None,
    agent: AgentConfig | None = None,
) -> Model:
    """Contacts nothing. Raises `ConfigError`."""
    providers = _Providers(config, env)
    id, model = providers.choose((name or "").strip() or providers.configured_model())
    if not providers.is_enabled(id):
        raise ConfigError(f"The provider `{id}` is switched off by `enabled_providers` or `disabled_providers`.")
    model = model or providers.default_model(id)
    if not providers.allows(id, model):
        raise ConfigError(f"`{id}/{model}` is ruled out by that provider's `whitelist` or `blacklist` in the config.")
    return RemoteModel(endpoint_for(id, model, config, env, variant, agent))


async def list_models(config: Config, env: Mapping[str, str], provider: str | None = None) -> list[str]:
    """The models of each provider that is set up, or of one: those in the config, then its own list, or else ours."""
    providers = _Providers(config, env)
    ids = providers.ready
    if provider:
        id = providers.named(provider)
        ids = [id] if id in ids or (known(id).local and providers.is_enabled(id)) else []
    lists = await asyncio.gather(*map(providers.models, ids))
    return [name for names in lists for name in names]


class _Providers:
    def __init__(self, config: Config, env: Mapping[str, str]) -> None:
        self._config, self._env = config, env
        self._ids = list(dict.fromkeys([*config.provider, *PROVIDERS]))
        self.ready = [id for id in self._ids if self.is_enabled(id) and self._is_set_up(id)]
        self._forced = next((self._named_by(name) for name in PROVIDER_VARIABLES if env.get(name, "").strip()), None)

    def is_enabled(self, id: str) -> bool:
        enabled = self._config.enabled_providers
        return id not in self._config.disabled_providers and (enabled is None or id in enabled)

    def allows(self, id: str, model: str) -> bool:
        settings = self._settings(id)
        return model not in settings.blacklist and (settings.whitelist is None or model in settings.whitelist)

    def configured_model(self) -> str:
        """A provider named in the environment outranks a model of another in the config."""
        name = (self._config.model or "").strip()
        owner = self._find(name.partition("/")[0])
        return "" if self._forced and owner not in (None, self._forced) else name

    def choose(self, name: str) -> tuple[str, str]:
        prefix, slash, model = name.partition("/")
        id = self._find(prefix)
        if id and (id in self.ready or not self._forced or id == self._forced or known(id).local):
            return id, model
        if owner := self._forced or next((id for id in self.ready if name in self._settings(id).models), None):
            return owner, name
        makers = [id for id in PROVIDERS if name.lower().startswith(known(id).families)]
        gateways = [id for id in self.ready if given_base(id, self._config, self._env)]
        if slash and not gateways:
            raise self._unknown(prefix)
        if slash:
            return gateways[0], name
        # A maker with no key comes last, so that the error names the key that is missing.
        candidates = [*(id for id in makers if id in self.ready), *gateways, *self.ready, *makers]
        if not candidates:
            raise ConfigError(
                "No provider is set up. Run `pawl auth login`; set ANTHROPIC_API_KEY, OPENAI_API_KEY or another "
                "provider's key; or name a local server, as in `--model ollama/qwen3`."
            )
        return candidates[0], name

    def default_model(self, id: str) -> str:
        settings, entry = self._settings(id), known(id)
        base = given_base(id, self._config, self._env)
        models = [model for model in (*settings.models, *(settings.whitelist or ())) if self.allows(id, model)]
        if models:
            return models[0]
        if entry.local or (base and is_nearby(base)):
            return ANY_MODEL
        if not entry.models:
            raise ConfigError(f"The provider `{id}` has no default model. Name one, as in `--model {id}/NAME`.")
        return entry.models[0]

    async def models(self, id: str) -> list[str]:
        from pawl.models.discovery import Unavailable, offered

        try:
            # A model's endpoint has its protocol's headers, which a listing needs too.
            _, listed = await offered(RemoteModel(endpoint_for(id, ANY_MODEL, self._config, self._env)).endpoint)
        except (Unavailable, ConfigError):
            listed = {}
        models = dict.fromkeys([*self._settings(id).models, *(listed or known(id).models)])
        return [f"{id}/{model}" for model in models if self.allows(id, model)]

    def named(self, name: str) -> str:
        if id := self._find(name):
            return id
        raise self._unknown(name)

    def _unknown(self, name: str) -> ConfigError:
        return ConfigError(f"There is no provider named `{name}`. The providers are: {', '.join(self._ids)}.")

    def _is_set_up(self, id: str) -> bool:
        """A local server counts only if the config names it: its variables may be meant for other programs."""
        if known(id).local:
            return id in self._config.provider or (self._config.model or "").partition("/")[0] == id
        return bool(keys_of(id, self._config, self._env) or given_base(id, self._config, self._env))

    def _settings(self, id: str) -> ProviderConfig:
        return settings_of(id, self._config)

    def _find(self, name: str) -> str | None:
        return name if name in self._ids else ALIASES.get(name)

    def _named_by(self, variable: str) -> str:
        name = self._env[variable].strip()
        if id := self._find(name) or self._find(name.lower()):
            return id
        raise ConfigError(f"{variable} is `{name}`, which is no provider. The providers are: {', '.join(self._ids)}.")
