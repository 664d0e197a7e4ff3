"""Azure and Bedrock, where the address and the protocol follow from the account and the model."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlsplit

from msgspec.structs import replace

from pawl.core.errors import ConfigError
from pawl.models.endpoint import Endpoint
from pawl.models.urls import join


def azure(endpoint: Endpoint, options: Mapping[str, Any], env: Mapping[str, str]) -> Endpoint:
    claude = "claude" in endpoint.id or "claude" in endpoint.model
    base = endpoint.base
    if not base:
        name = options.get("resourceName") or env.get("AZURE_RESOURCE_NAME")
        resource = _label(name, f"AZURE_RESOURCE_NAME or provider.{endpoint.provider}.options.resourceName")
        base = f"https://{resource}.{'services.ai' if claude else 'openai'}.azure.com"
    path = urlsplit(base).path.rstrip("/")
    if claude:
        base = base if path else join(base, "/anthropic")
        return replace(endpoint, base=base, protocol="anthropic", key_headers=("x-api-key",), dialect="azure")
    deployment, version = options.get("useDeploymentBasedUrls"), options.get("apiVersion")
    if path in ("", "/openai"):
        route = f"/deployments/{quote(endpoint.id, safe='')}" if deployment else "/v1"
        base = join(base, route if path else f"/openai{route}")
    if deployment and "?" not in base:
        base += f"?api-version={quote(str(version or '2024-10-21'))}"
    protocol = "chat" if options.get("useCompletionUrls") or "/deployments/" in base else "responses"
    return replace(endpoint, base=base, protocol=protocol, key_headers=("api-key",), dialect="openai")


def bedrock(endpoint: Endpoint, options: Mapping[str, Any], env: Mapping[str, str]) -> Endpoint:
    if "claude" in endpoint.id:
        protocol, path = "anthropic", "/anthropic"
    elif re.match(r"openai\.gpt-(?!oss)|xai\.grok|google\.gemma-4", endpoint.id):
        protocol, path = "responses", "/openai/v1"
    else:
        protocol, path = "chat", "/v1"
    base = endpoint.base
    if not base:
        name = options.get("region") or env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or "us-east-1"
        region = _label(name, f"AWS_REGION or provider.{endpoint.provider}.options.region")
        base = f"https://bedrock-mantle.{region}.api.aws{path}"
    return replace(endpoint, base=base, protocol=protocol, key_headers=("authorization",), dialect="amazon-bedrock")


CLOUDS = {"azure": azure, "amazon-bedrock": bedrock}


def _label(name: Any, source: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[a-zA-Z0-9-]+", name):
        raise ConfigError(f"Set {source} to a name of letters, digits and hyphens.")
    return name
