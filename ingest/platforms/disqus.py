"""The comments in a Disqus export, which lists the pages (threads) first."""

from xml.etree.ElementTree import Element

from ..markup import html_to_text
from ..posts import NOT_A_POST, RawItem, RawPost

SOURCE = "disqus"
_ID = "{http://disqus.com/disqus-internals}id"


class Forum:
    def __init__(self) -> None:
        self._links: dict[str | None, str] = {}

    def read(self, element: Element) -> list[RawItem]:
        """The items of a `<thread>` or a `<post>`."""

        def part(path: str) -> str:
            return (element.findtext(path) or "").strip()

        if element.tag.endswith("thread"):
            self._links[element.get(_ID)] = part("{*}link")
            return []
        if "true" in (part("{*}isDeleted"), part("{*}isSpam")):
            return [NOT_A_POST]
        post_id, thread = element.get(_ID), element.find("{*}thread")
        link = None if thread is None else self._links.get(thread.get(_ID))
        url = f"{link}#comment-{post_id}" if link else None
        author = part("{*}author/{*}username") or part("{*}author/{*}name") or None
        return [RawPost(html_to_text(part("{*}message")), post_id, part("{*}createdAt"), SOURCE, author, url)]
