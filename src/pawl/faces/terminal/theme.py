"""Colours by role, for a dark terminal, a light one, or one that does not say."""

import re
from collections.abc import Mapping

from prompt_toolkit.output import ColorDepth

BACKGROUND = re.compile(rb"\x1b\]11;rgba?:([\da-fA-F]{2})\w*/([\da-fA-F]{2})\w*/([\da-fA-F]{2})[\w/]*(?:\a|\x1b\\)")

# Each role on a dark background, on a light one, and in the terminal's own colours, which suit either.
ROLES = {
    "muted": ("#949494", "#6c6c6c", "#808080"),
    "accent": ("#5fafff", "#005fd7", "ansicyan"),
    "special": ("#d7afff", "#8700af", "ansimagenta"),
    "good": ("#87d787", "#008700", "ansigreen"),
    "warning": ("#ffaf5f", "#af5f00", "ansiyellow"),
    "bad": ("#ff8787", "#d70000", "ansired"),
    "literal": ("#87d7d7", "#005f87", "ansicyan"),
    "band": ("bg:#303030", "bg:#e4e4e4", ""),
    "code": ("bg:#262626", "bg:#eeeeee", ""),
    "added": ("bg:#1c3626", "bg:#d7ffd7", "ansigreen"),
    "removed": ("bg:#422226", "bg:#ffd7d7", "ansired"),
}
DARK_IN_256 = {"added": "bg:#005f00", "removed": "bg:#5f0000"}  # The nearest colours to the true ones are both grey.


class Theme:
    """A style is roles and attributes, as in "muted italic"."""

    def __init__(self, env: Mapping[str, str], answers: bytes = b"") -> None:
        shade = env.get("PAWL_THEME") or _shade(env, answers)
        self._roles = {role: styles[{"dark": 0, "light": 1}.get(shade, 2)] for role, styles in ROLES.items()}
        self._resolved: dict[str, str] = {}
        if env.get("NO_COLOR"):
            self.depth, self._roles = ColorDepth.MONOCHROME, dict.fromkeys(ROLES, "") | {"muted": "dim"}
        elif env.get("COLORTERM") in ("truecolor", "24bit"):
            self.depth = ColorDepth.TRUE_COLOR
        else:
            self.depth = ColorDepth.ANSI_COLORS_ONLY if env.get("TERM") == "linux" else ColorDepth.DEFAULT
            self._roles |= DARK_IN_256 if shade == "dark" else {}

    def __call__(self, style: str) -> str:
        """The style in prompt_toolkit's terms."""
        if style not in self._resolved:
            self._resolved[style] = " ".join(self._roles.get(word, word) for word in style.split())
        return self._resolved[style]


def _shade(env: Mapping[str, str], answers: bytes) -> str:
    if colour := BACKGROUND.search(answers):
        red, green, blue = (int(part, 16) for part in colour.groups())
        return "light" if 0.3 * red + 0.59 * green + 0.11 * blue > 128 else "dark"
    return {"0": "dark", "8": "dark", "7": "light", "15": "light"}.get(env.get("COLORFGBG", "").split(";")[-1], "")
