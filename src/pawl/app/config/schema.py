"""The settings, under opencode's names, and what loading works out from them."""

from functools import cache
from inspect import get_annotations
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from pawl.core.permissions import Action
from pawl.core.rules import Rule
from pawl.core.window import RESULT_BYTES

Positive = Annotated[int, Meta(gt=0)]
Count = Annotated[int, Meta(ge=0)]
Permission = Action | dict[str, Action | dict[str, Action]]

WORKED_OUT = "worked out"
"""Marks a field that loading fills in, and that no file can set."""


class Section(Struct, frozen=True, omit_defaults=True):
    """A part of the config."""


class Limit(Section, frozen=True):
    """A model's limits in tokens. 0 means unknown."""

    context: Count = 0
    input: Count = 0
    output: Count = 0


class Prices(Section, frozen=True):
    """Dollars for a million tokens."""

    input: float = 0
    output: float = 0
    cache_read: float | None = None
    cache_write: float | None = None


class Cost(Prices, frozen=True):
    """Dollars for a million tokens, perhaps with other prices for long requests."""

    context_over_200k: Prices | None = None


class Modalities(Section, frozen=True):
    input: list[str] = []
    output: list[str] = []


class Interleaved(Section, frozen=True):
    field: str


class ModelRoute(Section, frozen=True):
    """A protocol or a URL for one model that differs from its provider's."""

    npm: str | None = None
    api: str | None = None


class ModelConfig(Section, frozen=True):
    """One model. `id` is its name on the wire, where that differs from its key."""

    id: str | None = None
    name: str | None = None
    family: str | None = None
    release_date: str | None = None
    status: str | None = None
    experimental: bool | None = None
    attachment: bool | None = None
    reasoning: bool | None = None
    temperature: bool | None = None
    tool_call: bool | None = None
    interleaved: bool | str | Interleaved | None = None
    limit: Limit = Limit()
    cost: Cost | None = None
    modalities: Modalities | None = None
    options: dict[str, Any] = {}
    headers: dict[str, str] = {}
    variants: dict[str, dict[str, Any]] = {}
    reasoning_options: Any = None
    provider: ModelRoute = ModelRoute()


class ProviderConfig(Section, frozen=True):
    """One provider. `npm` picks the protocol, and `options` holds `apiKey`, `baseURL`, `headers` and timeouts."""

    id: str | None = None
    name: str | None = None
    npm: str | None = None
    api: str | None = None
    env: list[str] = []
    whitelist: list[str] | None = None
    blacklist: list[str] = []
    options: dict[str, Any] = {}
    models: dict[str, ModelConfig] = {}


class AgentConfig(Section, frozen=True):
    """One agent. A `read_only` agent changes nothing, whatever the rules allow."""

    name: str = ""
    description: str = ""
    mode: Literal["primary", "subagent", "all"] = "all"
    model: str | None = None
    variant: str | None = None
    prompt: str | None = None
    temperature: float | None = None
    top_p: float | None = None
    steps: Positive | None = None
    permission: Permission = {}
    tools: dict[str, bool] = {}
    read_only: bool = False
    disable: bool = False
    hidden: bool = False
    color: str | None = None
    options: dict[str, Any] = {}

    rules: Annotated[list[Rule], WORKED_OUT] = []  # They go after `Config.rules`.


class CommandConfig(Section, frozen=True):
    """A prompt that is called by name."""

    template: str
    description: str = ""
    agent: str | None = None
    model: str | None = None
    variant: str | None = None
    subtask: bool | None = None


class OAuthConfig(Section, frozen=True, rename="camel"):
    client_id: str | None = None
    client_secret: str | None = None
    scope: str | None = None
    callback_port: int | None = None
    redirect_uri: str | None = None


class McpConfig(Section, frozen=True):
    """One MCP server: a local `command`, or a remote `url`. `timeout` is in milliseconds."""

    type: Literal["local", "remote"] | None = None
    command: list[str] = []
    cwd: str | None = None
    environment: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    oauth: bool | OAuthConfig = True
    enabled: bool = True
    timeout: Positive | None = None


class LspConfig(Section, frozen=True):
    """One language server."""

    command: list[str] = []
    extensions: list[str] = []
    env: dict[str, str] = {}
    initialization: dict[str, Any] = {}
    disabled: bool = False


class FormatterConfig(Section, frozen=True):
    """A command that runs after each write, with $FILE standing for the file."""

    command: list[str] = []
    extensions: list[str] = []
    environment: dict[str, str] = {}
    disabled: bool = False


class SkillsConfig(Section, frozen=True):
    """More folders to look for SKILL.md files in."""

    paths: list[str] = []


class CompactionConfig(Section, frozen=True):
    auto: bool = True
    prune: bool = False


class ToolOutputConfig(Section, frozen=True):
    """How much of one result the model gets."""

    max_bytes: Positive = RESULT_BYTES


class ServerConfig(Section, frozen=True):
    port: Annotated[int, Meta(ge=0, le=65535)] | None = None


class ExperimentalConfig(Section, frozen=True):
    continue_loop_on_deny: bool = False
    mcp_timeout: Positive | None = None
    primary_tools: list[str] = []


class SandboxConfig(Section, frozen=True):
    """What confines shell commands. `env` names the variables that are passed through to them."""

    kind: Literal["auto", "bubblewrap", "landlock", "seatbelt", "off"] = "auto"
    network: bool = True
    writable: list[str] = []
    env: list[str] = []


class Hook(Section, frozen=True):
    """A shell command or, with `args`, a program. `timeout` is in seconds. `if` is known only to be refused."""

    command: str
    args: list[str] | None = None
    condition: str | None = field(default=None, name="if")
    type: Literal["command"] = "command"
    timeout: Annotated[float, Meta(gt=0)] | None = None


class HookGroup(Section, frozen=True):
    """Hooks for the tools whose names `matcher` fits, in Claude Code's format."""

    hooks: list[Hook]
    matcher: str = ""


class Settings(Section, frozen=True):
    """pawl's config file."""

    schema: str | None = field(default=None, name="$schema")
    model: str | None = None
    small_model: str | None = None
    fallback: list[str] = []
    provider: dict[str, ProviderConfig] = {}
    enabled_providers: list[str] | None = None
    disabled_providers: list[str] = []
    permission: Permission = {}
    tools: dict[str, bool] = {}
    agent: dict[str, AgentConfig] = {}
    default_agent: str = "build"
    subagent_depth: Count = 1
    command: dict[str, CommandConfig] = {}
    mcp: dict[str, McpConfig] = {}
    lsp: bool | dict[str, LspConfig] = False
    formatter: bool | dict[str, FormatterConfig] = False
    hooks: dict[str, list[HookGroup]] = {}
    instructions: list[str] = []
    skills: SkillsConfig = field(default_factory=SkillsConfig)
    compaction: CompactionConfig = CompactionConfig()
    snapshot: bool = True
    tool_output: ToolOutputConfig = ToolOutputConfig()
    server: ServerConfig = field(default_factory=ServerConfig)
    experimental: ExperimentalConfig = field(default_factory=ExperimentalConfig)
    sandbox: SandboxConfig = field(default_factory=SandboxConfig)
    username: str | None = None
    web_search: bool = False


class Skill(Section, frozen=True):
    """Instructions for one kind of task. `skill_body` reads them."""

    name: str
    description: str
    location: Path


class InstructionFiles(Section, frozen=True):
    personal: list[Path] = []  # The user's own AGENTS.md, if there is one.
    names: list[str] = []  # What to look for in the project's folders. The first name that is found hides the others.
    listed: list[Path] = []  # What the `instructions` key matches.


class Config(Settings, frozen=True):
    """The merged settings, and what loading has worked out from them."""

    root: Path = Path()
    rules: list[Rule] = []
    skill: dict[str, Skill] = {}
    instruction_files: InstructionFiles = field(default_factory=InstructionFiles)
    keys: dict[str, str] = {}  # By provider, from auth.json.
    secrets: list[str] = []  # Those keys, and every key and token in the settings, for masking.
    key_files: list[Path] = []  # The files that hold secrets, for the sandbox to hide.
    config_paths: list[Path] = []  # Every file and folder that config is read from, whether or not it exists.
    notices: list[str] = []  # They quote the project's text, so a terminal needs them made printable.

    @property
    def primary_agents(self) -> list[AgentConfig]:
        """Those that a person can choose."""
        return [agent for agent in self.agent.values() if agent.mode != "subagent" and not agent.hidden]

    @property
    def enabled_mcp(self) -> list[str]:
        """The names of the MCP servers that are switched on."""
        return [name for name, server in self.mcp.items() if server.enabled]

    def model_settings(self, name: str) -> ModelConfig:
        """Of "provider/model". They are empty for a model that the config does not mention."""
        provider, _, model = name.partition("/")
        return self.provider.get(provider, ProviderConfig()).models.get(model, ModelConfig())


@cache
def keys_of(section: type[Section]) -> dict[str, Any]:
    """The keys that a file may set in a section, with their types."""
    kinds = {name: kind for base in section.__mro__ for name, kind in get_annotations(base).items()}
    return {
        key: kinds[name]
        for name, key in zip(section.__struct_fields__, section.__struct_encode_fields__, strict=True)
        if WORKED_OUT not in getattr(kinds[name], "__metadata__", ())
    }
