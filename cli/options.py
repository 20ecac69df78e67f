"""Options that several commands share. Every option is also a `MOODWIRE_*` variable."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

import click

from ..model.loading import preload_tokenizer

Command = TypeVar("Command", bound=Callable[..., Any])
Device = Literal["auto", "cpu", "cuda"]


def option(flag: str, *names: str, **settings: Any) -> Callable[[Command], Command]:
    """`click.option`, with the variable named after the flag and the default shown in the help."""
    variable = "MOODWIRE_" + flag.split("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_default=True, **settings)


def _preloading(_: click.Context, __: click.Parameter, model: str | None) -> str | None:
    preload_tokenizer(model)
    return model


_model_option = partial(
    option, "--model", metavar="DIR", help="A model bundle to use in place of the shipped one."
)
model_option = _model_option(callback=_preloading)
lazy_model_option = _model_option()
"""For a command that may never score, and would hold the tokenizer for nothing."""
device_option = option(
    "--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", help="Where the LSTM runs."
)
host_option = option("--host", default="127.0.0.1", help="The address to listen on.")
log_option = option(
    "--log-format", type=click.Choice(["text", "json"]), default="text", help="The log's form."
)


class _Line(click.types.StringParamType):
    envvar_list_splitter = "\n"  # A query has spaces in it.


LINE = _Line()


def topic_options(command: Command) -> Command:
    command = option(
        "--topics",
        "topics_file",
        type=click.Path(path_type=Path),
        help='A TOML file: [topics], then name = "query" lines.',
    )(command)
    return option(
        "--topic",
        "topics",
        type=LINE,
        multiple=True,
        metavar="NAME=QUERY",
        help="A topic to count. A bare NAME is its own query. Repeatable. Default: all=*",
    )(command)


def pacing_options(command: Command) -> Command:
    command = option("--retime", is_flag=True, help="Date each post at the moment it is played.")(command)
    return option("--speed", type=float, help="Play files by their posts' times, this many times faster.")(
        command
    )
