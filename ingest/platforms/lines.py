"""Lines of JSON, as items."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, cast

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from .fields import USUAL_FIELDS, Fields, find_fields
from .flat import Record
from .posts import Drop, Item, Post, to_draft
from .records import is_plain, read_record

MAX_LINE_BYTES = 16 * 1024 * 1024
_LINES_A_RUN = 2048  # So that their Python objects stay in the CPU's cache.

# Invalid UTF-8 is a ValueError, and deep nesting a RecursionError.
BAD_JSON = (msgspec.DecodeError, ValueError, RecursionError)

_decode_post = msgspec.json.Decoder(Post).decode
_POST_FIELDS = {field.name: field.type for field in msgspec.structs.fields(Post)}


def read_lines(lines: Sequence[bytes], fields: Fields = USUAL_FIELDS) -> pl.DataFrame:
    """A draft of the items, with the `place` in `lines` that each came from. A blank line gives none."""
    drafts: list[pl.DataFrame] = []
    for start in range(0, max(len(lines), 1), _LINES_A_RUN):
        items, places = _read_run(lines[start : start + _LINES_A_RUN], fields)
        drafts.append(to_draft(items).hstack([pl.Series("place", places + start, dtype=pl.Int64)]))
    return pl.concat(drafts, rechunk=True)


def _read_run(lines: Sequence[bytes], fields: Fields) -> tuple[list[Item], NDArray[np.intp]]:
    items: list[Item] = []
    counts = np.ones(len(lines), dtype=np.intp)
    # Decoding straight into a post is only a quicker way to the same item. It follows the keys that repeat.
    shortcut = _decode_post if fields == USUAL_FIELDS else None
    last_keys = None
    for number, line in enumerate(lines):
        if shortcut and len(line) <= MAX_LINE_BYTES:
            try:
                items.append(shortcut(line))
                continue
            except BAD_JSON:
                pass
        found, keys = _read_line(line, fields)
        if keys and keys == last_keys:
            shortcut = _shortcut(keys, fields)
        last_keys = keys
        items += found
        if len(found) != 1:
            counts[number] = len(found)
    return items, np.repeat(np.arange(len(lines)), counts)


@lru_cache(maxsize=256)
def _shortcut(keys: tuple[str, ...], fields: Fields) -> Callable[[bytes], Post] | None:
    """A decoder that takes only objects with these keys, if they are plain posts."""
    if fields == USUAL_FIELDS and _POST_FIELDS.keys() >= set(keys):
        return _decode_post
    parts = {position: part for part, position in find_fields(keys, fields).items()}
    if not is_plain(keys, fields) or "time_of_day" in parts.values():
        return None
    names = [parts.get(position, f"other_{position}") for position in range(len(keys))]
    try:
        layout = msgspec.defstruct(
            "RenamedPost",
            [(name, _POST_FIELDS.get(name, Any)) for name in names],
            namespace=dict.fromkeys({"dropped", *_POST_FIELDS} - set(names)),
            rename=dict(zip(names, keys, strict=True)),
            forbid_unknown_fields=True,
        )
        return msgspec.json.Decoder(cast(type[Post], layout)).decode
    except ValueError:  # A key with a quote or a control character.
        return None


def _read_line(line: bytes, fields: Fields) -> tuple[list[Item], tuple[str, ...] | None]:
    """The items, and the keys if the line is an object."""
    if len(line) > MAX_LINE_BYTES:
        return [Drop("too_large", f"the line is over {MAX_LINE_BYTES:,} bytes")], None
    try:
        record = parse_line(line)
    except UnicodeDecodeError:
        problem = "the text is not UTF-8"
    except RecursionError:
        problem = "the JSON is nested too deeply"
    except BAD_JSON as error:
        problem = f"not JSON: {getattr(error, 'msg', error)}"
    else:
        return read_record(record, fields), tuple(cast(Record, record)) if type(record) is dict else None
    return [Drop("malformed", problem)] if line.strip() else [], None


def parse_line(line: bytes) -> object:
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError:
        # What scripts write though JSON forbids it: NaN, half of a surrogate pair, a BOM, a comma at the end.
        return json.loads(line.decode("utf-8-sig").rstrip().removesuffix(","))
