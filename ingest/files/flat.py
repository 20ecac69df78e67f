"""A JSON record as a post, once its `Columns` are known. The counterpart for tables is in tables.py."""

import re
from collections.abc import Callable, Sequence
from operator import attrgetter, methodcaller
from typing import Any, cast

import msgspec

from ..markup import from_latin1_bytes, html_to_text, unescape
from ..platforms.records import Record
from ..posts import NOT_A_POST, Count, Drop, RawItem, RawPost, total
from ..times import HAS_OFFSET, HAS_TIME_OF_DAY, IS_DATE, IS_TIME_OF_DAY, MIDNIGHT
from .columns import Columns, FieldPath, Template, holds

_Getter = Callable[[Record], Any]

_LARGEST_EXACT_FLOAT = 2**53
_UNDO_ESCAPES = {"entities": unescape, "html": html_to_text, "latin1": from_latin1_bytes}
_POST_TYPES = {field.name: field.type for field in msgspec.structs.fields(RawPost)}


def post_reader(columns: Columns) -> Callable[[Record], RawItem]:
    export, undo_escapes = columns.export, _UNDO_ESCAPES.get(columns.export.escapes or "", str)
    text_of, id_of, source_of, author_of, url_of, engagement_of = (
        _first_filled(columns.parts.get(part, []))
        for part in ("text", "id", "source", "author", "url", "engagement")
    )
    time_of, counts_of = _time_getter(columns), [_getter(path) for path in columns.counts]
    is_repost, is_notice = _any_holds(columns.repost), _any_holds(columns.notice)

    def read(record: Record) -> RawItem:
        if is_notice(record):
            return NOT_A_POST
        text, post_id, author = text_of(record), id_of(record), author_of(record)
        if text is not None and type(text) is not str:
            name = ".".join(columns.parts["text"][0].paths[0])[:40]
            return Drop("empty") if text != text else Drop("malformed", f"`{name}` is not a string")
        source, url, engagement = source_of(record), url_of(record), engagement_of(record)
        if author is not None and type(author) is not str:
            author = _handle(author)
        if engagement is not None:
            engagement = total(engagement)
        return RawPost(
            undo_escapes(text or ""),
            post_id if post_id is None or type(post_id) is str else exact_id(post_id),
            time_of(record),
            source if type(source) is str else export.platform,
            from_latin1_bytes(author) if author and export.escapes == "latin1" else author,
            url if type(url) is str else None,
            is_repost(record),
            total(*[count(record) for count in counts_of])
            if engagement is None and counts_of
            else engagement,
            _scalars(record["fields"]) if "fields" in record and not export.name else None,
        )

    return read


def post_decoder(
    columns: Columns, keys: Sequence[str], scalar_keys: Sequence[str]
) -> Callable[[bytes], RawPost] | None:
    """A quicker way from a line to the same post, for an unknown tool's record with just these keys.

    It raises on any value that `post_reader` would have to convert. None if the parts need combining.
    """
    found = {part: templates[0].paths[0] for part, templates in columns.parts.items()}
    if columns.repost:
        found["repost"] = next(iter(columns.repost))
    if found.keys() & {"time_of_day", "zone"} or len(columns.repost) > 1 or "fields" in keys:
        return None
    if any(len(path) > 1 for path in found.values()) or len(set(found.values())) < len(found):
        return None
    names = {path[0]: "created_at" if part == "time" else part for part, path in found.items()}
    types: dict[str, Any] = dict.fromkeys(scalar_keys, str | float | bool | None) | {
        key: _POST_TYPES[name] for key, name in names.items()
    }
    if "engagement" in found and columns.counts:
        types[found["engagement"][0]] = Count
    constants: dict[str, Any] = dict.fromkeys({"dropped", *_POST_TYPES} - set(names.values()))
    attributes = [names.get(key, f"other_{position}") for position, key in enumerate(keys)]
    if columns.counts and "engagement" not in found:
        counts_of = attrgetter("dropped", *(attributes[keys.index(path[0])] for path in columns.counts))
        constants["engagement"] = property(lambda post: total(*counts_of(post)))
        types |= {path[0]: int | str | float | None for path in columns.counts}
    try:
        layout = msgspec.defstruct(
            "RenamedPost",
            [(name, types.get(key, Any)) for name, key in zip(attributes, keys, strict=True)],
            namespace=constants,
            rename=dict(zip(attributes, keys, strict=True)),
            forbid_unknown_fields=True,
            gc=False,
        )
        return msgspec.json.Decoder(cast(type[RawPost], layout)).decode
    except ValueError:  # A key with a quote or a control character.
        return None


def value_at(record: Record, path: FieldPath) -> Any:
    value: Any = record
    for key in path:
        if isinstance(value, dict):
            value = cast(Record, value).get(key)
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(cast(list[Any], value)):
            value = cast(list[Any], value)[int(key)]
        else:
            return None
    return value


def _nothing(_: Record) -> None:
    return None


def _getter(path: FieldPath) -> _Getter:
    return methodcaller("get", path[0]) if len(path) == 1 else lambda record: value_at(record, path)


def _first_filled(templates: Sequence[Template]) -> _Getter:
    """A lone plain name gives its value whatever that is, so that the caller can say what is wrong."""
    if not templates:
        return _nothing
    if len(templates) == 1 and templates[0].layout == "{}":
        return _getter(templates[0].paths[0])

    def first(record: Record) -> object:
        for layout, paths in templates:
            values = [value_at(record, path) for path in paths]
            if all(type(value) in (str, int, float) and value != "" and value == value for value in values):
                return values[0] if layout == "{}" else layout.format(*map(as_text, values))
        return None

    return first


def _any_holds(conditions: dict[FieldPath, str]) -> Callable[[Record], bool | None]:
    if not conditions:
        return _nothing
    return lambda record: any(holds(each, value_at(record, path)) for path, each in conditions.items())


def _time_getter(columns: Columns) -> Callable[[Record], str | None]:
    time_of, time_of_day_of, zone_of = (
        _first_filled(columns.parts.get(part, [])) for part in ("time", "time_of_day", "zone")
    )

    def whole_time(record: Record) -> str | None:
        if (time := time_of(record)) is None:
            return None
        if type(time) is not str:
            time = str(_unwrapped(time))
        if type(time_of_day := time_of_day_of(record)) is str and re.match(IS_TIME_OF_DAY, time_of_day):
            day = re.sub(MIDNIGHT, "", time)
            if not re.search(HAS_TIME_OF_DAY, day) and re.search(IS_DATE, day):
                time = f"{day} {time_of_day}"
        zone = "UTC" if columns.export.in_utc else zone_of(record)
        if (
            zone
            and type(zone) is str
            and re.search(HAS_TIME_OF_DAY, time)
            and not re.search(HAS_OFFSET, time)
        ):
            return time if time.endswith(zone) else f"{time} {zone}"
        return time

    return whole_time


def _unwrapped(value: object) -> object:
    """MongoDB exports write `{"$date": ...}` and `{"$numberLong": ...}`."""
    while isinstance(value, dict) and len(inner := cast(Record, value)) == 1:
        value = next(iter(inner.values()))
    return cast(object, value)


def exact_id(written: object) -> str:
    if type(written) is int:
        return str(written)
    value = _unwrapped(written)
    if value != value:  # NaN, which pandas writes for a missing id.
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_EXACT_FLOAT:
        return str(int(value))
    if type(value) not in (str, int):
        raise ValueError("the id is neither a string nor an exact integer")
    return str(value)


def _handle(author: object) -> str | None:
    if isinstance(author, dict):
        keys = ("screen_name", "username", "userName", "handle", "login", "name", "displayName", "nickname")
        author = next(filter(None, map(cast(Record, author).get, keys)), None)
    return as_text(author)


def _scalars(fields: object) -> dict[str, str] | None:
    members = cast(Record, fields).items() if isinstance(fields, dict) else ()
    return {name: text for name, value in members if (text := as_text(value)) is not None}


def as_text(value: object) -> str | None:
    """A string, number or boolean as a table would show it. Else None."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():  # As pandas writes the integers beside a blank.
        return str(int(value))
    return str(value) if isinstance(value, str | int | float) and value == value else None
