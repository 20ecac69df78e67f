"""CSV and its kin, as rows. A stray quote spoils its own row and no other."""

import csv
from _csv import Dialect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from operator import add

from .streams import MAX_LINE_BYTES, Unended, cut_off

Row = list[str]

# Far above any real cell, and low enough that a quote which never closes is given up on soon.
MAX_QUOTED_LINES = 2_000
_TITLE_ROWS = 5

csv.field_size_limit(MAX_LINE_BYTES + 2)


def split_rows(
    line_runs: Iterable[list[str]], delimiter: str, *, spaced: bool = False, may_be_cut: bool = False
) -> Iterator[list[Row]]:
    """`spaced` says that a space follows each delimiter, as in `1, "a, b"`. A sample `may_be_cut`."""
    dialect = csv.reader([], delimiter=delimiter, skipinitialspace=spaced, strict=True).dialect
    waiting: list[str] = []
    unended = False
    for lines in line_runs:
        rows, waiting = _rows(waiting + lines, dialect, more=True)
        unended = isinstance(lines, Unended)
        yield rows
    # A quote is still open. It was a stray one if its line ends the file, or if rows like its own follow.
    rows, _ = _rows(waiting, dialect, more=False)
    widths = [len(row) for row in rows if row]
    is_stray = (len(widths) == 1 and not unended) or any(width == widths[0] for width in widths[1:])
    if widths and not (is_stray or may_be_cut):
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


def usual_width(rows: Sequence[Row]) -> int:
    """A row of one cell counts for half, since titles and notes are such rows."""
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width] * min(width, 2), width), default=0)


def looks_like_table(rows: Sequence[Row]) -> bool:
    """Prose has commas too, but not the same number in each line, and it puts a space after them."""
    width, filled = usual_width(rows), [row for row in rows if any(row)]
    start = next((at for at, row in enumerate(filled[:_TITLE_ROWS]) if len(row) == width), None)
    if width < 2 or start is None or len(body := filled[start:]) < 2:
        return False
    is_even = sum(len(row) == width for row in body) >= 0.9 * len(body)
    return is_even and not any(cell.startswith(" ") for cell in body[0])
