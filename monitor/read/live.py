"""What is being counted now: Redis, and the history if there is one."""

import time
from collections.abc import Callable

from ...model import Classifier
from ..counts.connection import Connection
from ..counts.reader import StoreReader
from .reader import Reader


def live_reader(
    connection: Connection,
    classifier: Classifier,
    *,
    history: object = None,
    clock: Callable[[], float] = time.time,
) -> Reader:
    return Reader(StoreReader(connection), classifier, clock)
