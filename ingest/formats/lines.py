"""Lines of JSON, as items."""

import json
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from .fields import USUAL_FIELDS, Fields
from .posts import Drop, Item, Post
from .records import read_record

MAX_LINE_BYTES = 16 * 1024 * 1024

# Invalid UTF-8 is a ValueError, and deep nesting a RecursionError.
BAD_JSON = (msgspec.DecodeError, ValueError, RecursionError)

_decode_post = msgspec.json.Decoder(Post).decode


def read_lines(lines: Sequence[bytes], fields: Fields = USUAL_FIELDS) -> tuple[list[Item], NDArray[np.intp]]:
    """The items, and the line that each came from. A blank line gives none."""
    items: list[Item] = []
    counts = np.ones(len(lines), dtype=np.intp)
    # Straight into a `Post` is only a quicker way to the same item, so it is skipped while it keeps failing.
    misses = 0 if fields == USUAL_FIELDS else len(lines) + 64
    for number, line in enumerate(lines):
        if misses < 64:
            try:
                items.append(_decode_post(line))
                misses = 0
                continue
            except BAD_JSON:
                misses += 1
        found = _read_line(line, fields)
        items += found
        if len(found) != 1:
            counts[number] = len(found)
    return items, np.repeat(np.arange(len(lines)), counts)


def _read_line(line: bytes, fields: Fields) -> list[Item]:
    if len(line) > MAX_LINE_BYTES:
        return [Drop("too_large", f"the line is over {MAX_LINE_BYTES:,} bytes")]
    try:
        return read_record(parse_line(line), fields)
    except UnicodeDecodeError:
        return [Drop("malformed", "the text is not UTF-8")]
    except RecursionError:
        return [Drop("malformed", "the JSON is nested too deeply")]
    except BAD_JSON as error:
        return [Drop("malformed", f"not JSON: {getattr(error, 'msg', error)}")] if line.strip() else []


def parse_line(line: bytes) -> object:
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError:
        # What scripts write though JSON forbids it: NaN, half of a surrogate pair, a BOM, a comma at the end.
        return json.loads(line.decode("utf-8-sig").rstrip().removesuffix(","))
