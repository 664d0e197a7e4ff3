"""Settings: opencode's files and variables, with pawl's own on top."""

from pawl.app.config.loading import load_config
from pawl.app.config.schema import AgentConfig, CommandConfig, Config, ModelConfig, ProviderConfig, Skill

__all__ = ["AgentConfig", "CommandConfig", "Config", "ModelConfig", "ProviderConfig", "Skill", "load_config"]
