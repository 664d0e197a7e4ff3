"""Turns the key reports of newer terminals into the classic ones, which are all that prompt_toolkit reads.

A classic terminal sends the same byte for Enter and Shift+Enter. kitty's keyboard protocol and xterm's
modifyOtherKeys tell them apart, and in doing so change how many other keys are sent.
"""

import re

from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES

# kitty's flags 1 (no ambiguous codes) and 4 (also the key's name in a Latin layout), then xterm's level 1. A terminal
# that knows neither may take the latter for a style, so the style is reset.
REPORTS_ON, REPORTS_OFF = "\x1b[>5u\x1b[>4;1m\x1b[m", "\x1b[<u\x1b[>4m\x1b[m"

ESC, PASTE_END = "\x1b", "\x1b[201~"
SHIFT, ALT, CTRL, LOCKS = 1, 2, 4, 64 | 128  # Bits of the modifiers. The last are Caps Lock and Num Lock.
NO_CHARACTER = 0xD800  # From here on, a code is a key such as Volume Up, or nonsense.
_MOVES = ("D", "C", "A", "B", "5~", "6~", "H", "F", "2~", "3~")
KEYPAD = dict(enumerate([*"0123456789./*-+\r=,", *(f"\x1b[{move}" for move in _MOVES)], 57399))

_SEQUENCE = re.compile(r"\x1b\[[<=>?]?[0-9;:]{0,40}[A-Za-z~]")
_KITTY = re.compile(r"(\d+)(?::(\d*))?(?::(\d+))?(?:;(\d+))?u")
_XTERM = re.compile(r"27;(\d+);(\d+)~")
_MODIFIED = re.compile(r"(\d+);(\d+)([A-Z~])")


def classic(text: str) -> str:
    """A sequence that means nothing here is dropped. Else it would be read as Esc, and then as typed text."""
    return _SEQUENCE.sub(_translated, text)


def _translated(match: re.Match[str]) -> str:
    sequence, body = match[0], match[0][2:]
    if kitty := _KITTY.fullmatch(body):
        code, shifted, latin, number = (int(part or 0) for part in kitty.groups())
        modifiers = _modifiers(number)
        if modifiers & CTRL and code > 0x7F:
            code = latin or code
        elif modifiers & SHIFT:
            code = shifted or code
        return _key(code, modifiers)
    if xterm := _XTERM.fullmatch(body):
        return _key(int(xterm[2]), _modifiers(int(xterm[1])))
    if modified := _MODIFIED.fullmatch(body):  # An arrow, say, which is classic but for the locks.
        key, modifiers, last = modified[1], _modifiers(int(modified[2])), modified[3]
        sequence = f"\x1b[{key};{modifiers + 1}{last}" if modifiers else f"\x1b[{key if last == '~' else ''}{last}"
    return sequence if sequence in ANSI_SEQUENCES or sequence == PASTE_END else ""


def _modifiers(number: int) -> int:
    return max(number - 1, 0) & ~LOCKS


def _key(code: int, modifiers: int) -> str:
    if modifiers > SHIFT | ALT | CTRL or (code >= NO_CHARACTER and code not in KEYPAD):
        return ""
    key = KEYPAD.get(code) or chr(code)
    if key == "\r" and modifiers & (SHIFT | CTRL):
        key = "\n"
    elif key == "\t" and modifiers & SHIFT:
        key = "\x1b[Z"
    elif modifiers & CTRL:
        key = _control(key)
    return ESC + key if key and modifiers & ALT else key


def _control(key: str) -> str:
    if len(key) == 1 and ("@" <= key <= "_" or "a" <= key <= "z"):
        return chr(ord(key) & 0x1F)
    # Backspace deletes a word, as Ctrl+W does. The next two undo, as Ctrl+_ does.
    return {"\x7f": "\x17", "\b": "\x17", "/": "\x1f", "-": "\x1f", " ": "\0"}.get(key, "")
