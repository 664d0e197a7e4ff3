"""A provider's key or a server's address, on its way to being stored."""

import asyncio
from contextlib import aclosing

from msgspec.structs import replace

from pawl.app.config import Config, ProviderConfig
from pawl.app.config.credentials import auth_file
from pawl.app.config.editing import add_setting, store_key
from pawl.app.project import Project
from pawl.app.providers import resolve_model
from pawl.app.providers.endpoints import ANY_MODEL, endpoint_for, given_base
from pawl.app.providers.keys import keys_of, variables_of
from pawl.app.providers.table import ALIASES, PROVIDERS, Known
from pawl.core.errors import ConfigError
from pawl.core.messages import Prompt
from pawl.core.stream import StreamError
from pawl.faces.formatting import short
from pawl.ports import Request

OTHER = "other"
PATIENCE = 120  # Seconds. A local server may have to load its model.


def provider_named(name: str, project: Project) -> str:
    ids = list(dict.fromkeys([*PROVIDERS, *project.config.provider, OTHER]))
    if (id := name if name in ids else ALIASES.get(name)) is None:
        raise ConfigError(f"There is no provider named `{name}`. The providers are: {', '.join(ids)}.")
    return id


class Login:
    def __init__(self, project: Project, id: str) -> None:
        self._project, self.id, known = project, id, PROVIDERS.get(id, Known())
        self.is_server = known.local or id == OTHER
        self.address = self._first_address = given_base(id, project.config, project.env) or known.base
        self.key = self.model = ""

    async def models(self) -> list[str]:
        from pawl.models.discovery import Unavailable, offered

        try:
            _, models = await offered(endpoint_for(self.id, ANY_MODEL, *self._trial()))
        except Unavailable:
            raise ConfigError(
                f"Nothing answers at {self.address}. Start the server, or give another address."
            ) from None
        return [name for name in models if "embed" not in name]

    async def check(self) -> str:
        """Makes one small request, and gives the model's name."""
        model = resolve_model(f"{self.id}/{self.model}", *self._trial())
        try:
            async with (
                asyncio.timeout(PATIENCE),
                aclosing(model.stream(Request("", (), [Prompt("Say OK.")], 16))) as reply,
            ):
                async for event in reply:
                    if isinstance(event, StreamError):
                        raise ConfigError(event.failure.message)
        except TimeoutError:
            raise ConfigError(f"{model.name} gave no answer in {PATIENCE} s. Try again.") from None
        return model.name

    def store(self) -> str:
        """Says where."""
        config, places = self._project.config, []
        is_new = self.id not in config.provider or self.address != self._first_address
        if self.is_server and is_new:  # Before the key: if this fails, the key must not be left for another address.
            server = {"options": {"baseURL": self.address}, "models": {self.model: {}}}
            places.append(f"It is set up in {short(add_setting('provider', self.id, server))}.")
        if self.key:
            store_key(self.id, self.key)
            places.append(f"The key is in {short(auth_file())}, which only you can read.")
        return " ".join(places)

    def outranked(self) -> str:
        source, key = next(iter(keys_of(self.id, self._project.config, self._project.env).items()), ("", self.key))
        differs = self.key and key != self.key and source != "auth.json"
        return f"{source} holds another key, which is used for as long as it is set." if differs else ""

    def _trial(self) -> tuple[Config, dict[str, str]]:
        """The settings as they would be, and with no other key in the way."""
        config, env = self._project.config, self._project.env
        provider = config.provider.get(self.id, ProviderConfig())
        options = provider.options | ({"baseURL": self.address} if self.is_server else {})
        if self.key:
            options.pop("apiKey", None)
            env = {name: value for name, value in env.items() if name not in variables_of(self.id, config)}
        providers = config.provider | {self.id: replace(provider, options=options)}
        return replace(config, provider=providers, keys={self.id: self.key}), env
