"""The `moodwire` command."""

import atexit
import gc
import os
import sys
from typing import Any

import click

from ..errors import MoodwireError
from .history import keep, search
from .kafka import ingest, worker
from .notify import test_notify
from .replay import explore, replay
from .reproduce import reproduce
from .score import score
from .serve import serve
from .topics import topics
from .training import evaluate, export, train
from .watch import demo, watch


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(130)
        except MoodwireError as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Commands,
    commands=[
        *(demo, watch, explore, replay, search, score, topics),
        *(ingest, worker, keep, serve, test_notify),
        *(train, export, evaluate, reproduce),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Every option is also a variable: --kafka-topic is MOODWIRE_KAFKA_TOPIC.",
)
@click.version_option(package_name="moodwire")
def main() -> None:
    """Watch the mood of topics in a stream of posts, or replay an archive."""
    # Imports and JSON make many objects and few cycles. At the usual 700, collecting costs up to a tenth.
    gc.set_threshold(50_000)
    # The libraries read these as they load, which a command's options may already make them do.
    command = click.get_current_context().invoked_subcommand
    if command not in ("train", "reproduce"):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin, and serving needs none.
    if command not in ("train", "reproduce", "export"):  # torch's libraries would report leaks.
        atexit.register(gc.freeze)  # Spares the last collections, of memory that is about to be given back.
    if command in ("worker", "keep"):
        os.environ.setdefault("POLARS_MAX_THREADS", "1")  # More workers are cheaper than more threads.
        # polars would give each batch's memory back to the system, only to fault it in again for the next.
        os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:10000")
