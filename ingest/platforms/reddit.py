"""Reddit comments and submissions, as in the Pushshift and Arctic Shift dumps."""

from msgspec import Struct

from .markup import unescape
from .posts import Item, Post

SOURCE = "reddit"
_GONE = (None, "", "[deleted]", "[removed]", "[deleted by user]", "[ Removed by Reddit ]")


class Entry(Struct):
    id: str | int
    created_utc: int | float | str
    body: str | None = None
    title: str | None = None
    selftext: str | None = None
    author: str | None = None
    permalink: str | None = None
    link_id: str | None = None
    crosspost_parent: str | None = None

    def items(self) -> list[Item]:
        bare_id = str(self.id).rpartition("_")[2]
        if self.title is None:
            name, parts = f"t1_{bare_id}", [self.body]
            path = self.link_id and f"/comments/{self.link_id.removeprefix('t3_')}/_/{bare_id}"
        else:
            name, parts, path = f"t3_{bare_id}", [self.title, self.selftext], f"/comments/{bare_id}"
        path = self.permalink or path
        url = f"https://www.reddit.com{path}" if path and path.startswith("/") else path
        text = unescape("\n".join(part for part in parts if part and part not in _GONE))
        author = None if self.author in _GONE else self.author
        return [Post(text, name, self.created_utc, SOURCE, author, url, self.crosspost_parent is not None)]
