"""One plain file, or a data frame, as frames of items: each step from its bytes, in order."""

import logging
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ..items import kept_field, without_reposts
from ..platforms import slack, twitter
from .checks import NoPosts, checked_items
from .formats import ROW_NAMES, Content, contents, raw_frames
from .identity import identified
from .options import ReadOptions
from .streams import gather
from .unpack import X_TWEETS, Member
from .workbooks import frame_table

_RUN_ITEMS = 4_096  # Each step has a fixed cost a frame, so small ones are joined.
_ITEM_BYTES = 8_192  # Items longer than this count as several.
_IS_POST_OR_NOTICE = pl.col("dropped").ne_missing("empty") & (
    pl.col("dropped").ne_missing("not_a_post") | pl.col("detail").is_null()  # A saved error is no notice.
)

log = logging.getLogger(__name__)


def member_items(member: Member, options: ReadOptions, *, pipe_key: str | None) -> Iterator[pl.DataFrame]:
    """Raises `SourceError` after the items that could be read, and `NoPosts` if none was a post or notice."""
    name = member.name.encode(errors="replace").decode()
    any_found, unseen_fields = False, options.keep_fields
    for content in contents(member, options):
        detail = pl.concat_str(
            pl.lit(f"{name}, {ROW_NAMES[type(content)]} "), "file_row", pl.lit(": "), "detail"
        )
        for items in _completed(_items(content, options, pipe_key), member):
            any_found = any_found or items.select(_IS_POST_OR_NOTICE.any()).item()
            unseen_fields = [
                each for each in unseen_fields if not items.select(kept_field(each).count()).item()
            ]
            if items["detail"].null_count() < len(items):
                items = items.with_columns(detail=detail)
            yield items.with_columns(file=pl.lit(name))
    if not any_found:
        raise NoPosts("there is no post in it")
    for each in unseen_fields:
        log.warning("%s: no post has the field '%s' that --keep-field names", name, each)


def frame_items(frame: pl.DataFrame, options: ReadOptions) -> Iterator[pl.DataFrame]:
    """A data frame, read as its Parquet file would be. `file_row` is the position in it, from 0."""
    for items in _items(frame_table(frame.lazy()), options, None):
        yield items.with_columns(pl.col("file_row") - 1)


def _items(content: Content, options: ReadOptions, pipe_key: str | None) -> Iterator[pl.DataFrame]:
    def weight(raw: pl.DataFrame) -> int:
        return len(raw) + int(raw.estimated_size()) // _ITEM_BYTES

    runs = gather(raw_frames(content, options), weight, 1 if pipe_key else _RUN_ITEMS)
    checked = checked_items((pl.concat(run, rechunk=True) for run in runs), options)
    for items in identified(checked, salt=pipe_key or ""):
        yield items if options.reposts else without_reposts(items)


def _completed(frames: Iterator[pl.DataFrame], member: Member) -> Iterator[pl.DataFrame]:
    """With what X and Slack keep in another file of their exports."""
    file_name = Path(member.name).name
    if X_TWEETS.fullmatch(file_name) and (notes := member.neighbour(twitter.NOTES_FILE)):
        return twitter.with_long_texts(frames, notes)
    if slack.DAY_FILE.fullmatch(file_name):
        return (slack.with_user_names(items, member.neighbour) for items in frames)
    return frames
