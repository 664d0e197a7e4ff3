"""The choices that the terminal keeps from one start to the next."""

from contextlib import suppress

import msgspec

from pawl.app.config.editing import updating
from pawl.app.folders import data_folder
from pawl.core.errors import ConfigError

FILE = "terminal.json"


class Preferences(msgspec.Struct):
    vi: bool = False
    thinking: bool = False
    model: str = ""

    @staticmethod
    def load() -> "Preferences":
        try:
            return msgspec.json.decode((data_folder() / FILE).read_bytes(), type=Preferences)
        except (OSError, ValueError):
            return Preferences()

    def change(self, **choices: object) -> None:
        for name, choice in choices.items():
            setattr(self, name, choice)
        with suppress(ConfigError), updating(data_folder() / FILE, lambda _: {}) as stored:
            stored.update(msgspec.structs.asdict(self.load()), **choices)
