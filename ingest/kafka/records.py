"""Kafka's record batches, unpacked a bounded piece at a time, and their records as items.

kafka-python unpacks a batch whatever its size, and spends more on each record's objects than a post costs to
parse. So it is left to check batches, skip aborted transactions and track positions, and the records
themselves are read here. The format is at https://kafka.apache.org/documentation/#recordbatch.
"""

import gzip
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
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
from numpy.typing import NDArray

from .. import wire

MAX_BATCH_BYTES = 64 << 20  # Unpacked. A broker's limit is on the packed size, which says little.
PIECE_BYTES = 512 << 10  # A piece ends with the record that takes it past this size.
REFUSED_PIECE_RECORDS = 10_000
OLDEST_TIMESTAMP_MS = 946_684_800_000  # The year 2000. An earlier timestamp was never set.

# Neither has type annotations.
_decode_snappy: Callable[[bytes], bytes] = cast(Any, codec).snappy_decode
_decode_varint: Callable[[bytes, int], tuple[int, int]] = cast(Any, util).decode_varint

_NEWLINE = ord("\n")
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


@dataclass(frozen=True, slots=True)
class Piece:
    """Consecutive records of one partition."""

    partition: int
    offsets: NDArray[np.int64]
    timestamps: NDArray[np.int64]
    values: list[bytes | None]
    size_bytes: int
    lines: int  # About the number of items that it holds.
    is_refused: bool = False  # Its batch was too large to unpack, so the values are None.


class _Records:
    """Unpacked records on their way to a piece. Python only finds where each starts, and numpy reads them."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._starts: list[int] = []  # Of each record, after its length.
        self._batches: list[tuple[int, int, int, bool]] = []

    @property
    def is_full(self) -> bool:
        return len(self._data) >= PIECE_BYTES

    def add(self, batch: Any, data: bytes, start: int) -> int:
        """Adds the batch's records from byte `start` on until it is full, and returns where it stopped."""
        starts, held, shift = self._starts, len(self._starts), len(self._data) - start
        end, limit = start, min(PIECE_BYTES - shift, len(data))
        while end < limit:
            length, at = _decode_varint(data, end)
            starts.append(at + shift)
            end = at + length
        self._data += memoryview(data)[start:end]
        is_dated_whole = bool(batch.attributes & batch.TIMESTAMP_TYPE_MASK)  # By the broker.
        timestamp = batch.max_timestamp if is_dated_whole else batch.first_timestamp
        self._batches.append((len(starts) - held, batch.base_offset, timestamp, is_dated_whole))
        return end

    def piece(self, partition: int, first_offset: int) -> Piece:
        data, batches = bytes(self._data), np.array(self._batches, np.int64).reshape(-1, 4)
        base_offsets, base_timestamps, is_dated_whole = np.repeat(batches[:, 1:], batches[:, 0], axis=0).T
        octets = np.frombuffer(data, np.uint8)
        at = np.array(self._starts, np.int64) + 1  # After a byte of unused attributes.
        timestamp_deltas, at = _varints(octets, at)
        offset_deltas, at = _varints(octets, at)
        key_lengths, at = _varints(octets, at)
        value_lengths, at = _varints(octets, at + np.maximum(key_lengths, 0))

        offsets = base_offsets + offset_deltas
        timestamps = base_timestamps + np.where(is_dated_whole, 0, timestamp_deltas)
        is_new = offsets >= first_offset
        spans = zip(at[is_new].tolist(), (at + value_lengths)[is_new].tolist(), strict=True)
        values = [data[start:end] if end >= start else None for start, end in spans]
        lines = len(values) + int(np.count_nonzero(octets == _NEWLINE))
        return Piece(partition, offsets[is_new], timestamps[is_new], values, len(data), lines)


def _varints(octets: NDArray[np.uint8], at: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The zigzag varint that starts at each position, and where each ends."""
    zigzag, goes_on = np.zeros(len(at), np.uint64), np.ones(len(at), np.bool_)
    for shift in range(0, 64, 7):
        octet = octets.take(at, mode="clip") * goes_on
        zigzag |= (octet & 127).astype(np.uint64) << np.uint64(shift)
        at, goes_on = at + goes_on, octet > 127
        if not goes_on.any():
            break
    return (zigzag >> 1).astype(np.int64) ^ -(zigzag & 1).astype(np.int64), at


class _AsRecord:
    """A piece, in the shape in which kafka-python passes a record on."""

    __slots__ = ("offset", "size_in_bytes", "value")
    key = timestamp = timestamp_type = checksum = None
    headers = ()

    def __init__(self, piece: Piece) -> None:
        self.offset, self.value = int(piece.offsets[-1]), (piece,)  # The library takes the value's length.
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
        return (_AsRecord(piece) for piece in pieces if piece.values)

    def _pieces(self) -> Iterator[Piece]:
        records = _Records()
        for batch in self._batches:
            data, start = _unpacked(batch), 0
            if data is None:
                yield records.piece(self._partition, self._first_offset)
                yield from self._refused(batch)
                records = _Records()
            while data and start < len(data):
                start = records.add(batch, data, start)
                if records.is_full:
                    yield records.piece(self._partition, self._first_offset)
                    records = _Records()
        yield records.piece(self._partition, self._first_offset)

    def _refused(self, batch: Any) -> Iterator[Piece]:
        every = range(max(batch.base_offset, self._first_offset), batch.base_offset + batch.records_count)
        for start in range(0, len(every), REFUSED_PIECE_RECORDS):
            offsets = np.array(every[start : start + REFUSED_PIECE_RECORDS], np.int64)
            timestamps, count = np.full(len(offsets), batch.max_timestamp), len(offsets)
            yield Piece(
                self._partition, offsets, timestamps, [None] * count, PIECE_BYTES, count, is_refused=True
            )

    def _legacy_pieces(self) -> Iterator[Piece]:
        """From a batch in the format of before Kafka 0.11, as the library reads it."""
        for record in self._batches[-1]:
            offsets, timestamps = np.array([record.offset]), np.array([record.timestamp or -1])
            yield Piece(self._partition, offsets, timestamps, [record.value], len(record.value or b""), 1)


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
    counts, none = [len(piece.values) for piece in pieces], np.zeros(0, np.int64)
    records = pl.DataFrame(
        {
            "partition": np.repeat(np.array([piece.partition for piece in pieces], np.int64), counts),
            "offset": np.concatenate([none, *(piece.offsets for piece in pieces)]),
            "timestamp_ms": np.concatenate([none, *(piece.timestamps for piece in pieces)]),
        }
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
