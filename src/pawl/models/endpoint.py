"""Everything that is settled about a model before its first request."""

import re
from collections.abc import Mapping
from typing import Any

from pawl.core.parts import Attachment, Value
from pawl.core.secrets import HIDDEN_KEY, Secrets

# What people give as the key of a server that checks none.
STAND_INS = ("none", "empty", "dummy", "ollama", "lm-studio", "lmstudio", "local", "not-needed", "no-key", "key", "x")


class Deadlines(Value, frozen=True):
    """Seconds. Keep-alive pings do not put any of them off."""

    headers: float = 300.0
    idle: float = 300.0
    hidden: float = 900.0  # Idle inside a call or reasoning, which some servers send only once it is whole.
    total: float = float("inf")


class Rates(Value, frozen=True):
    """Dollars per million tokens. `long` holds for requests of over 200,000."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    long: "Rates | None" = None


class Endpoint(Value, frozen=True):
    provider: str
    model: str  # As the user names it.
    protocol: str
    base: str
    id: str = ""  # The name on the wire. Empty: the one that the server offers.
    usual_id: str = ""  # What an empty `id` becomes if the server offers this one, or none.
    dialect: str = ""  # Whose server this is, where that is known.
    local: bool = False  # It can be asked for its window and its models at no cost.
    other_bases: tuple[str, ...] = ()  # Where a local server may be instead.
    key: str = ""
    key_headers: tuple[str, ...] = ("authorization",)
    key_source: str = "the provider's apiKey"  # For remedies, like `base_source`.
    base_source: str = "the provider's baseURL"
    headers: dict[str, str] = {}
    options: dict[str, Any] = {}  # Merged into each request's body. None takes a field out.
    effort: str = ""
    web_search: bool = False
    reasoning_field: str = ""  # A field that every assistant message must have.
    media: tuple[str, ...] | None = None  # Which of "image" and "pdf" the model reads. None: it is not known.
    context: int | None = None
    output: int | None = None
    rates: Rates | None = None
    deadlines: Deadlines = Deadlines()

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.model}"

    @property
    def is_makeshift(self) -> bool:
        """It may leave its model's tags unparsed, or cut a prompt in silence. The makers' own servers do neither."""
        return self.local or self.dialect in ("", "openrouter")

    @property
    def all_headers(self) -> dict[str, str]:
        names = self.key_headers if self.key else ()
        return {name: f"Bearer {self.key}" if name == "authorization" else self.key for name in names} | self.headers

    @property
    def reads_all(self) -> bool:
        return self.media is None or ("image" in self.media and "pdf" in self.media)

    def reads(self, attachment: Attachment) -> bool:
        return self.media is None or media_of(attachment) in self.media

    def mask(self, text: str) -> str:
        """For a server's words, which may echo a key. One that is too short for `Secrets` is masked as a word."""
        keys = header_secrets(self.all_headers)
        text = Secrets(keys).mask(text)
        if words := [re.escape(key) for key in keys if key in text and key.lower() not in (*STAND_INS, self.provider)]:
            return re.sub(rf"(?<!\w)(?:{'|'.join(words)})(?!\w)", HIDDEN_KEY, text)
        return text

    def __repr__(self) -> str:
        return f"<Endpoint {self.name}>"  # Tracebacks and logs must not show the key.


def media_of(attachment: Attachment) -> str:
    return "image" if attachment.mime.startswith("image/") else "pdf"


def header_secrets(headers: Mapping[str, Any]) -> list[str]:
    """The values of the headers whose names say that they are credentials."""
    words = ("auth", "key", "token", "secret")
    values = (value for name, value in headers.items() if any(word in name.lower() for word in words))
    return [value.split()[-1] for value in values if isinstance(value, str) and value.strip()]
