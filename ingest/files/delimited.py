"""CSV and its kin, as rows. A stray quote spoils its own row and no other."""

import csv
from _csv import Dialect
from collections.abc import Iterable, Iterator
from itertools import repeat
from operator import add

from ..platforms.lines import MAX_LINE_BYTES
from .streams import Unended, cut_off

Row = list[str]

# Far above any real cell, and low enough that a quote which never closes is given up on soon.
MAX_QUOTED_LINES = 2_000

csv.field_size_limit(MAX_LINE_BYTES + 2)


def split_rows(
    line_runs: Iterable[list[str]], delimiter: str, *, spaced: bool = False
) -> Iterator[list[Row]]:
    """`spaced` says that a space follows each delimiter, as in `1, "a, b"`."""
    dialect = csv.reader([], delimiter=delimiter, skipinitialspace=spaced, strict=True).dialect
    waiting: list[str] = []
    unended = False
    for lines in line_runs:
        rows, waiting = _rows(waiting + lines, dialect, more=True)
        unended = isinstance(lines, Unended)
        yield rows
    # A quote is still open. It was a stray one if the file ends properly, or if even rows follow it.
    rows, _ = _rows(waiting, dialect, more=False)
    if rows and unended and (len(rows) == 1 or len({len(row) for row in rows if row}) > 1):
        raise cut_off("it ends inside a quoted cell")
    yield rows


def _rows(lines: list[str], dialect: Dialect, *, more: bool) -> tuple[list[Row], list[str]]:
    """The rows, and the lines of a last row whose quoted cell may close in the lines to come."""
    rows: list[Row] = []
    start = 0
    while start < len(lines):
        reader = csv.reader(map(add, map(lines.__getitem__, range(start, len(lines))), repeat("\n")), dialect)
        used = 0
        try:
            for row in reader:
                rows.append(row)
                used = reader.line_num
            break
        except csv.Error as error:
            start += used
            if more and "end of data" in str(error) and len(lines) - start < MAX_QUOTED_LINES:
                return rows, lines[start:]
            rows.append(_loose_row(lines[start], dialect.delimiter))
            start += 1
    return rows, []


def _loose_row(line: str, delimiter: str) -> Row:
    """A line whose quotes break the rules: they are part of the text, except around a whole cell."""
    if line.startswith('"') and line.endswith('"') and f'"{delimiter}"' in line:
        return line[1:-1].split(f'"{delimiter}"')
    return line.split(delimiter)
