import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawl.faces.terminal.diffs import diff_rows
from pawl.faces.terminal.markdown import LONGEST_HELD, Markdown
from pawl.faces.terminal.styled_lines import cells, fold, plain, safe, wrap

DOCUMENT = """\
## A heading that is *long* enough to be wrapped at least once on a narrow screen

Prose with **bold words that run on for a long while**, `code with spaces in it`, a [link with words](http://x.y), \
snake_case_names and 2 * 3, 日本語の長い文はどこでも折り返すことができます。

1. An item that is long enough to be wrapped under its own first word, and then some more
   - and one inside it

   ```python
   text = '''a
   b'''
   ```

| Name | Count |
|---|--:|
| `a` | 12 |
> quoted
---
"""


def render(pieces, width=40):
    rows = []
    markdown = Markdown(rows.extend, lambda: width)
    for piece in pieces:
        markdown.feed(piece)
        markdown.unfinished()
    markdown.close()
    return rows


def looks(rows):
    return [[(style.split(), char) for style, text in row for char in text] for row in rows]


def test_a_document():
    assert [plain(row) for row in render([DOCUMENT], 50)][-12:] == [
        "1. An item that is long enough to be wrapped under",
        "   its own first word, and then some more",
        "   • and one inside it",
        "",
        "text = '''a",
        "b'''",
        "",
        "Name   Count",
        "────   ─────",
        "a         12",
        "│ quoted",
        "─" * 40,
    ]


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("See __init__.py, **now**", "See __init__.py, now"),
        ("|a|b|\n|-|-|\n|⚠\ufe0f|x|", "⚠   x"),
        ("![a cat](cat.png)", "a cat (cat.png)"),
        ("|a|b|\n|-|-|\n||`x\\|y`|", "    x|y"),
    ],
)
def test_markup_hides_nothing_that_a_programmer_needs(source, shown):
    assert plain(render([source])[-1]) == shown


@given(st.integers(1, 30), st.integers(20, 90))
def test_how_a_reply_is_cut_into_deltas_makes_no_difference(size, width):
    pieces = [DOCUMENT[at : at + size] for at in range(0, len(DOCUMENT), size)]
    assert looks(render(pieces, width)) == looks(render([DOCUMENT], width))


@pytest.mark.parametrize(
    ("start", "delta"), [("", "word "), ("`", "word "), ("", "xxxxx"), ("", "日本語"), ("```c\n", "f();"), ("", ">")]
)
def test_what_is_redrawn_stays_small_however_long_a_line_gets(start, delta):
    shown = []
    markdown = Markdown(shown.extend, lambda: 80)
    for text in (start, *[delta] * 10_000):
        markdown.feed(text)
    assert sum(len(plain(row)) for row in markdown.unfinished()) < 1.5 * LONGEST_HELD
    markdown.close()
    assert "".join(map(plain, shown)).count(delta[0]) >= 9_900


@given(
    st.lists(st.sampled_from(["*", "`", "```", "|", "-", "\n", " ", "[", "](", ">", "#", "\x1b", "\t", "語", "a" * 45]))
)
def test_no_text_breaks_it_or_gets_a_control_through(pieces):
    assert all(plain(row).isprintable() for row in render(pieces, 12))


@given(st.lists(st.text("ab 語\t\x1b", max_size=30), max_size=4), st.integers(2, 20))
def test_rows_fit_and_lose_nothing(texts, width):
    line, whole = [(str(at), text) for at, text in enumerate(texts)], "".join(map(safe, texts))
    assert all(cells(plain(row)) <= width for row in (*wrap(line, width), *fold(line, width)))
    assert "".join(map(plain, fold(line, width))) == whole
    assert "".join(map(plain, wrap(line, width))).replace(" ", "") == whole.replace(" ", "")


def test_lines_that_look_like_headers_are_still_shown_in_a_diff():
    patch = "--- a.sql\n+++ a.sql\n@@ -9,2 +9,2 @@\n same\n--- old\n+++ new\n"
    assert [plain(row) for row in diff_rows(patch, 80)] == ["   9   same", "  10 - -- old", "  10 + ++ new"]
