"""The settings that a report takes its prices and its keys to hide from. A broken config does not stop a report."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pawl.app.config import Config
from pawl.app.config.credentials import stored_keys
from pawl.app.config.notices import Notices
from pawl.app.project import Project
from pawl.core.errors import ConfigError


def project_at(directory: str, warn: Callable[[str], None]) -> Project:
    """With all of the folder's config, or else with the user's own part of it, or else with the stored keys alone."""
    folder = Path(directory if os.path.isdir(directory) else "/")
    try:
        return Project(folder)
    except ConfigError as error:
        warn(f"{error}\nGoing on without that config, so its prices are not used and its keys are not hidden.")
    with suppress(ConfigError):
        return Project(folder, {**os.environ, "PAWL_DISABLE_PROJECT_CONFIG": "1"})
    keys: dict[str, str] = {}
    with suppress(ConfigError):
        keys = {provider: key for provider, (key, _) in stored_keys(os.environ, Notices(folder)).items()}
    return Project(folder, config=Config(keys=keys, secrets=list(keys.values())))
