"""A Delta table in a folder or on S3. polars writes and reads its files, and `deltalake` keeps their log."""

import io
import json
import os
import re
import uuid
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import Any, Generic, TypeVar

import polars as pl
from deltalake import CommitProperties, DeltaTable, Field, Schema
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.transaction import AddAction, RemoveAction
from obstore.exceptions import BaseError as ObjectStoreError
from obstore.store import S3Store

from ...errors import MoodwireError
from ...ingest.clock import now_ms

FORMAT = "1"

# A replaced file stays this long, for other programs' queries that began before it was replaced.
GRACE_S = 600
# `vacuum` cannot tell a file that awaits its commit from one whose writer died, except by its age.
MAX_COMMIT_DELAY_MS = 120_000

# A file is read whole, so these bound the memory of searches and of upkeep.
FILE_ROWS, FILE_BYTES = 250_000, 32 << 20
# A search for a short span reads only the row groups that overlap it.
_ROW_GROUP_ROWS = 32_768
# The clients would go on trying for three minutes, and the status has to say that the history is down.
_S3_RETRIES = 2
_FORMAT_KEY, _NOTE_KEY = "moodwire.format", "moodwire.ledger"
_FILE_NAME = re.compile(r"part-[0-9a-f]{32}\.parquet")
_TIMES = ("time_ms", "kept_at_ms")
_DELTA_TYPES: dict[object, Any] = {
    pl.String: "string",
    pl.Int64: "long",
    pl.Boolean: "boolean",
    pl.Float64: "double",
}

Digest = TypeVar("Digest")


class HistoryError(MoodwireError):
    """The history is down, full or unreadable."""


@dataclass(frozen=True)
class DataFile:
    """A file never changes. Its times are the least and the greatest of `time_ms` and of `kept_at_ms`."""

    name: str
    bytes: int
    rows: int
    first_ms: int
    last_ms: int
    first_kept_ms: int
    last_kept_ms: int
    written_at_ms: int = field(default_factory=now_ms, compare=False)

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def fullness(self) -> float:
        return max(self.rows / FILE_ROWS, self.bytes / FILE_BYTES)


def in_groups(files: Iterable[DataFile]) -> list[list[DataFile]]:
    """The files in their order, in groups that are together no larger than one file may be."""
    groups: list[list[DataFile]] = []
    room = 0.0
    for file in files:
        if file.fullness > room:
            groups.append([])
            room = 1.0
        groups[-1].append(file)
        room -= file.fullness
    return groups


@dataclass(frozen=True)
class Version:
    """A table at one moment. `note` is a text that each commit hands on to the next."""

    number: int = -1
    files: tuple[DataFile, ...] = ()
    note: str = ""


class HistoryTable:
    """Commits form one line: each is made on the latest version, or refused. Threads may share it.

    The schema has `time_ms` and `kept_at_ms`. The table is made by the first write.
    """

    def __init__(self, location: str, schema: pl.Schema) -> None:
        self.is_on_s3 = location.startswith("s3://")
        if "://" in location and not self.is_on_s3:
            raise HistoryError(f"a history is a folder or s3://BUCKET/PATH, not {location.split(':')[0]}://")
        self.location = location.rstrip("/") if self.is_on_s3 else str(Path(location).expanduser().resolve())
        self.schema = schema
        self._delta_schema = Schema([Field(name, _DELTA_TYPES[type(t)]) for name, t in schema.items()])
        self._delta: DeltaTable | None = None
        self._latest = Version()
        self._lock = RLock()
        self._options = {"max_retries": _S3_RETRIES} if self.is_on_s3 else None

    @contextmanager
    def failures(self) -> Generator[None]:
        try:
            yield
        except (OSError, DeltaError, ObjectStoreError, pl.exceptions.ComputeError) as error:
            cause = " ".join(re.sub(r"\x1b\[[0-9;]*m", "", str(error)).split())
            raise HistoryError(f"cannot use the history at {self.location}: {cause:.300}") from error

    def latest(self) -> Version:
        with self._lock, self.failures():
            known = self._latest.number
            if known < 0 or not self._has(_commit_name(known)):  # The table is new, or was removed.
                self._delta, self._latest = self._open(), Version()
            elif not self._has(_commit_name(known + 1)):  # Far cheaper than Delta's listing of the log.
                return self._latest
            if delta := self._updated():
                self._latest = Version(delta.version(), _files(delta), self._note(delta))
            return self._latest

    def scan(self, *files: DataFile) -> pl.LazyFrame:
        """Collect it within `failures`."""
        if not files:
            return pl.LazyFrame(schema=self.schema)
        paths = [f"{self.location}/{file.name}" for file in files]
        return pl.scan_parquet(
            paths,
            glob=False,
            hive_partitioning=False,
            credential_provider=None,
            storage_options=self._options,
        )

    def read(self, files: Sequence[DataFile], *columns: str) -> pl.DataFrame:
        with self.failures():
            return self.scan(*files).select(columns or self.schema.names()).collect()

    def write(self, rows: pl.DataFrame) -> list[DataFile]:
        """A file, or none for no rows. It is no part of the table until it is committed."""
        if rows.is_empty():
            return []
        name, content = f"part-{uuid.uuid4().hex}.parquet", io.BytesIO()
        rows.select(self.schema.names()).cast(self.schema).write_parquet(
            content, compression="zstd", compression_level=1, row_group_size=_ROW_GROUP_ROWS
        )
        with self.failures():
            self.create()
            self._put(name, content.getvalue())
        times = rows.select(end.alias(f"{t}{n}") for t in _TIMES for n, end in enumerate(_ends(t))).row(0)
        return [DataFile(name, content.tell(), len(rows), *times)]

    def commit(
        self, on: Version, add: Sequence[DataFile], remove: Sequence[DataFile] = (), note: str | None = None
    ) -> bool:
        """False if `on` is no longer the latest version."""
        actions = [
            *(AddAction(file.name, file.bytes, {}, now_ms(), True, _statistics(file)) for file in add),
            *(RemoveAction(file.name, True, now_ms(), file.bytes, {}) for file in remove),
        ]
        note = on.note if note is None else note
        with self._lock, self.failures():
            self.create()
            delta, number = self._updated(), max(on.number, 0) + 1
            if delta is None or delta.version() + 1 != number:
                return False
            if any(now_ms() - file.written_at_ms > MAX_COMMIT_DELAY_MS for file in add):
                raise HistoryError(f"a write to the history at {self.location} took too long")
            properties = CommitProperties({_NOTE_KEY: note}, max_commit_retries=0)
            try:
                delta.create_write_transaction(
                    actions, "append", self._delta_schema, commit_properties=properties
                )
            except CommitFailedError:
                if self.latest().number <= on.number:
                    raise
                # If S3's answer was lost, the client tried again and was refused by this very commit.
                return bool(add) and set(add) <= set(self._latest.files)
            # Known already, which saves reading the list of files back.
            files = (*(file for file in on.files if file not in remove), *add)
            self._latest = Version(number, files, note)
            self._flush_log(number)
            return True

    def replace(
        self, old: Sequence[DataFile], rows: pl.DataFrame | None = None, amend: Callable[[str], str] = str
    ) -> bool:
        """Puts `rows` in the place of some files, and amends the note. False if one is gone."""
        new = [] if rows is None else self.write(rows)
        while set(old) <= set((latest := self.latest()).files):
            if self.commit(latest, new, old, amend(latest.note)):
                return True
        self.discard(new)
        return False

    def discard(self, files: Sequence[DataFile]) -> None:
        """Deletes files that are no part of the table, without waiting for the grace."""
        with self.failures():
            self._delete([file.name for file in files])

    def vacuum(self) -> None:
        """Deletes the files that were replaced, or never committed, longer ago than the grace."""
        with self._lock, self.failures():
            self.latest()
            dead = delta.vacuum(dry_run=True, full=True) if (delta := self._updated()) else []
        with self.failures():
            # Delta lists whatever lies in the folder, which may be someone's own file.
            self._delete([name for name in dead if _FILE_NAME.fullmatch(name)])

    def create(self) -> None:
        """Makes the table unless it exists."""
        with self._lock, self.failures():
            if self.latest().number < 0:
                self._make()
                self._flush_log(self.latest().number)

    def identity(self) -> str:
        """The same for every process that opens this table, and different for any other."""
        with self._lock:
            self.create()
            assert self._delta
            return str(self._delta.metadata().id)[:8]

    def _updated(self) -> DeltaTable | None:
        if self._delta:
            self._delta.update_incremental()
        return self._delta

    def _make(self) -> None:
        if not self.is_on_s3:
            folder = Path(self.location)
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if any(path.is_file() and not _FILE_NAME.fullmatch(path.name) for path in folder.glob("[!.]*")):
                raise HistoryError(f"{folder} holds other files: give the history a folder of its own")
            with suppress(PermissionError):  # A mounted volume may be someone else's to set.
                folder.chmod(0o700)
        grace = f"interval {GRACE_S} seconds"
        configuration = {
            _FORMAT_KEY: FORMAT,
            "delta.logRetentionDuration": grace,
            "delta.deletedFileRetentionDuration": grace,
            "delta.dataSkippingStatsColumns": ",".join(_TIMES),
        }
        try:
            DeltaTable.create(
                self.location,
                self._delta_schema,
                configuration=configuration,
                storage_options=self._delta_options,
                raise_if_key_not_exists=False,
                commit_properties=CommitProperties(max_commit_retries=0),
            )
        except DeltaError:
            if self._open() is None:  # Otherwise another process made it first.
                raise

    def _open(self) -> DeltaTable | None:
        if not self.is_on_s3 and not Path(self.location, "_delta_log").exists():
            return None
        try:
            delta = DeltaTable(self.location, storage_options=self._delta_options)
        except TableNotFoundError:
            return None
        found = delta.metadata().configuration.get(_FORMAT_KEY)
        if found is None:
            raise HistoryError(f"{self.location} is another program's table: give the history its own place")
        if found != FORMAT:
            raise HistoryError(f"{self.location} has format {found} and this version reads {FORMAT}: upgrade")
        return delta

    def _note(self, delta: DeltaTable) -> str:
        """From the latest commit, unless another program made that one.

        `DeltaTable.history` would give it, but finds no commit when the path has special characters.
        """
        for number in range(delta.version(), 0, -1):
            for action in self._get(_commit_name(number)).splitlines():
                if _NOTE_KEY in (commit := json.loads(action).get("commitInfo", {})):
                    return commit[_NOTE_KEY]
        return ""

    def _get(self, name: str) -> bytes:
        return (
            bytes(self._bucket.get(name).bytes()) if self.is_on_s3 else Path(self.location, name).read_bytes()
        )

    @cached_property
    def _bucket(self) -> S3Store:
        return S3Store.from_url(self.location, retry_config={"max_retries": _S3_RETRIES})

    @property
    def _delta_options(self) -> dict[str, str] | None:
        return {"max_retries": str(_S3_RETRIES)} if self.is_on_s3 else None

    def _has(self, name: str) -> bool:
        if not self.is_on_s3:
            return Path(self.location, name).exists()
        try:
            return bool(self._bucket.head(name))
        except FileNotFoundError:
            return False

    def _flush_log(self, number: int) -> None:
        """Delta leaves this to the system, and a power cut would then leave empty files in the log."""
        for name in (_commit_name(number), _commit_name(number).replace(".json", ".checkpoint.parquet")):
            if not self.is_on_s3 and self._has(name):
                with Path(self.location, name).open(
                    "r+b"
                ) as file:  # Windows flushes only what may be written.
                    os.fsync(file.fileno())

    def _put(self, name: str, content: bytes) -> None:
        if self.is_on_s3:
            self._bucket.put(name, content)
            return
        path = Path(self.location, name)
        try:
            path.touch(0o600)
            with path.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())  # The log must never name a file that a power cut emptied.
        except OSError:
            path.unlink(missing_ok=True)
            raise

    def _delete(self, names: Sequence[str]) -> None:
        if self.is_on_s3:
            self._bucket.delete(names)
            return
        for name in names:
            Path(self.location, name).unlink(missing_ok=True)


class FileCache(Generic[Digest]):
    """Something worked out once from each of a table's files. Threads may share it."""

    def __init__(self, table: HistoryTable, digest: Callable[[pl.LazyFrame], Digest]) -> None:
        self._table, self._digest = table, digest
        self._held: dict[DataFile, Digest] = {}

    def of(self, files: Iterable[DataFile]) -> dict[DataFile, Digest]:
        """Any other file is forgotten."""
        held = self._held
        with self._table.failures():
            held = {f: held[f] if f in held else self._digest(self._table.scan(f)) for f in files}
        self._held = held
        return held


def _commit_name(number: int) -> str:
    return f"_delta_log/{number:020}.json"


def _ends(column: str) -> tuple[pl.Expr, pl.Expr]:
    return pl.col(column).min(), pl.col(column).max()


def _statistics(file: DataFile) -> str:
    return json.dumps(
        {
            "numRecords": file.rows,
            "minValues": {"time_ms": file.first_ms, "kept_at_ms": file.first_kept_ms},
            "maxValues": {"time_ms": file.last_ms, "kept_at_ms": file.last_kept_ms},
            "nullCount": dict.fromkeys(_TIMES, 0),
        }
    )


def _files(delta: DeltaTable) -> tuple[DataFile, ...]:
    added = pl.DataFrame(delta.get_add_actions(flatten=True))
    if added.is_empty():
        return ()
    times = (f"{end}.{column}" for column in _TIMES for end in ("min", "max"))
    return tuple(DataFile(*row) for row in added.select("path", "size_bytes", "num_records", *times).rows())
