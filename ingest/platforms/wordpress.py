"""The comments in a WordPress export (WXR). Its articles, pages and menus are not posts."""

from xml.etree.ElementTree import Element

from ..markup import html_to_text
from ..posts import NOT_A_POST, RawItem, RawPost

SOURCE = "wordpress"
NAMESPACE = "wordpress.org/export/"


def comments(article: Element) -> list[RawItem]:
    return [_comment(comment, article) for comment in article.iterfind("{*}comment")]


def _comment(comment: Element, article: Element) -> RawItem:
    def part(name: str) -> str:
        return (comment.findtext(f"{{*}}comment_{name}") or "").strip()

    # Spam and comments that wait for approval were never published, and a pingback has no writer.
    if part("approved") not in ("1", "") or part("type") not in ("", "comment", "review"):
        return NOT_A_POST
    anchor = f"#comment-{part('id')}"
    link, guid = (article.findtext(name, "").strip() for name in ("link", "guid"))
    in_utc = part("date_gmt").removeprefix("0000-00-00 00:00:00")
    return RawPost(
        html_to_text(part("content")),
        (guid or link) + anchor if (guid or link) and part("id") else None,
        f"{in_utc}Z" if in_utc else part("date"),
        SOURCE,
        html_to_text(part("author")) or None,
        link + anchor if link else None,
    )
