"""Options that several commands share. Every option is also a `MOODWIRE_*` variable."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def option(flag: str, *names: str, **settings: Any) -> Callable[[Command], Command]:
    """`click.option`, with the variable named after the flag and the default shown in the help."""
    variable = "MOODWIRE_" + flag.split("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_default=True, **settings)


model_option = option("--model", metavar="DIR", help="A model bundle to use in place of the shipped one.")
device_option = option(
    "--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="Where the LSTM runs."
)
