"""Reads buckets for the shift detector. Redis sums the languages, so that weeks are cheap to take in."""

from collections.abc import Sequence
from importlib.resources import files

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..pipeline.schemas import CLASSES
from .connection import PREFIX, Connection
from .layout import MARKS

# `bucket` and `topic` are indexes among those that were asked for.
CLASS_COUNTS = np.dtype([("bucket", "<u2"), ("topic", "<u2"), ("counts", "<i4", len(CLASSES))])

_SCRIPT = files("moodwire.monitor.counts").joinpath("class_counts.lua").read_text("utf-8")


def class_counts(
    connection: Connection, buckets: Sequence[tuple[int, int]], keys: Sequence[str]
) -> NDArray[np.void]:
    """One call, during which Redis serves nobody else: ask for a few thousand buckets of topics at most."""
    names = [f"bucket:{width_s}:{start_s}" for width_s, start_s in buckets]
    arguments = PREFIX, msgspec.json.encode(names), msgspec.json.encode(keys), "".join(MARKS.values())
    with connection.client() as client:
        return np.frombuffer(
            client.execute_command("EVAL", _SCRIPT, 0, *arguments, NEVER_DECODE=True), CLASS_COUNTS
        )
