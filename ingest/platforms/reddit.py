"""Reddit comments and submissions, as in its API and in the Pushshift and Arctic Shift dumps."""

from typing import Any

from msgspec import Struct

from ..markup import unescape
from ..posts import RawItem, RawPost, total

SOURCE = "reddit"
_GONE = frozenset({None, "", "[deleted]", "[removed]", "[deleted by user]", "[ Removed by Reddit ]"})


class Thing(Struct, gc=False):
    """A comment or a submission. The name is Reddit's own."""

    id: str | int
    created_utc: int | float | str
    body: str | None = None
    title: str | None = None
    selftext: str | None = None
    author: str | None = None
    permalink: str | None = None
    link_id: str | None = None
    crosspost_parent: str | None = None
    score: Any = None
    num_comments: Any = None

    def items(self) -> list[RawItem]:
        bare_id = str(self.id).rpartition("_")[2]
        if self.title is None:
            name, text = f"t1_{bare_id}", "" if self.body in _GONE else self.body or ""
            path = self.permalink or (
                self.link_id and f"/comments/{self.link_id.removeprefix('t3_')}/_/{bare_id}"
            )
        else:
            name, path = f"t3_{bare_id}", self.permalink or f"/comments/{bare_id}"
            text = "\n".join(part for part in (self.title, self.selftext) if part and part not in _GONE)
        url = f"https://www.reddit.com{path}" if path and path[0] == "/" else path
        author = None if self.author in _GONE else self.author
        repost, engagement = self.crosspost_parent is not None, total(self.score, self.num_comments)
        return [RawPost(unescape(text), name, self.created_utc, SOURCE, author, url, repost, engagement)]
