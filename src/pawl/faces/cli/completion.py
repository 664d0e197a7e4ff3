"""`pawl completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

SHELLS = {shell.name: shell for shell in (BashComplete, ZshComplete, FishComplete)}
MENDS = {
    "string split ": "string split -m 1 ",  # Or fish cuts a description at its first comma.
    # zsh has `compdef` only where its completion has been turned on, which it is not by default.
    "    compdef ": "    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }\n    compdef ",
}


@click.command()
@click.argument("shell", type=click.Choice(list(SHELLS)))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes pawl's commands, options and agents.

    \b
    bash   pawl completion bash > ~/.pawl.bash && echo '. ~/.pawl.bash' >> ~/.bashrc
    zsh    pawl completion zsh > ~/.pawl.zsh && echo '. ~/.pawl.zsh' >> ~/.zshrc
    fish   mkdir -p ~/.config/fish/completions
           pawl completion fish > ~/.config/fish/completions/pawl.fish
    """
    script = SHELLS[shell](ctx.find_root().command, {}, "pawl", "_PAWL_COMPLETE").source()
    for old, new in MENDS.items():
        script = script.replace(old, new)
    click.echo(script)
