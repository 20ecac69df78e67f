"""Tables with typed cells: xlsx, xls, ods and Parquet."""

import io
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import chain, islice
from typing import IO

import polars as pl

from ..items import SourceError
from ..platforms.fields import Fields, find_fields
from .delimited import Row
from .members import Member, on_disk
from .tables import RUN_ROWS, SAMPLE_ROWS, Table, with_header

MAX_WORKBOOK_BYTES = 512 * 1024 * 1024  # A sheet is held whole.


def workbook_tables(member: Member, fields: Fields) -> Iterator[Table]:
    """Each sheet that has a text column; if none has, the first."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    first, any_text = None, False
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
                table = with_header(head[:SAMPLE_ROWS], fields, chain([head], runs))
                first = first or table
                if "text" in find_fields(table.names, fields):
                    any_text = True
                    yield table
        except CalamineError as error:
            raise SourceError(f"cannot read the workbook ({error}): save it again as xlsx or CSV") from None
    if first and not any_text:
        yield first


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
    def damaged(error: BaseException) -> SourceError:
        return SourceError(
            f"the Parquet file is cut off or damaged ({str(error).splitlines()[0]}): fetch it again"
        )

    def read(wanted: dict[str, int]) -> Iterator[pl.DataFrame]:
        columns = [
            (pl.lit(None) if schema.dtypes()[at].is_nested() else pl.nth(at)).cast(pl.String).alias(name)
            for name, at in wanted.items()
        ]
        rows = scan.select(*columns, problem=pl.lit(None, pl.String)).with_row_index("row", 1)
        passed = 0
        try:
            for frame in rows.collect_batches(chunk_size=RUN_ROWS):
                passed += len(frame)
                # The file's position is what progress is measured by.
                file.seek(size_bytes * passed // max(height, 1))
                yield frame
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise damaged(error) from None

    with on_disk(member) as file:
        try:
            scan = pl.scan_parquet(file)
            schema, height = scan.collect_schema(), scan.select(pl.len()).collect().item()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise damaged(error) from None
        size_bytes = file.seek(0, io.SEEK_END)
        yield Table(schema.names(), read)
