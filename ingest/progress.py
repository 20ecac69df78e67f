"""How far a batch takes its inputs. It is saved together with the batch's counts, or not at all."""

from typing import Literal

import msgspec

from .items import SourceState

GapReason = Literal[
    "expired", "expired_before_start", "topic_recreated", "log_truncated", "source_expired", "not_kept"
]


class Move(msgspec.Struct, frozen=True):
    """One input (a Kafka partition, a source) going from one position to another."""

    key: str
    before: str | None
    after: str | None
    counted_until_ms: int | None = None  # All that arrived on this input before then has been read.
    state: SourceState | None = None


class Gap(msgspec.Struct, frozen=True):
    """Records that can never be read."""

    key: str
    reason: GapReason
    records: int | None  # None when it cannot be known.
    until_ms: int  # The input is complete again from then on.
    since_ms: int | None = None  # None: from where the input had been counted to.


class Progress(msgspec.Struct, frozen=True):
    moves: tuple[Move, ...]
    inputs: tuple[str, ...] = ()  # The keys, of all workers, that must be up to date for the counts to be.
    gaps: tuple[Gap, ...] = ()
