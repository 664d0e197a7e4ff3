"""From a model's name, the config and the environment to a model that can be asked."""

from pawl.app.providers.choice import list_models, resolve_model
from pawl.app.providers.keys import key_variables, keys_in_effect

__all__ = ["key_variables", "keys_in_effect", "list_models", "resolve_model"]
