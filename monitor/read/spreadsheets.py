"""CSV that a spreadsheet opens rightly, and whose text it never runs as a formula."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from io import BytesIO

import polars as pl

AS_TEXT = pl.col(pl.String).str.replace(r"^(\s*[=+\-@＝＋－＠]|[\t\r])", "'$1")


def csv_chunks(tables: Iterable[pl.DataFrame], *, is_ascii: bool = False) -> Iterator[bytes]:
    """One file from tables with the same columns. The first gives the header, even if it has no rows."""
    for number, table in enumerate(tables):
        chunk = BytesIO()
        if number == 0:
            # Excel reads UTF-8 only after a byte order mark, which some other readers trip over.
            chunk.write(b"" if is_ascii else BOM_UTF8)
            names = pl.DataFrame([table.columns], orient="row").select(AS_TEXT)
            names.write_csv(chunk, include_header=False)
        table.with_columns(AS_TEXT).write_csv(
            chunk, include_header=False, datetime_format="%Y-%m-%dT%H:%M:%S%:z"
        )
        yield chunk.getvalue()
