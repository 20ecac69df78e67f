"""Tables of any kind: find the header, and give the rows under it as columns of strings."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import polars as pl

from ..platforms.fields import NO_FIELD, Fields
from .delimited import Row, split_rows
from .headers import fullest_row, is_prose, looks_like_table, named_header, split_sample, usual_width

RUN_ROWS = 8_192

SENTIMENT140 = re.compile(
    r'^"?[024]"?[,;\t]"?\d+"?[,;\t]"?\w{3} \w{3} \d\d [\d:]{8} \w+ \d{4}"?[,;\t]', re.MULTILINE
)
_SENTIMENT140_NAMES = ["polarity", "id", "date", "query", "user", "text"]


@dataclass(frozen=True)
class Table:
    """`read` takes a name for each wanted position, and yields those columns beside `row` and `problem`."""

    names: Sequence[str]
    read: Callable[[dict[str, int]], Iterator[pl.DataFrame]]


def text_table(
    first: list[str], runs: Iterator[list[str]], fields: Fields, *, named_as_table: bool
) -> Table | None:
    """The table in these lines, or None if they are one post each. Only the `first` run is looked at."""
    if fields.text == NO_FIELD:
        return None
    delimiter, rows = split_sample(first, fields)
    lines = chain([first], runs)
    named = named_header(rows, fields)
    if named is None and SENTIMENT140.search("\n".join(first[:10])):
        return _table(_SENTIMENT140_NAMES, 0, split_rows(lines, delimiter))
    if named is not None and len(rows[named]) == 1:
        # One column has no delimiter, so its commas are text.
        is_header = named_as_table or not any(map(any, rows[:named]))
        return _table(rows[named], named + 1, split_rows(lines, "\x1f")) if is_header else None
    if named is None and not (named_as_table or fields.text or looks_like_table(rows)):
        return None
    if named is not None and not (named_as_table or fields.text) and is_prose(rows, named):
        return None
    if named is not None and all(name.startswith(" ") for name in rows[named][1:]):
        return _table(
            [name.lstrip(" ") for name in rows[named]], named + 1, split_rows(lines, delimiter, spaced=True)
        )
    return with_header(rows, fields, split_rows(lines, delimiter))


def with_header(rows: Sequence[Row], fields: Fields, runs: Iterator[list[Row]]) -> Table:
    """`rows` is a sample from the start of `runs`."""
    at = named_header(rows, fields)
    if at is None and fields.text and fields.text.isdecimal():
        return _table([str(number + 1) for number in range(usual_width(rows))], 0, runs)
    at = fullest_row(rows) if at is None else at
    return _table(rows[at] if rows else [], at + 1, runs)


def _table(header: Row, skip: int, runs: Iterator[list[Row]]) -> Table:
    names, width = [name.strip().strip("\ufeff") for name in header], len(header)

    def read(wanted: dict[str, int]) -> Iterator[pl.DataFrame]:
        # A row may leave off empty cells at its end, but not the text or the time.
        least = 1 + max(wanted.get("text", 0), wanted.get("created_at", 0))
        passed = 0
        for run in runs:
            first = max(0, skip - passed)
            rows = run[first:]
            problems: list[str | None] = [None] * len(rows)
            for at in [at for at, row in enumerate(rows) if len(row) != width]:
                row = rows[at]
                if "".join(row).strip() and (len(row) < least or any(row[width:])):
                    problems[at], row = f"{len(row)} cells under a header of {width}", []
                rows[at] = row + [""] * (width - len(row))
            columns = [pl.Series(name, [row[at] for row in rows], pl.String) for name, at in wanted.items()]
            frame = pl.DataFrame([*columns, pl.Series("problem", problems, pl.String)])
            # Blank rows are no items, nor is the header, which joined exports repeat.
            name, position = next(iter(wanted.items()))
            suspect = frame[name].str.contains(r"^\s*$") | (frame[name] == header[position])
            suspects: list[int] = suspect.arg_true().to_list()
            no_items = [
                at for at in suspects if rows[at] == header or not (problems[at] or "".join(rows[at]).strip())
            ]
            frame = frame.with_row_index("row", passed + first + 1)
            yield frame.filter(~pl.int_range(pl.len()).is_in(no_items)) if no_items else frame
            passed += len(run)

    return Table(names, read)
