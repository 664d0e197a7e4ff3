"""Bash's grammar, from tree-sitter."""

import re
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

# What the grammar reads differently from Bash, each with a stand-in of the same length that it reads rightly.
_STAND_INS = (
    (r"[^\t\n -~]", "_"),  # One byte to a character keeps offsets equal. And to Bash, a CR is no space.
    (r"\\[\\ \t]", "__"),
    (r"(?<=\n)\\(?=\n)", " "),
    (r"(?<=\n)\\(?=[\w./])", "_"),
    (r"(?<=\S\\\n)#", "_"),
    (r"(?<=[\s\d])<>", " >"),
)


def parse(text: str) -> Node:
    """The tree's offsets are those of `text`. Read words from there, and not from the tree."""
    for pattern, stand_in in _STAND_INS:
        text = re.sub(pattern, stand_in, text)
    return Parser(_bash()).parse(text.encode()).root_node


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())
