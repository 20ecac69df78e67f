"""Kafka's record batches, unpacked a bounded piece at a time, and their records as items.

kafka-python unpacks a batch whatever its size, and spends more on each record's objects than a post costs to
parse. So it is left to check batches, skip aborted transactions and track positions, and the records
themselves are read here. The format is at https://kafka.apache.org/documentation/#recordbatch.
"""

import gzip
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from itertools import chain, groupby
from typing import Any, cast

import lz4.frame
import numpy as np
import polars as pl
import zstandard
from kafka import codec
from kafka.consumer.fetcher import Fetcher
from kafka.record import util
from kafka.record.default_records import DefaultRecordBatch

from .. import wire

MAX_BATCH_BYTES = 64 << 20  # Unpacked. A broker's limit is on the packed size, which says little.
PIECE_BYTES = 512 << 10  # A piece ends with the record that takes it past this size.
REFUSED_PIECE_RECORDS = 10_000
OLDEST_TIMESTAMP_MS = 946_684_800_000  # The year 2000. An earlier timestamp was never set.

# Neither has type annotations.
_decode_snappy: Callable[[bytes], bytes] = cast(Any, codec).snappy_decode
_decode_varint: Callable[[bytes, int], tuple[int, int]] = cast(Any, util).decode_varint

_TOO_LARGE = f"the record's batch unpacks to over {MAX_BATCH_BYTES:,} bytes"
_TRANSACTIONAL = DefaultRecordBatch.TRANSACTIONAL_MASK | DefaultRecordBatch.CONTROL_MASK
_UNPACKERS: dict[int, Callable[[bytes], Any]] = {
    DefaultRecordBatch.CODEC_GZIP: lambda packed: gzip.open(BytesIO(packed)),  # noqa: SIM115
    # Snappy has no stream to stop early, but it packs no tighter than 22 to 1.
    DefaultRecordBatch.CODEC_SNAPPY: lambda packed: BytesIO(_decode_snappy(packed)),
    DefaultRecordBatch.CODEC_LZ4: lambda packed: lz4.frame.open(BytesIO(packed)),
    DefaultRecordBatch.CODEC_ZSTD: lambda packed: zstandard.ZstdDecompressor().stream_reader(
        packed, read_across_frames=True
    ),
}


@dataclass(slots=True)
class Piece:
    """Consecutive records of one partition."""

    partition: int
    offsets: list[int] = field(default_factory=list[int])
    timestamps: list[int] = field(default_factory=list[int])
    values: list[bytes | None] = field(default_factory=list[bytes | None])
    size_bytes: int = 0
    lines: int = 0  # About the number of items that it holds.
    is_refused: bool = False  # Its batch was too large to unpack, so the values are None.


class _AsRecord:
    """A piece, in the shape in which kafka-python passes a record on."""

    __slots__ = ("offset", "size_in_bytes", "value")
    key = timestamp = timestamp_type = checksum = None
    headers = ()

    def __init__(self, piece: Piece) -> None:
        self.offset, self.value = piece.offsets[-1], (piece,)  # The library takes the value's length.
        self.size_in_bytes = piece.size_bytes  # A partition that gave bytes goes last in the next fetch.

    def validate_crc(self) -> bool:
        return True  # The checksum is the batch's.


class _InPieces:
    """Consecutive batches that pass for one, and give pieces where kafka-python expects records."""

    def __init__(self, batches: list[Any], partition: int, first_offset: int) -> None:
        self._batches, self._partition, self._first_offset = batches, partition, first_offset

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batches[-1], name)

    def validate_crc(self) -> bool:
        return all(batch.validate_crc() for batch in self._batches)

    def __next__(self) -> Any:
        return next(self._batches[-1])  # Asked only of a transaction's marker.

    def __iter__(self) -> Iterator[_AsRecord]:
        pieces = self._pieces() if self.magic >= 2 else self._legacy_pieces()
        return (_AsRecord(piece) for piece in pieces if piece.offsets)

    def _pieces(self) -> Iterator[Piece]:
        piece = Piece(self._partition)
        for batch in self._batches:
            data, start = _unpacked(batch), 0
            if data is None:
                yield piece
                yield from self._refused(batch)
                piece = Piece(self._partition)
            while data and start < len(data):
                start = self._read(batch, data, start, piece)
                if piece.size_bytes >= PIECE_BYTES:
                    yield piece
                    piece = Piece(self._partition)
        yield piece

    def _read(self, batch: Any, data: bytes, start: int, piece: Piece) -> int:
        """Adds the records from byte `start` on until the piece is full, and returns where it stopped."""
        offsets, timestamps, values, varint = piece.offsets, piece.timestamps, piece.values, _decode_varint
        base_offset, first_offset, held = batch.base_offset, self._first_offset, len(offsets)
        base_timestamp, end = batch.first_timestamp, start
        limit = min(start + PIECE_BYTES - piece.size_bytes, len(data))
        while end < limit:
            length, at = varint(data, end)
            end = at + length
            timestamp_delta, at = varint(data, at + 1)  # After a byte of unused attributes.
            offset_delta, at = varint(data, at)
            key_length, at = varint(data, at)
            value_length, at = varint(data, at + key_length if key_length > 0 else at)
            if base_offset + offset_delta >= first_offset:
                offsets.append(base_offset + offset_delta)
                timestamps.append(base_timestamp + timestamp_delta)
                values.append(data[at : at + value_length] if value_length >= 0 else None)
        if batch.attributes & batch.TIMESTAMP_TYPE_MASK:  # The broker has dated the whole batch.
            timestamps[held:] = [batch.max_timestamp] * (len(offsets) - held)
        piece.size_bytes += end - start
        piece.lines += len(offsets) - held + data.count(b"\n", start, end)
        return end

    def _refused(self, batch: Any) -> Iterator[Piece]:
        every = range(max(batch.base_offset, self._first_offset), batch.base_offset + batch.records_count)
        for start in range(0, len(every), REFUSED_PIECE_RECORDS):
            offsets = list(every[start : start + REFUSED_PIECE_RECORDS])
            timestamps, count = [batch.max_timestamp] * len(offsets), len(offsets)
            yield Piece(
                self._partition, offsets, timestamps, [None] * count, PIECE_BYTES, count, is_refused=True
            )

    def _legacy_pieces(self) -> Iterator[Piece]:
        """From a batch in the format of before Kafka 0.11, as the library reads it."""
        for record in self._batches[-1]:
            timestamp, size_bytes = record.timestamp or -1, len(record.value or b"")
            yield Piece(self._partition, [record.offset], [timestamp], [record.value], size_bytes, lines=1)


def _unpacked(batch: Any) -> bytes | None:
    """The batch's records, or None as soon as they pass the limit."""
    packed, kind = bytes(batch._buffer[batch.HEADER_STRUCT.size :]), batch.compression_type
    if kind == batch.CODEC_NONE:
        return packed
    stream, data = _UNPACKERS[kind](packed), BytesIO()
    while data.write(stream.read(PIECE_BYTES)):
        if data.tell() > MAX_BATCH_BYTES:
            return None
    return data.getvalue()


class _Batches:
    """A fetch's batches. Those outside transactions go together: a producer may send one for each post."""

    def __init__(self, batches: Iterable[Any], partition: int, first_offset: int) -> None:
        runs = groupby(
            batches, lambda batch: batch if batch.magic < 2 or batch.attributes & _TRANSACTIONAL else None
        )
        self._runs = (_InPieces(list(run), partition, first_offset) for _, run in runs)

    def next_batch(self) -> _InPieces | None:
        return next(self._runs, None)


class PartitionPieces(Fetcher.PartitionRecords):
    """Takes the place of kafka-python's reader of one partition's share of a fetch."""

    def __init__(self, fetch_offset: int, partition: Any, batches: Any, **settings: Any) -> None:
        super().__init__(
            fetch_offset, partition, _Batches(batches, partition.partition, fetch_offset), **settings
        )

    def take(self, n: int | None = None) -> list[Any]:
        """About `PIECE_BYTES` of records, however many were asked for."""
        taken: list[Any] = []
        size_bytes = 0
        for record in self.record_iterator or ():
            taken.append(record)
            size_bytes += record.value[0].size_bytes
            if size_bytes >= PIECE_BYTES:
                break
        return taken


def items_of(pieces: Sequence[Piece], now_ms: int) -> pl.DataFrame:
    """The items of `wire.decode`, with each one's `partition`, `offset`, `timestamp_ms` and `arrived_at_ms`.

    `timestamp_ms` is the record's timestamp if that can be believed, and `arrived_at_ms` falls back on now.
    """
    counts = [len(piece.offsets) for piece in pieces]
    records = pl.DataFrame(
        {
            "partition": np.repeat([piece.partition for piece in pieces], counts),
            "offset": list(chain.from_iterable(piece.offsets for piece in pieces)),
            "timestamp_ms": list(chain.from_iterable(piece.timestamps for piece in pieces)),
        },
        schema=dict.fromkeys(["partition", "offset", "timestamp_ms"], pl.Int64),
        strict=False,
    ).with_columns(timestamp_ms=believed_ms(pl.col("timestamp_ms"), now_ms))
    items = wire.decode(list(chain.from_iterable(piece.values for piece in pieces)))
    if any(piece.is_refused for piece in pieces):
        refused = pl.when(
            pl.Series(np.repeat([piece.is_refused for piece in pieces], counts))[items["record"]]
        )
        items = items.with_columns(
            dropped=refused.then(pl.lit("too_large")).otherwise("dropped"),
            detail=refused.then(pl.lit(_TOO_LARGE)).otherwise("detail"),
        )
    return items.hstack(
        records.with_columns(arrived_at_ms=pl.col("timestamp_ms").fill_null(now_ms))[items["record"]]
    )


def believed_ms(timestamp: pl.Expr, now_ms: int) -> pl.Expr:
    """A producer sets any timestamp. One in another unit is converted; one from no real past is null."""
    in_each_unit = (timestamp, timestamp.clip(0, now_ms) * 1000, timestamp // 1000, timestamp // 1_000_000)
    return pl.coalesce(pl.when(ms.is_between(OLDEST_TIMESTAMP_MS, now_ms)).then(ms) for ms in in_each_unit)
