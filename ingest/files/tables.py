"""Tables of any kind: find the header, and give the rows under it as columns of strings."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import polars as pl

from ..platforms.fields import NO_FIELD, USUAL_FIELDS, Fields, find_fields
from .delimited import Row, split_rows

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


SAMPLE_ROWS = 200
_HEADER_ROWS = 30
_TITLE_ROWS = 5


def split_sample(lines: list[str], fields: Fields) -> tuple[str, list[Row]]:
    """The delimiter that finds the widest header, or else splits most rows evenly, and the rows by it."""
    sample = [line[:100_000] for line in lines[:SAMPLE_ROWS]]

    def evidence(trial: tuple[str, list[Row]]) -> tuple[int, int]:
        rows = trial[1]
        named, width = named_header(rows, fields), usual_width(rows)
        even_rows = sum(len(row) == width for row in rows) if width > 1 else 0
        return (1 if named is None else len(rows[named])), even_rows

    return max(((each, list(chain(*split_rows([sample], each)))) for each in ",;\t|"), key=evidence)


def usual_width(rows: Sequence[Row]) -> int:
    """A row of one cell counts for half, since titles and notes are such rows."""
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width] * min(width, 2), width), default=0)


def named_header(rows: Sequence[Row], fields: Fields) -> int | None:
    """The row that names the text. A title may do so too, so the one that names most wins."""
    scores: dict[int, tuple[int, int]] = {}
    for at, row in enumerate(rows[:_HEADER_ROWS]):
        found = find_fields([cell[:200] for cell in row], fields)
        if "text" not in found:
            continue
        if len(found) > 1:
            return at
        below = rows[at + 1 :]
        if len(row) == 1:
            fits = not looks_like_table(below)
        else:  # A line of prose such as "no, comment" is no header.
            fits = len(row) == usual_width(below) or not any(map(any, [*rows[:at], *below]))
        if fits:
            scores[at] = (sum(map(bool, row)), -at)
    return max(scores, key=lambda at: scores[at], default=None)


def is_prose(rows: Sequence[Row], at: int) -> bool:
    """Whether a row that names the text is only a sentence, such as "no email, message, or call"."""
    header, below = rows[at], [row for row in rows[at + 1 :] if any(row)]
    if not any(cell.startswith(" ") for cell in header[1:]):
        return False
    is_even = sum(len(row) == len(header) for row in below) >= 0.9 * len(below)
    is_first = not any(map(any, rows[:at]))
    return not ((is_first or is_even) and len(find_fields(header, USUAL_FIELDS)) > 1)


def fullest_row(rows: Sequence[Row]) -> int:
    width = usual_width(rows)
    filled = [sum(map(bool, row[:width])) for row in rows[:_HEADER_ROWS]]
    return filled.index(max(filled)) if filled else 0


def looks_like_table(rows: Sequence[Row]) -> bool:
    """Prose has commas too, but not the same number in each line, and it puts a space after them."""
    width, filled = usual_width(rows), [row for row in rows if any(row)]
    start = next((at for at, row in enumerate(filled[:_TITLE_ROWS]) if len(row) == width), None)
    if width < 2 or start is None or len(body := filled[start:]) < 2:
        return False
    is_even = sum(len(row) == width for row in body) >= 0.9 * len(body)
    return is_even and not any(cell.startswith(" ") for cell in body[0])
