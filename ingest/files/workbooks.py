"""Tables with typed cells: xlsx, xls, ods, Parquet, and data frames."""

import io
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import chain, islice
from typing import IO

import polars as pl

from ..items import SourceError
from .columns import Header
from .delimited import Row
from .options import ReadOptions
from .tables import RUN_ROWS, Table, with_header
from .unknown import SAMPLE_ROWS
from .unpack import Member, on_disk

MAX_WORKBOOK_BYTES = 512 * 1024 * 1024  # A sheet is held whole.


def workbook_tables(member: Member, options: ReadOptions) -> Iterator[Table]:
    """Each sheet that names its text column; if none does, the longest."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    longest, most_rows, any_named = None, 0, False
    with on_disk(member) as file:
        _check_workbook_size(file)
        try:
            book = CalamineWorkbook.from_filelike(file)
            for sheet in (each for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible):
                content = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                if not content.height:
                    continue
                runs = _sheet_runs(content.iter_rows())
                head = next(runs)
                table = with_header(head[:SAMPLE_ROWS], options, chain([head], runs))
                if _names_its_text(table, options):
                    any_named = True
                    yield table
                elif content.height > most_rows:
                    longest, most_rows = table, content.height
        except CalamineError as error:
            raise SourceError(f"cannot read the workbook ({error}): save it again as xlsx or CSV") from None
    if longest and not any_named:
        yield longest


def _names_its_text(table: Table, options: ReadOptions) -> bool:
    """A sheet of totals may have a column called `Posts` or `Comments` too, but that holds numbers."""
    header = Header(table.names)
    if "text" not in header.parts_named(options):
        return False
    sample = table.sample()
    named = [name for name in table.names if "text" in Header([name]).parts_named(options)]
    return bool(header.exports) or not all(sample[name].is_numbers for name in named)


def _check_workbook_size(file: IO[bytes]) -> None:
    import zipfile

    if (
        zipfile.is_zipfile(file)
        and sum(each.file_size for each in zipfile.ZipFile(file).infolist()) > MAX_WORKBOOK_BYTES
    ):
        raise SourceError(f"the workbook unpacks to over {MAX_WORKBOOK_BYTES >> 20} MiB: save it as CSV")
    file.seek(0)


def _sheet_runs(rows: Iterator[Sequence[object]]) -> Iterator[list[Row]]:
    while run := [
        [cell if type(cell) is str else _written(cell) for cell in row] for row in islice(rows, RUN_ROWS)
    ]:
        yield run


def _written(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def parquet_tables(member: Member) -> Iterator[Table]:
    def note_progress(rows_read: int) -> None:
        file.seek(size_bytes * rows_read // max(height, 1))  # Progress is measured by the file's position.

    with on_disk(member) as file, _damage_named():
        scan = pl.scan_parquet(file)
        height: int = scan.select(pl.len()).collect().item()
        size_bytes = file.seek(0, io.SEEK_END)
        yield frame_table(scan, note_progress)


def frame_table(scan: pl.LazyFrame, note_progress: Callable[[int], object] = int) -> Table:
    """A struct's fields are columns with dotted names. Lists are left out."""
    while structs := [name for name, kind in scan.collect_schema().items() if kind == pl.Struct]:
        scan = scan.unnest(structs, separator=".")
    schema = scan.collect_schema()
    cells = [_as_text(pl.nth(at), kind).alias(str(at)) for at, kind in enumerate(schema.dtypes())]

    def read(positions: Sequence[int], _: int) -> Iterator[pl.DataFrame]:
        rows = scan.select(*(cells[at] for at in positions), detail=pl.lit(None, pl.String))
        passed = 0
        with _damage_named():
            for frame in rows.with_row_index("file_row", 1).collect_batches(chunk_size=RUN_ROWS):
                passed += len(frame)
                note_progress(passed)
                yield frame

    first_rows = scan.head(SAMPLE_ROWS).select(cell.fill_null("") for cell in cells).collect().rows()
    return Table(schema.names(), [list(row) for row in first_rows], read)


def _as_text(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if kind.is_nested() or isinstance(kind, pl.Object | pl.Duration):
        return pl.repeat(None, pl.len(), dtype=pl.String)
    return column.cast(pl.String, strict=False)


@contextmanager
def _damage_named() -> Generator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0]
        raise SourceError(f"the Parquet file is cut off or damaged ({cause}): fetch it again") from None
