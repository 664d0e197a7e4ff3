import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawl.faces.terminal.key_codes import classic

REPORTS = {
    "Shift+Enter": ("13;2u", "\n"),
    "Shift+Enter in xterm": ("27;2;13~", "\n"),
    "Ctrl+Enter": ("13;5u", "\n"),
    "Alt+Enter": ("13;3u", "\x1b\r"),
    "Esc": ("27u", "\x1b"),
    "Ctrl+C": ("99;5u", "\x03"),
    "Ctrl+C with Caps Lock and Num Lock": ("99;197u", "\x03"),
    "Ctrl+C on a Russian keyboard": ("1089::99;5u", "\x03"),
    "Ctrl+J on a Dvorak keyboard": ("106::99;5u", "\n"),
    "Ctrl+_": ("45:95;6u", "\x1f"),
    "Alt+B": ("98;3u", "\x1bb"),
    "Alt+<": ("44:60;4u", "\x1b<"),
    "Alt+Backspace": ("127;3u", "\x1b\x7f"),
    "Shift+Tab": ("9;2u", "\x1b[Z"),
    "the keypad's Enter": ("57414;129u", "\r"),
    "the keypad's Up": ("57419u", "\x1b[A"),
    "Up with Num Lock": ("1;129A", "\x1b[A"),
    "Delete with Num Lock": ("3;129~", "\x1b[3~"),
    "Ctrl+Left with Num Lock": ("1;133D", "\x1b[1;5D"),
    "Up": ("A", "\x1b[A"),
    "Command+K": ("107;9u", ""),
    "Volume Up": ("57439u", ""),
    "the window gains the focus": ("I", ""),
    "an answer that another program asked for": ("?62;4c", ""),
}


@pytest.mark.parametrize("key", REPORTS)
def test_a_report_becomes_what_a_classic_terminal_sends(key):
    report, sent = REPORTS[key]
    assert classic(f"a\x1b[{report}b") == f"a{sent}b"


@given(st.text("0123456789;:", max_size=12), st.sampled_from("u~A"))
def test_no_numbers_break_it(numbers, last):
    assert len(classic(f"\x1b[{numbers}{last}").encode()) < 10
