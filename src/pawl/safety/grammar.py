"""Bash's grammar, from tree-sitter."""

import re
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from pawl.safety.deadline import check_time, passed

SECONDS_A_CHARACTER = 1e-7  # The least that `parse` takes.

# Kinds of node.
SIMPLE = ("command", "declaration_command", "unset_command")
CHAINS = ("list", "pipeline", "negated_command")
WORDS = ("word", "string", "concatenation", "expansion", "arithmetic_expansion", "command_substitution")
PATTERNS = ("regex", "extglob_pattern")
REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")

# What the grammar reads differently from Bash, each with a stand-in of the same length that it reads rightly.
_STAND_INS = (
    (r"[^\t\n -~]", "_"),  # One byte to a character keeps offsets equal. And to Bash, a CR is no space.
    (r"\\[\\ \t]", "__"),
    (r"(?<=\n)\\(?=\n)", " "),
    (r"(?<=\n)\\(?=[\w./])", "_"),
    (r"(?<=\S\\\n)#", "_"),
    (r"(?<=[\s\d])<>", " >"),
    (r"(?<= )2>&1(?= *\|)", "    "),  # After `<<EOF`, it cannot read a redirection and then a pipe.
    (r"(?<!\\)``", "__"),
)


def parse(text: str) -> Node:
    """The tree's offsets are those of `text`. Read words from there, and not from the tree."""
    check_time(len(text) * SECONDS_A_CHARACTER)
    for pattern, stand_in in _STAND_INS:
        text = re.sub(pattern, stand_in, text)
    source = text.encode()
    # The grammar recovers from some errors in quadratic time, so the text ends for it at the deadline.
    tree = Parser(_bash()).parse(lambda at, _: b"" if passed() else source[at : at + 1024])
    check_time()
    return tree.root_node


def chain(node: Node) -> list[Node]:
    """The links of a list or pipeline. The grammar nests a list to the left, one level for each `&&`."""
    links: list[Node] = []
    while True:
        first, *rest = [child for child in node.named_children if child.type != "comment"]
        links += reversed(rest)
        if first.type != "list":
            return [first, *reversed(links)]
        node = first


def role(part: Node) -> str:
    """What a child of a command or a here-document is. The rest of a here-document's first line is among them."""
    if part.type in (*REDIRECTS, "variable_assignment"):
        return part.type
    if part.type.startswith("heredoc_") or part.type in ("comment", "file_descriptor"):
        return "nothing"
    statement = part.type in ("list", "pipeline", "subshell", "ERROR") or part.type.endswith(("command", "_statement"))
    return "statement" if statement else "words"


def substitution_at(root: Node, start: int) -> Node | None:
    token = root.descendant_for_byte_range(start, start + 2)
    node = token and token.parent
    whole = node and node.type in ("command_substitution", "process_substitution") and node.end_byte > start + 2
    return node if whole else None


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())
