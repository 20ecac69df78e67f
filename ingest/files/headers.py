"""From a table's first rows: its delimiter, its header, and whether it is a table at all."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from ..platforms.fields import USUAL_FIELDS, Fields, find_fields
from .delimited import Row, split_rows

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
