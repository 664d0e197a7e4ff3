"""Works out one model's endpoint from the table of providers, the config and the environment."""

import math
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from pawl.app.config import AgentConfig, Config, ModelConfig, ProviderConfig
from pawl.app.config.schema import Interleaved, Prices
from pawl.app.providers.keys import keys_of, settings_of, variables_of
from pawl.app.providers.table import ALIASES, BEARER_VARIABLE, PACKAGES, PROVIDERS, known
from pawl.app.providers.tuning import tuning
from pawl.core.errors import ConfigError
from pawl.models.endpoint import Deadlines, Endpoint, Rates
from pawl.models.urls import host, is_nearby

ANY_MODEL = "default"  # Whichever one a local server offers.
NEVER_LOCAL = ("claude", "gemini", "gpt-4", "gpt-5", "gpt-6")  # A nearby server of these is a gateway.
LOCAL_DEADLINES = Deadlines(headers=1_800, idle=1_800, hidden=1_800)  # A processor reads some 30 tokens a second.
FREE = Rates(0, 0, 0, 0)


def given_base(id: str, config: Config, env: Mapping[str, str]) -> str:
    """The address that the user has set for a provider, if any."""
    return _base(id, settings_of(id, config), ModelConfig(), env)[0]


def endpoint_for(
    id: str,
    name: str,
    config: Config,
    env: Mapping[str, str],
    variant: str | None = None,
    agent: AgentConfig | None = None,
) -> Endpoint:
    provider = settings_of(id, config)
    model = provider.models.get(name, ModelConfig())
    endpoint = _routed(id, name, provider, model, env)
    endpoint = _keyed(endpoint, config, env)
    effort, options = tuning(endpoint, model, variant, agent or AgentConfig())
    server = known(endpoint.dialect)
    usual_rates = FREE if server.local else None
    return replace(
        endpoint,
        headers=_headers(id, provider.options.get("headers") or {}) | _headers(id, model.headers),
        options=options,
        effort=effort,
        web_search=config.web_search and _can_search(endpoint),
        reasoning_field=_interleaved(model) or server.reasoning_field,
        media=_media(model),
        context=model.limit.input or model.limit.context or None,
        output=model.limit.output or None,
        rates=_rates(model.cost, model.cost.context_over_200k) if model.cost else usual_rates,
        deadlines=_deadlines(id, provider.options, LOCAL_DEADLINES if endpoint.local else Deadlines()),
    )


def _routed(id: str, name: str, provider: ProviderConfig, model: ModelConfig, env: Mapping[str, str]) -> Endpoint:
    """Where requests go, and in which protocol."""
    package = model.provider.npm or provider.npm
    if package and package not in PACKAGES:
        raise ConfigError(
            f"provider.{id}.npm is `{package}`, which pawl does not speak. "
            "Use @ai-sdk/anthropic, @ai-sdk/openai (Responses) or @ai-sdk/openai-compatible (Chat Completions)."
        )
    own_id = ALIASES.get(id, id)
    speaks_as = PACKAGES[package] if package else id
    own, spoken = known(own_id), known(speaks_as)
    given, source = _base(id, provider, model, env)
    base = _checked(given, source) if given else own.base or spoken.base
    endpoint = Endpoint(id, name, spoken.protocol, base, model.id or name, base_source=source)
    if speaks_as in PROVIDERS and not spoken.base:  # A cloud, where each account has an address of its own.
        from pawl.app.providers.clouds import CLOUDS

        return CLOUDS[speaks_as](endpoint, provider.options, env)
    if not base:
        raise ConfigError(f"The provider `{id}` has no address. Set {source} in the config.")
    dialect = own_id if own.local else _hosted_at(base)
    endpoint = replace(endpoint, dialect=dialect)
    if source == "OPENAI_BASE_URL" and not package and dialect != "openai":
        endpoint = replace(endpoint, protocol="chat")
    if own.local or (is_nearby(base) and not endpoint.id.startswith(NEVER_LOCAL)):
        endpoint = replace(endpoint, local=True, other_bases=() if given else own.other_bases)
        if endpoint.id == ANY_MODEL:
            endpoint = replace(endpoint, id="", usual_id=next(iter(own.models), ANY_MODEL))
    if endpoint.protocol == "anthropic":  # Some gateways read one header, and some the other.
        headers = ("x-api-key",) if dialect == "anthropic" else ("x-api-key", "authorization")
        endpoint = replace(endpoint, key_headers=headers)
    return endpoint


def _hosted_at(base: str) -> str:
    """The provider whose own server this is, whatever name the user gave it."""
    return next((id for id, entry in PROVIDERS.items() if not entry.local and host(entry.base) == host(base)), "")


def _base(id: str, provider: ProviderConfig, model: ModelConfig, env: Mapping[str, str]) -> tuple[str, str]:
    """The address that the user has set, and the setting that holds it or would."""
    if base := model.provider.api or provider.options.get("baseURL") or provider.api:
        return str(base).strip(), f"provider.{id}.options.baseURL"
    variable = known(id).base_variable
    base = env.get(variable, "").strip()
    if base and variable == "OLLAMA_HOST" and "://" not in base:
        base = _ollama_base(base)
    return base, variable or f"provider.{id}.options.baseURL"


def _ollama_base(short: str) -> str:
    """Ollama takes an address with no scheme, and with no host or no port."""
    if short == "ollama.com":
        return "https://ollama.com"
    address, slash, path = short.partition("/")
    if address.count(":") > 1 and "[" not in address:
        address = f"[{address}]"
    if address.startswith(":"):
        address = f"127.0.0.1{address}"
    if ":" not in address.rpartition("]")[2]:
        address += ":11434"
    return f"http://{address}{slash}{path}"


def _checked(base: str, source: str) -> str:
    try:
        parts = urlsplit(base)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and _is_printable(base, " "):
            # People paste the whole address of a request, too.
            stem, mark, query = base.partition("?")
            for path in ("/", "/chat/completions", "/messages", "/responses"):
                stem = stem.removesuffix(path)
            return stem + mark + query
    except ValueError:
        pass
    raise ConfigError(f"{source} is not a web address. Write it as https://host/path or http://host:port.")


def _keyed(endpoint: Endpoint, config: Config, env: Mapping[str, str]) -> Endpoint:
    id = endpoint.provider
    for source, key in keys_of(id, config, env).items():
        if not key.isascii() or not _is_printable(key):
            raise ConfigError(f"The key in {source} holds a character that no key has. Copy it again.")
        headers = ("authorization",) if source == BEARER_VARIABLE else endpoint.key_headers
        return replace(endpoint, key=key, key_source=source, key_headers=headers)
    source = next(iter(variables_of(id, config)), f"provider.{id}.options.apiKey")
    if endpoint.dialect and not endpoint.local and "headers" not in settings_of(id, config).options:
        raise ConfigError(f"There is no key for {endpoint.name}. Set {source}, or choose another model.")
    return replace(endpoint, key_source=source)


def _headers(id: str, headers: Any) -> dict[str, str]:
    if not isinstance(headers, dict) or not all(
        isinstance(value, str) and _is_printable(value.strip()) and _is_printable(name, ": ")
        for name, value in headers.items()
    ):
        raise ConfigError(f"The `headers` of provider.{id} must map each header's name to one line of text.")
    return {name.lower(): value.strip() for name, value in headers.items()}


def _is_printable(text: str, banned: str = "") -> bool:
    return text.isprintable() and not any(char in text for char in banned)


def _can_search(endpoint: Endpoint) -> bool:
    """The option is for all models at once, so it passes over those whose provider has no search."""
    if endpoint.protocol == "chat":
        return endpoint.dialect == "openrouter"
    return not endpoint.local and endpoint.dialect != "amazon-bedrock"


def _interleaved(model: ModelConfig) -> str:
    field = model.interleaved.field if isinstance(model.interleaved, Interleaved) else model.interleaved
    return field if isinstance(field, str) and field != "reasoning_details" else ""


def _media(model: ModelConfig) -> tuple[str, ...] | None:
    if model.modalities and model.modalities.input:
        return tuple(model.modalities.input)
    if model.attachment is None:
        return None
    return ("image", "pdf") if model.attachment else ()


def _rates(prices: Prices, long: Prices | None = None) -> Rates:
    read, write = (prices.input if rate is None else rate for rate in (prices.cache_read, prices.cache_write))
    return Rates(prices.input, prices.output, read, write, _rates(long) if long else None)


def _deadlines(id: str, options: Mapping[str, Any], usual: Deadlines) -> Deadlines:
    def seconds(option: str, default: float) -> float:
        value = options.get(option)
        if value is None or value is False:
            return default if value is None else math.inf
        if type(value) not in (int, float) or value <= 0:
            raise ConfigError(f"provider.{id}.options.{option} must be a number of milliseconds, or false.")
        return float(value) / 1_000

    return Deadlines(
        seconds("headerTimeout", usual.headers),
        seconds("chunkTimeout", usual.idle),
        seconds("chunkTimeout", usual.hidden),
        seconds("timeout", usual.total),
    )
