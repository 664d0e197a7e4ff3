"""Options that several commands share."""

from pathlib import Path

import click

directory = click.option(
    "--dir",
    "directory",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    help="Work in this folder.",
)
session = click.option("-s", "--session", metavar="ID", help="Use this stored session.")
