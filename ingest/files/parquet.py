"""Parquet files."""

import io
from collections.abc import Iterator

import polars as pl

from ..items import SourceError
from .members import Member, on_disk
from .tables import RUN_ROWS, Table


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
