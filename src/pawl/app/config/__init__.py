"""Settings: opencode's files and variables, with pawl's own on top.

`loading` takes them through these steps:

1. `sources` finds each file and variable, and makes a layer of it.
2. `aliases` rewrites other spellings to the form that `schema` has, and `validation` checks the result.
3. `risks` picks out the parts of a project's layers that could do harm, and `trust` holds those back.
4. `placeholders` fills in `{env:NAME}` and `{file:path}`.
5. `layers` merges the settings, and `rules` puts the permission rules in order.
6. `skills`, `instructions` and `credentials` add what has files of its own.

`report` shows the result to people, and `editing` makes all of pawl's writes.
"""

from pawl.app.config.instructions import nested_instructions, read_instructions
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
    "load_config",
    "nested_instructions",
    "read_instructions",
    "skill_body",
]
