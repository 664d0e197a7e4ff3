"""The command line. Each command is imported only when it is called."""

import os
import sys
from importlib import import_module
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import click

from pawl import __version__
from pawl.core.errors import PawlError
from pawl.faces.text import printable

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Each command's module in this package, and its line in the help.
COMMANDS = {
    "run": ("run", "Do a task, and print the answer."),
    "chat": ("chat", "Open a conversation. This is what `pawl` alone does."),
    "batch": ("batch", "Do many tasks at once, each in a working copy of its own."),
    "demo": ("demo", "Show pawl at work, with a scripted model and no key."),
    "diff": ("undo", "Show what the last turn changed."),
    "undo": ("undo", "Take back the last turn: its files and its conversation."),
    "redo": ("undo", "Bring back the turn that was undone."),
    "session": ("session", "List, delete and prune stored sessions."),
    "show": ("show", "Explain what a session did, and where its time and money went."),
    "stats": ("stats", "Add up tokens and cost."),
    "export": ("transfer", "Print a session in opencode's format."),
    "import": ("transfer", "Store a session that pawl or opencode exported."),
    "auth": ("auth", "Store, list and remove providers' keys."),
    "models": ("models", "List the models that can be used."),
    "mcp": ("mcp", "List and add MCP servers."),
    "doctor": ("doctor", "Check the keys, the model, the sandbox and the servers."),
    "config": ("config", "Show the settings in effect, and where each was set."),
    "trust": ("trust", "Review and accept what this project's config would run or loosen."),
    "permission": ("permission", "Explain which rule decides a command."),
    "completion": ("completion", "Print the script that completes pawl's commands in a shell."),
    "serve": ("serve", "Serve opencode's HTTP API, for its clients."),
    "acp": ("acp", "Speak the Agent Client Protocol on standard input and output, for editors."),
    "worker": ("worker", "Work on batches for a Temporal cluster."),
}

# Words that are commands in other agents, or in the conversation, with what does their job here.
GUESSES = {
    "login": "auth login",
    "logout": "auth logout",
    "resume": "--continue",
    "continue": "--continue",
    "init": "run --command init",
    "attach": "run --attach URL",
    "exec": "run",
    "agent": "config",
    "web": "serve",
    **dict.fromkeys(("upgrade", "uninstall", "github", "pr", "plugin", "db"), "--help"),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if cmd_name == "run":
            # Each loads the second only if it is there. That takes 6% of a short run, which has no use for them:
            # libcurl and anyio do their own TLS.
            _import_without("asyncio", "ssl")
            _import_without("msgspec", "typing_extensions")
        members = vars(import_module(f"{__name__}.{COMMANDS[cmd_name][0]}")).values()
        return next(member for member in members if isinstance(member, click.Command) and member.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        names = [CompletionItem(name, help=line) for name, (_, line) in COMMANDS.items() if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*COMMANDS, "-h", "--help", "-v", "--version"):
            _refuse_slip(ctx, args)
            args = ["chat" if os.isatty(0) and self._fits("chat", ctx, args) else "run", *args]
        elif not args and not ctx.resilient_parsing and os.isatty(0):
            args = ["chat"]
        return super().parse_args(ctx, args)

    def _fits(self, name: str, ctx: click.Context, args: list[str]) -> bool:
        """Whether all these words are that command's options."""
        command = self.get_command(ctx, name)
        try:
            return bool(command and not command.make_parser(ctx).parse_args(list(args))[1])
        except click.UsageError:
            return False

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except PawlError as error:
            raise click.ClickException(printable(str(error))) from None
        except BrokenPipeError:
            raise  # Click ends quietly when the reader has left.
        except OSError as error:
            raise click.ClickException(printable(_trouble(error))) from None
        except (KeyboardInterrupt, click.Abort):
            ctx.exit(130)


def _trouble(error: OSError) -> str:
    """What no command expects of the system, such as a full disk under standard output."""
    try:
        os.getcwd()
    except FileNotFoundError:
        return "The current folder has been deleted. Change to one that exists."
    return f"{error}."


def _import_without(module: str, optional: str) -> None:
    """Other modules can still import `optional` afterwards."""
    if optional not in sys.modules:
        sys.modules[optional] = None  # type: ignore[assignment]
        try:
            import_module(module)
        finally:
            del sys.modules[optional]


def _refuse_slip(ctx: click.Context, args: list[str]) -> None:
    """A mistyped or guessed command would otherwise be sent to a model, as a task."""
    words = list(takewhile(lambda arg: not arg.startswith("-"), args))
    if words and not ctx.resilient_parsing and (meant := _meant(words)):
        ctx.fail(f"No such command '{words[0]}'. Did you mean `pawl {meant}`? To send it as a task, use `pawl run`.")


def _meant(words: list[str]) -> str | None:
    word = words[0]
    if len(words) <= 2 and word in GUESSES:  # With more words, it is a sentence.
        return GUESSES[word]
    if len(words) == 1 and os.path.isdir(word):
        return f"--dir {word}"
    if not word.isalpha():
        return None
    from difflib import get_close_matches

    names = {name: name for name in COMMANDS} | {"help": "--help", "version": "--version"}
    swapped = [name for name in names if sorted(name) == sorted(word)]  # In a short word, difflib misses that.
    return next((names[near] for near in swapped + get_close_matches(word, names, n=1, cutoff=0.8)), None)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, "-v", "--version", message="pawl %(version)s")
def cli() -> None:
    """A coding agent that never gets stuck, never repeats a side effect and never loses work.

    `pawl` alone opens a conversation. `pawl "PROMPT"` is short for `pawl run "PROMPT"`, and takes the same options.
    """
