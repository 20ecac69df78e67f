"""Where the parts of a post are in the exports of known tools. The table itself is exports.toml."""

from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

Names = tuple[str, ...]


class Export(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """A name matches in any case and punctuation, and dots lead into nested JSON.

    Of a part's names, the first that a row has filled in is taken. A name with braces is a template, such as
    `{chat}/{id}`. A condition is a regular expression that is searched for in a field, in any case.
    """

    name: str
    marks: Names = ()  # The names that it always has.
    when: dict[str, str] = {}  # Conditions that all hold, where the names alone are common.
    holds: Names = ()  # It is no post itself, but has its posts under these keys.
    platform: str | None = None  # The source of a post that names none. With it, the ids are believed.
    source: Names = ()
    text: Names = ()
    escapes: Literal["entities", "html", "latin1", "newlines"] | None = None  # What to undo in its text.
    time: Names = ()
    time_of_day: Names = ()
    zone: Names = ()
    in_utc: bool = False  # Its times name no zone, but are always UTC.
    id: Names = ()
    author: Names = ()
    url: Names = ()
    engagement: Names = ()  # A ready total,
    counts: Names = ()  # or else likes, reposts and replies to add up.
    repost: dict[str, str] = {}  # Conditions, any of which marks a repost.
    notice: dict[str, str] = {}  # Conditions, any of which says that the row is no post.


@cache
def known_exports() -> list[Export]:
    table = Path(__file__).with_suffix(".toml").read_bytes()
    return msgspec.toml.decode(table, type=dict[str, list[Export]])["export"]
