"""Settings: opencode's files and variables, with pawl's own on top."""

from pawl.app.config.guidance import instructions, nested_instructions
from pawl.app.config.keys import remove_key, store_key
from pawl.app.config.loading import load_config
from pawl.app.config.schema import AgentConfig, CommandConfig, Config, ModelConfig, ProviderConfig, Skill
from pawl.app.config.skills import skill_body

__all__ = [
    "AgentConfig",
    "CommandConfig",
    "Config",
    "ModelConfig",
    "ProviderConfig",
    "Skill",
    "instructions",
    "load_config",
    "nested_instructions",
    "remove_key",
    "skill_body",
    "store_key",
]
