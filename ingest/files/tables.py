"""Tables of any kind: find the header, and turn the rows under it into raw items."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import polars as pl

from ..items import SourceError
from ..markup import MAY_BE_ESCAPED, cell_text
from ..posts import MAX_COUNT, total
from ..times import HAS_OFFSET, HAS_TIME_OF_DAY, IS_DATE, IS_TIME_OF_DAY, MIDNIGHT
from .columns import Columns, FieldPath, Header, Template
from .delimited import Row, looks_like_table, split_rows, usual_width
from .options import NO_FIELD, ReadOptions
from .unknown import SAMPLE_ROWS, ColumnError, ColumnSample, Sample

RUN_ROWS = 8_192
_HEADER_ROWS = 30  # How far down a header may be.

SENTIMENT140 = re.compile(
    r'^"?[024]"?[,;\t]"?\d+"?[,;\t]"?\w{3} \w{3} \d\d [\d:]{8} \w+ \d{4}"?[,;\t]', re.MULTILINE
)
_SENTIMENT140_NAMES = ["polarity", "id", "date", "query", "user", "text"]
_NO_VALUE = ["", "NA", "N/A", "NaN", "nan", "None", "null", "NULL", "[deleted]", "[removed]"]
# A row number, or a long id that a spreadsheet has rounded.
_DOUBTFUL_ID = r"^(?:t3_)?(?:[0-9]{1,9}|[0-9]{13,}000|[0-9.,]+(?:[eE]\+?[0-9]+|\.0))$"
_NESTED_COMMENTS = re.compile(r"(?i)(?:comments|replies)[./]0[./]")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Table:
    """`read` yields the columns at some positions, as strings under those numbers.

    Beside them are `file_row`, and `detail` for a row that is broken: one with more cells than the header,
    or without a cell at the position that `read` is told every row must reach.
    """

    names: Sequence[str]
    first_rows: Sequence[Row]
    read: Callable[[Sequence[int], int], Iterator[pl.DataFrame]]

    def sample(self) -> Sample:
        return {name: _sample(self.first_rows, at) for at, name in reversed(list(enumerate(self.names)))}


def text_table(
    first: list[str], runs: Iterator[list[str]], options: ReadOptions, *, named_as_table: bool
) -> Table | None:
    """The table in these lines, or None if they are one post each. Only the `first` run is looked at."""
    if options.text_field == NO_FIELD:
        return None
    delimiter, rows, named = _split_sample(first, options)
    lines = chain([first], runs)
    if named is None and SENTIMENT140.search("\n".join(first[:10])):
        return _table(_SENTIMENT140_NAMES, 0, split_rows(lines, delimiter))
    if named is not None and len(rows[named]) == 1:
        # One column has no delimiter, so its commas are text.
        is_header = named_as_table or not any(map(any, rows[:named]))
        return _table(rows[named], named + 1, split_rows(lines, "\x1f")) if is_header else None
    is_surely_table = named_as_table or options.text_field
    if not is_surely_table and (_is_prose(rows, named) if named is not None else not looks_like_table(rows)):
        return None
    if named is not None and all(name.startswith(" ") for name in rows[named][1:]):
        names = [name.lstrip(" ") for name in rows[named]]
        return _table(names, named + 1, split_rows(lines, delimiter, spaced=True))
    return with_header(rows, options, split_rows(lines, delimiter))


def _split_sample(lines: list[str], options: ReadOptions) -> tuple[str, list[Row], int | None]:
    """The delimiter that finds the widest header, or else splits most rows evenly; its rows and header."""
    sample = [line[:100_000] for line in lines[:SAMPLE_ROWS]]

    def trial(delimiter: str) -> tuple[str, list[Row], int | None]:
        rows = list(chain(*split_rows([sample], delimiter, may_be_cut=True)))
        return delimiter, rows, _named_header(rows, options)

    def evidence(tried: tuple[str, list[Row], int | None]) -> tuple[int, int]:
        _, rows, named = tried
        width = usual_width(rows)
        even_rows = sum(len(row) == width for row in rows) if width > 1 else 0
        return (1 if named is None else len(rows[named])), even_rows

    return max(map(trial, ",;\t|"), key=evidence)


def with_header(rows: Sequence[Row], options: ReadOptions, runs: Iterator[list[Row]]) -> Table:
    """`rows` is a sample from the start of `runs`. A table with no header has its columns numbered."""
    at = _named_header(rows, options)
    if at is None:
        at = _first_full_row(rows)
        if (options.text_field or "").isdecimal() or (not options.text_field and _is_data(rows, at)):
            return _table([str(number + 1) for number in range(usual_width(rows))], 0, runs)
    return _table(rows[at] if rows else [], at + 1, runs)


def _named_header(rows: Sequence[Row], options: ReadOptions) -> int | None:
    """The row that names the text. A title may do so too, so the one that names most wins."""
    scores: dict[int, tuple[int, int]] = {}
    for at, row in enumerate(rows[:_HEADER_ROWS]):
        found = Header([cell[:200] for cell in row]).parts_named(options)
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


def _is_prose(rows: Sequence[Row], at: int) -> bool:
    """Whether a row that names the text is only a sentence, such as "no email, message, or call"."""
    header, below = rows[at], [row for row in rows[at + 1 :] if any(row)]
    if not any(cell.startswith(" ") for cell in header[1:]):
        return False
    is_even = sum(len(row) == len(header) for row in below) >= 0.9 * len(below)
    is_first = not any(map(any, rows[:at]))
    return not ((is_first or is_even) and len(Header(header).parts_named(ReadOptions())) > 1)


def _first_full_row(rows: Sequence[Row]) -> int:
    """pandas and R leave the name of their first column blank, so that counts as filled."""
    width = usual_width(rows)
    filled = [sum(map(bool, row[1:width])) + any(row) for row in rows[:_HEADER_ROWS]]
    return filled.index(max(filled)) if filled else 0


def _is_data(rows: Sequence[Row], at: int) -> bool:
    """Whether a row is like those below it. A header has words above their numbers and times."""
    if len(rows) <= at + 1:
        return False
    pairs = [(ColumnSample([cell]), _sample(rows[at + 1 :], n)) for n, cell in enumerate(rows[at])]
    if typed := [(cell, below) for cell, below in pairs if below.is_numbers or below.is_times]:
        return all(cell.is_numbers or cell.is_times for cell, _ in typed)
    return any(len(cell.split()) > 3 and not cell.rstrip().endswith(("?", ":")) for cell in rows[at])


def _sample(rows: Sequence[Row], position: int) -> ColumnSample:
    return ColumnSample(row[position] if position < len(row) else "" for row in rows)


def _table(header: Row, skip: int, runs: Iterator[list[Row]]) -> Table:
    names, width = [name.strip().strip("\ufeff") for name in header], len(header)
    opening = next(runs, list[Row]())

    def read(positions: Sequence[int], last_needed: int) -> Iterator[pl.DataFrame]:
        passed = 0
        for run in chain([opening], runs):
            first = max(0, skip - passed)
            rows = run[first:]
            details: list[str | None] = [None] * len(rows)
            for at in [at for at, row in enumerate(rows) if len(row) != width]:
                row = rows[at]
                if "".join(row).strip() and (len(row) <= last_needed or any(row[width:])):
                    details[at], row = f"{len(row)} cells under a header of {width}", []
                rows[at] = row + [""] * (width - len(row))
            columns = [pl.Series(str(at), [row[at] for row in rows], pl.String) for at in positions]
            frame = pl.DataFrame([*columns, pl.Series("detail", details, pl.String)])
            # Blank rows are no items, nor is the header, which joined exports repeat.
            suspect = columns[0].str.contains(r"^\s*$") | (columns[0] == header[positions[0]])
            suspects: list[int] = suspect.arg_true().to_list()
            no_items = [
                at for at in suspects if rows[at] == header or not (details[at] or "".join(rows[at]).strip())
            ]
            frame = frame.with_row_index("file_row", passed + first + 1)
            yield frame.filter(~pl.int_range(pl.len()).is_in(no_items)) if no_items else frame
            passed += len(run)

    below = opening[skip : skip + SAMPLE_ROWS]
    return Table(names, [row for row in below if any(row) and row != header and not any(row[width:])], read)


def table_items(table: Table, options: ReadOptions) -> Iterator[pl.DataFrame]:
    """Raw items, with their `file_row`, and `doubtful_id` where the id alone may not tell posts apart."""
    header, sample = Header(table.names), table.sample()
    export = header.export_of(lambda path: next(iter(sample[path[0]].cells), None))
    try:
        columns = header.columns(export, sample, options)
    except ColumnError as error:
        advice = "with no header, give a column's number, or 'none' for one post a line"
        raise SourceError(f"{error}; {advice}" if table.names[:1] == ["1"] else str(error)) from None
    columns.announce("a table")
    if any(map(_NESTED_COMMENTS.search, table.names)):
        log.warning("the comments under each post are spread over columns: export JSON to have them read")
    cells = _Cells(table.names)
    parts = _raw_columns(columns, cells, options)
    # A row may leave off empty cells at its end, but not the text or the time.
    needed = [
        cells.position(columns.parts[part][0].paths[0]) for part in ("text", "time") if part in columns.parts
    ]
    for frame in table.read(list(dict.fromkeys([*needed, *cells.used])), max(needed)):
        yield frame.select(parts)


class _Cells:
    """Expressions for a table's cells, which note the positions that they use."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.used: list[int] = []

    def position(self, path: FieldPath) -> int:
        return self.names.index(path[0])

    def written(self, path: FieldPath) -> pl.Expr:
        self.used.append(self.position(path))
        return pl.col(str(self.used[-1]))

    def filled(self, path: FieldPath) -> pl.Expr:
        cell = self.written(path).str.strip_chars()
        return pl.when(~cell.is_in(_NO_VALUE)).then(cell)

    def first_filled(self, templates: Sequence[Template]) -> pl.Expr:
        return pl.coalesce(
            self.filled(paths[0]) if layout == "{}" else pl.format(layout, *map(self.filled, paths))
            for layout, paths in templates
        )

    def any_holds(self, conditions: dict[FieldPath, str]) -> pl.Expr:
        return pl.any_horizontal(self.filled(path).str.contains(each) for path, each in conditions.items())


def _raw_columns(columns: Columns, cells: _Cells, options: ReadOptions) -> list[pl.Expr]:
    """The counterpart for JSON is flat.py."""
    export = columns.export
    parts = {part: cells.first_filled(each) for part, each in columns.parts.items() if part != "text"}
    *better, last = columns.parts["text"]
    text = cells.written(last.paths[0]) if last.layout == "{}" else cells.first_filled([last])
    text = pl.coalesce(cells.first_filled(better), text) if better else text
    if export.escapes == "newlines":  # The other escapes are undone in every table.
        text = text.str.replace_all("\\n", "\n", literal=True)
    dropped = pl.when(pl.col("detail").is_not_null()).then(pl.lit("malformed"))
    raw = {
        "text": text.map_batches(_unescaped, pl.String),
        "dropped": dropped.when(cells.any_holds(columns.notice)).then(pl.lit("not_a_post"))
        if columns.notice
        else dropped,
        "doubtful_id": pl.lit(True),
        **{part: parts[part] for part in ("id", "source", "author", "url") if part in parts},
    }
    if "time" in parts:
        zone = pl.lit("UTC") if export.in_utc else parts.get("zone")
        raw["created_at"] = _whole_time(parts["time"], parts.get("time_of_day"), zone)
    if export.platform:
        raw["source"] = pl.coalesce(parts.get("source"), pl.lit(export.platform))
        if "id" in parts and not options.id_field:
            # Tools quote an id, or put an x before it, so that a spreadsheet does not round it.
            raw["id"] = parts["id"].str.replace(r'^"(.*)"$|^x([0-9]+)$', "$1$2")
            raw["doubtful_id"] = raw["id"].str.contains(_DOUBTFUL_ID)
    if columns.repost:
        raw["repost"] = cells.any_holds(columns.repost)
    if totals := _engagement(parts.get("engagement"), [cells.filled(path) for path in columns.counts]):
        raw["engagement"] = pl.coalesce(totals)
    header = Header(cells.names)
    if kept := [
        cells.filled(path).alias(name) for name in options.keep_fields if (path := header.find(name))
    ]:
        raw["fields"] = _json_object(kept)
    return [pl.col("file_row", "detail"), *(column.alias(name) for name, column in raw.items())]


def _whole_time(time: pl.Expr, time_of_day: pl.Expr | None, zone: pl.Expr | None) -> pl.Expr:
    if time_of_day is not None:
        day = time.str.replace(MIDNIGHT, "")
        apart = time_of_day.str.contains(IS_TIME_OF_DAY) & ~day.str.contains(HAS_TIME_OF_DAY)
        time = pl.when(apart & day.str.contains(IS_DATE)).then(day + " " + time_of_day).otherwise(time)
    if zone is not None:
        apart = time.str.contains(HAS_TIME_OF_DAY) & ~time.str.contains(HAS_OFFSET) & zone.is_not_null()
        time = pl.when(apart & ~time.str.ends_with(zone)).then(time + " " + zone).otherwise(time)
    return time


def _engagement(ready: pl.Expr | None, counts: list[pl.Expr]) -> list[pl.Expr]:
    """The ready total and the sum of the counts, of which the table may have either."""
    totals = [] if ready is None else [ready.map_batches(_numbers, pl.Int64)]
    if numbers := [count.map_batches(_numbers, pl.Int64) for count in counts]:
        totals.append(pl.when(pl.coalesce(numbers).is_not_null()).then(pl.sum_horizontal(numbers)))
    return totals


def _numbers(counts: pl.Series) -> pl.Series:
    numbers = counts.cast(pl.Int64, strict=False)
    if numbers.null_count() > counts.null_count():
        return counts.replace_strict({each: total(each) for each in counts.unique()}, return_dtype=pl.Int64)
    return numbers.set(~numbers.is_between(0, MAX_COUNT).fill_null(True), None)


def _json_object(kept: list[pl.Expr]) -> pl.Expr:
    members = [pl.when(each.is_not_null()).then(pl.struct(each).struct.json_encode()) for each in kept]
    inner = [member.str.slice(1).str.strip_suffix("}") for member in members]
    whole = "{" + pl.concat_str(inner, separator=",", ignore_nulls=True) + "}"
    return pl.when(pl.coalesce(kept).is_not_null()).then(whole)


def _unescaped(texts: pl.Series) -> pl.Series:
    """Tables of tweets keep their `&amp;`, and tables of reviews their `<br />`."""
    rows = texts.str.contains(MAY_BE_ESCAPED).arg_true()
    return texts.clone().scatter(rows, list(map(cell_text, texts.gather(rows)))) if len(rows) else texts
