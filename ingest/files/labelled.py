"""A whole table with all its columns, for files that hold more than posts, such as labels."""

from collections.abc import Iterator
from threading import Event

import msgspec
import polars as pl

from ..items import SourceError
from ..platforms.records import BAD_RECORD
from .archive import open_archives
from .formats import Content, JsonDocument, JsonLines, contents
from .options import ReadOptions
from .records import parse_line
from .tables import Table

_Record = dict[str, object]


def read_table(path: str, options: ReadOptions) -> pl.DataFrame:
    """The columns under their own names, as strings, with empty cells null. A broken row is an error."""
    frames: list[pl.DataFrame] = []
    for archive in open_archives([path], options):
        with archive.members(Event()) as members:
            frames += [
                frame for member in members for each in contents(member, options) for frame in _frames(each)
            ]
    if not any(len(frame) for frame in frames):
        raise SourceError(f"{path}: there are no rows")
    return pl.concat(frames, how="diagonal").with_columns(pl.all().replace("", None))


def _frames(content: Content) -> Iterator[pl.DataFrame]:
    match content:
        case Table():
            yield from _table_frames(content)
        case JsonLines(runs):
            lines = enumerate((line for run in runs for line in run), 1)
            yield _record_frame([_parse(line, number) for number, line in lines if line.strip()])
        case JsonDocument(runs):
            yield _record_frame([record for run in runs for record in run])
        case _:
            raise SourceError("this is not a table: give CSV or TSV with a header, xlsx, Parquet or JSON")


def _table_frames(table: Table) -> Iterator[pl.DataFrame]:
    names: dict[str, int] = {}
    for at, name in enumerate(table.names):
        names[name if name and name not in names else f"column {at + 1}"] = at
    if not names:
        return
    for frame in table.read(list(names.values()), 0):
        for row, problem in frame.drop_nulls("detail").select("file_row", "detail").iter_rows():
            raise SourceError(
                f"row {row:,} has {problem}: mend it, or quote the cell that holds the delimiter"
            )
        yield frame.select(pl.col(str(at)).alias(name) for name, at in names.items())


def _parse(line: bytes, number: int) -> object:
    try:
        return parse_line(line)
    except BAD_RECORD as error:
        raise SourceError(f"line {number:,} is not JSON in UTF-8 ({error}): mend or remove it") from None


def _record_frame(values: list[object]) -> pl.DataFrame:
    try:
        records = msgspec.convert(values, list[_Record])
        names = dict.fromkeys(name for record in records for name in record)
        columns = {name: [_cell(record.get(name)) for record in records] for name in names}
        return pl.DataFrame(columns, dict.fromkeys(names, pl.String))
    except (msgspec.ValidationError, UnicodeError) as error:
        raise SourceError(f"each row must be a JSON object of valid text ({error})") from None


def _cell(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()
