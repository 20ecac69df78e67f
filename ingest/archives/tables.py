"""Tables of any kind: find the header, and give the rows under it as columns of strings."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import polars as pl

from ..formats.fields import Fields, find_fields
from .delimited import Row, split_rows

HEADER_ROWS = 30
RUN_ROWS = 8_192

SENTIMENT140 = re.compile(
    r'^"?[024]"?[,;\t]"?\d+"?[,;\t]"?\w{3} \w{3} \d\d [\d:]{8} \w+ \d{4}"?[,;\t]', re.MULTILINE
)
_SENTIMENT140_NAMES = ["polarity", "id", "date", "query", "user", "text"]
_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Table:
    """`read` takes a name for each wanted position, and yields those columns beside `row` and `problem`."""

    names: Sequence[str]
    read: Callable[[dict[str, int]], Iterator[pl.DataFrame]]


def text_table(
    first: list[str], runs: Iterator[list[str]], fields: Fields, *, named_as_table: bool
) -> Table | None:
    """The table in these lines, or None if they are one post each. Only the `first` run is looked at."""
    sample = [line[:100_000] for line in first[:200]]
    trials = {delimiter: list(chain(*split_rows([sample], delimiter))) for delimiter in _DELIMITERS}
    delimiter = max(trials, key=lambda each: _evidence(trials[each], fields))
    rows = trials[delimiter]
    if SENTIMENT140.match("\n".join(sample).lstrip()) and _usual_width(rows) == len(_SENTIMENT140_NAMES):
        return _table(_SENTIMENT140_NAMES, 0, split_rows(chain([first], runs), delimiter))
    named = _named_header(rows, fields)
    if named is not None and len(rows[named]) == 1:
        if named_as_table or not any(map(any, rows[:named])):
            # One column has no delimiter, so its commas are text.
            return _table(rows[named], named + 1, split_rows(chain([first], runs), "\x1f"))
        return None
    if named is None and not (named_as_table or fields.named() or _looks_like_table(rows)):
        return None
    return with_header(rows, fields, split_rows(chain([first], runs), delimiter))


def _evidence(rows: list[Row], fields: Fields) -> tuple[int, int]:
    """How well a delimiter fits: by the header that it finds, then by the rows that it splits evenly."""
    named, width = _named_header(rows, fields), _usual_width(rows)
    even_rows = sum(len(row) == width for row in rows) if width > 1 else 0
    return (0 if named is None else len(rows[named])), even_rows


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width] * min(width, 2), width), default=0)


def _named_header(rows: Sequence[Row], fields: Fields) -> int | None:
    """The row that names the text. A title may do so too, so the one that names most wins."""
    scores: dict[int, tuple[int, int]] = {}
    for at, row in enumerate(rows[:HEADER_ROWS]):
        found = find_fields([cell[:200] for cell in row], fields)
        width_below = _usual_width(rows[at + 1 :])
        if "text" in found and (len(row) == 1 or len(found) > 1 or width_below in (0, len(row))):
            scores[at] = (len(found), sum(map(bool, row)))
            if scores[at][0] > 1:
                break
    return max(scores, key=lambda at: scores[at], default=None)


def _looks_like_table(rows: Sequence[Row]) -> bool:
    """Prose has commas too, but not the same number in each line, under a line of short names."""
    filled = [row for row in rows if any(row)]
    if (
        len(filled) < 2
        or len(filled[0]) < 2
        or sum(len(row) == len(filled[0]) for row in filled) < 0.9 * len(filled)
    ):
        return False
    return (
        all(len(cell.split()) <= 4 and not cell.startswith(" ") for cell in filled[0]) or len(filled[0]) > 3
    )


def with_header(rows: Sequence[Row], fields: Fields, runs: Iterator[list[Row]]) -> Table:
    at, width = _named_header(rows, fields), _usual_width(rows)
    if at is None and fields.text and fields.text.isdecimal():
        return _table([str(number + 1) for number in range(width)], 0, runs)
    if at is None:
        at = max(
            range(min(len(rows), HEADER_ROWS)), key=lambda at: sum(map(bool, rows[at][:width])), default=0
        )
    return _table(rows[at] if rows else [], at + 1, runs)


def _table(header: Row, skip: int, runs: Iterator[list[Row]]) -> Table:
    names, width = [name.strip().strip("\ufeff") for name in header], len(header)

    def read(wanted: dict[str, int]) -> Iterator[pl.DataFrame]:
        # A row may leave off empty cells at its end, but not so many that the text or the time could have moved.
        least = 1 + max(wanted.get("text", 0), wanted.get("created_at", 0))
        passed = 0
        for run in runs:
            first = max(0, skip - passed)
            # Joined exports repeat their header.
            kept = [
                at for at, row in enumerate(run) if at >= first and row != header and "".join(row).strip()
            ]
            rows = [run[at] for at in kept]
            problems: list[str | None] = [None] * len(rows)
            for at in [at for at, row in enumerate(rows) if len(row) != width]:
                row = rows[at]
                if len(row) < least or any(row[width:]):
                    problems[at], row = f"{len(row)} cells under a header of {width}", []
                rows[at] = row + [""] * (width - len(row))
            columns = [pl.Series(name, [row[at] for row in rows], pl.String) for name, at in wanted.items()]
            numbers = pl.Series("row", kept, pl.Int64) + passed + 1
            yield pl.DataFrame([*columns, numbers, pl.Series("problem", problems, pl.String)])
            passed += len(run)

    return Table(names, read)
