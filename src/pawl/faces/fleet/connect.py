"""Reaches Temporal and Postgres, and names the credentials for them, which no task may see."""

import asyncio
import os
import re
from pathlib import Path

from platformdirs import user_config_path
from psycopg.conninfo import conninfo_to_dict
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfigProfile
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError

from pawl.core.errors import ConfigError
from pawl.faces.text import one_line

PATIENCE = 15.0
FILE_VARIABLES = ("TEMPORAL_CONFIG_FILE", "PGPASSFILE", "PGSERVICEFILE", "PGSSLKEY")


async def connect(address: str | None) -> Client:
    """With the namespace, TLS and API key that Temporal's own tools would use."""
    try:
        settings = _profile().to_client_connect_config()
    except OSError as error:
        raise ConfigError(f"A file that Temporal's settings name cannot be read: {error}.") from None
    if not (address := address or settings.get("target_host")):
        raise ConfigError("There is no Temporal to work for. Give --temporal HOST:PORT, or set TEMPORAL_ADDRESS.")
    settings["target_host"] = address
    quiet = Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(TelemetryFilter("ERROR", "ERROR"))))
    try:
        async with asyncio.timeout(PATIENCE):
            client = await Client.connect(**settings, runtime=quiet)
            request = DescribeNamespaceRequest(namespace=client.namespace)
            await client.workflow_service.describe_namespace(request, retry=True)
            return client
    except RPCError as error:
        why = one_line(error.message, 300).rstrip(".")
        raise ConfigError(f"Temporal at {address} says: {why}. Check TEMPORAL_NAMESPACE and the key.") from None
    except (RuntimeError, ValueError, TimeoutError) as error:
        remedy = "Check the address and the TEMPORAL_* settings. `make fleet` starts a server for a trial."
        why = one_line(str(error), 300) or "no answer"
        raise ConfigError(f"Temporal at {address} cannot be reached ({why}). {remedy}") from None


def postgres_url(url: str | None) -> str:
    if not url:
        raise ConfigError("A fleet keeps its sessions in Postgres. Set PAWL_POSTGRES, or give --postgres URL.")
    return url


def task_environment() -> dict[str, str]:
    ours = re.compile(r"PAWL_POSTGRES|TEMPORAL_\w+|PG[A-Z]+")
    return {name: value for name, value in os.environ.items() if not ours.fullmatch(name)}


def credentials(url: str) -> tuple[list[str], list[Path]]:
    """The secrets, and the files that hold some."""
    profile, database = _profile(), conninfo_to_dict(url)
    secrets = [profile.api_key, database.get("password"), database.get("sslpassword"), os.environ.get("PGPASSWORD")]
    key = profile.tls.client_private_key if profile.tls else None
    files = [
        user_config_path("temporalio"),
        key if isinstance(key, Path) else None,
        *(database.get(name) for name in ("passfile", "sslkey")),
        *map(os.environ.get, FILE_VARIABLES),
    ]
    return [str(secret) for secret in secrets if secret], [Path(str(file)).absolute() for file in files if file]


def _profile() -> ClientConfigProfile:
    try:
        return ClientConfigProfile.load()
    except RuntimeError as error:
        raise ConfigError(f"Temporal's settings cannot be read: {one_line(str(error), 300)}") from None
