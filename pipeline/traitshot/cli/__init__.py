"""The `traitshot` command. Each command imports what it needs when it runs, so that help appears at once."""

import io
import sys
from importlib import import_module, metadata
from typing import Annotated

import typer

from traitshot.core.errors import exit_on_user_error
from traitshot.core.startup import calm_garbage_collector

# Each is a module here, with a function of the same name and an EXAMPLE.
COMMANDS = (
    "teach",
    "check",
    "describe",
    "fit",
    "predict",
    "locate",
    "suggest",
    "review",
    "evaluate",
    "explain",
    "distil",
    "export",
    "serve",
    "init",
    "inspect",
    "benchmark",
    "store",
)

app = typer.Typer(
    help="An image classifier from a few photos per class.",
    epilog="Example: traitshot fit photos/ -o model && traitshot predict model new/",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # its tracebacks print local variables, which may hold a key
)
for name in COMMANDS:
    module = import_module(f"{__name__}.{name}")
    app.command(epilog=f"Example: {module.EXAMPLE}")(getattr(module, name))
    if name == "distil":
        app.command("distill", hidden=True)(module.distil)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"traitshot {metadata.version('traitshot')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    calm_garbage_collector()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would refuse most of the world's labels
    with exit_on_user_error():
        app()
