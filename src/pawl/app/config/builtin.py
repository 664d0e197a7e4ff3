"""The agents and commands that need no config.

An agent's rules come after the user's, so these only deny: an allow here would outrank the user's deny.
"""

from pawl.app.config.layers import Layer

_PLAN = """\
You are planning, and cannot change anything: files are read-only, in the shell too. Read the code that the request \
touches until you know how it works, and ask only about choices that are really the user's. Then give a plan that \
another engineer could follow: the files and functions to change, in order, the risks, and how to check the result."""

_GENERAL = """\
Another agent has handed you one task. It sees none of your work, only your last message, and cannot answer questions. \
Finish the task, check the result, and end with a short report: what you found or changed, with paths, and what is \
still open."""

_EXPLORE = """\
Another agent has asked you a question about this code. You can read and search, and cannot change anything. Search \
broadly first, with several calls at once, then read only what matters. Stop when you can answer. It sees only your \
last message, so put the answer first, then the paths and lines that support it, and say what you did not find."""

_INIT = """\
Write AGENTS.md in the root of this project, for a capable engineer who has never seen it. If the file exists, correct \
and improve it, and keep what is still true.

Learn the facts from the README, the build and CI files, any instructions for other coding tools, and some of the \
code and tests. Include the exact commands to set up, build, lint and test (one test alone, too), the code's layout, \
the conventions that differ from the language's usual ones, and the traps. Leave out general advice, and whatever \
you could not confirm. Aim for under 60 lines.

$ARGUMENTS"""

_REVIEW = """\
Review a change, and edit nothing. The change is the commit, branch or pull request that is named below. If none is, \
review the uncommitted work, new files included.

Read the diff, then enough of the code around it to know what it really does. Look for wrong behaviour, lost data, \
security holes, broken callers and missing tests. Confirm each finding before you report it. List them worst first, \
each with its file and line, the input that triggers it, and a fix. If you find nothing that matters, say so.

$ARGUMENTS"""

_NO_TODOS = {"todowrite": {"*": "deny"}}

BUILT_IN = Layer(
    "pawl's defaults",
    "built in",
    {
        "agent": {
            "build": {"mode": "primary", "description": "Does the work, with every tool."},
            "plan": {
                "mode": "primary",
                "description": "Studies the code and proposes a plan. Changes nothing.",
                "prompt": _PLAN,
                "read_only": True,
                "permission": {"task": {"general": "deny"}},
            },
            "general": {
                "mode": "subagent",
                "description": "Carries out a self-contained task of several steps, and may change files.",
                "prompt": _GENERAL,
                "permission": _NO_TODOS,
            },
            "explore": {
                "mode": "subagent",
                "description": "Answers a question about the code by searching and reading. Changes nothing.",
                "prompt": _EXPLORE,
                "read_only": True,
                "permission": _NO_TODOS,
            },
        },
        "command": {
            "init": {"description": "Write or improve AGENTS.md", "template": _INIT},
            "review": {"description": "Review uncommitted work, a commit or a branch", "template": _REVIEW},
        },
    },
)
