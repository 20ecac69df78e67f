"""RSS and Atom."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import cast
from xml.etree.ElementTree import Element, ParseError, XMLPullParser, tostring

import polars as pl
import xxhash

from ..items import SourceError
from . import reddit
from .markup import html_to_text, unescape
from .posts import NOT_A_POST, Drop, Item, Post, to_frame

SOURCE = "feed"
MAX_ENTRY_CHARS = 16 * 1024 * 1024

_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)""")
# Real feeds hold bare ampersands and HTML's entities, which XML forbids. They pass the parser as a code point
# that no text may hold, so no entity that a feed declares is ever expanded either.
_LOOSE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#0*(?:38|60|62)|#x0*(?:26|3[cCeE]));)")
_AMPERSAND = "\ufdd0"
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_REDDIT_FOOTER = re.compile(r"\s*submitted by /u/\S+(?: to r/\S+)?\s+\[link\] \[comments\]$")
_PASSWORD_PROMPT = "Protected Comments: Please enter your password"
_MEDIA = "{http://search.yahoo.com/mrss/}"


def items_from_feed(document: bytes) -> pl.DataFrame:
    """A feed's entries. A `malformed` item marks where it breaks off. Raises if it is no feed."""
    items: list[Item] = []
    try:
        for entries in read_feed([document.decode(feed_encoding(document), errors="replace")]):
            items += entries
    except SourceError as error:
        if not items:
            raise
        items.append(Drop("malformed", str(error)))
    return to_frame(items)


def feed_encoding(head: bytes, given: str | None = None) -> str:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    declared = _DECLARED.match(head)
    try:
        name = declared[1].decode() if declared else given or "utf-8-sig"
        "".encode(name)
    except (LookupError, UnicodeError) as error:
        raise SourceError(f"the feed's encoding cannot be read ({error})") from None
    return name


def read_feed(pieces: Iterable[str]) -> Iterator[list[Item]]:
    """The entries that each piece of the text completes. Pieces must not part an entity."""
    parser: XMLPullParser[Element] = XMLPullParser(["start", "end"])
    open_elements: list[Element] = []
    entries: list[Item] = []
    started, chars_since_entry = False, 0
    try:
        for piece in pieces:
            parser.feed(
                _CONTROL.sub(" ", _LOOSE_AMPERSAND.sub(_AMPERSAND, piece if started else piece.lstrip()))
            )
            started = started or bool(piece.strip())
            for event, element in cast(Iterator[tuple[str, Element]], parser.read_events()):
                if event == "start":
                    if not open_elements and _name(element) not in ("rss", "feed", "RDF"):
                        raise SourceError(f"this is <{_name(element)[:40]}>, not an RSS or Atom feed")
                    open_elements.append(element)
                    continue
                open_elements.pop()
                if _name(element) in ("item", "entry") and len(open_elements) <= 2:
                    entries.append(_entry(element))
                    open_elements[-1].remove(element)
            chars_since_entry = 0 if entries else chars_since_entry + len(piece)
            if chars_since_entry > MAX_ENTRY_CHARS:
                raise SourceError(f"an entry of the feed is over {MAX_ENTRY_CHARS:,} characters: remove it")
            yield entries
            entries = []
        parser.close()
    except (ParseError, RecursionError) as error:
        yield entries
        raise SourceError(f"the feed is cut off or is not well-formed XML ({error})") from None


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _restore_ampersands(entry: Element) -> None:
    for each in entry.iter():
        each.text = each.text and each.text.replace(_AMPERSAND, "&")
        each.tail = each.tail and each.tail.replace(_AMPERSAND, "&")
        if href := each.get("href"):
            each.set("href", href.replace(_AMPERSAND, "&"))


def _entry(entry: Element) -> Item:
    _restore_ampersands(entry)
    children = [child for child in entry if not child.tag.startswith(_MEDIA)]
    by_name = {_name(child): child for child in reversed(children)}

    def first(*names: str) -> str | None:
        texts = (unescape(by_name[name].text or "").strip() for name in names if name in by_name)
        return next(filter(None, texts), None)

    # The title of a comment is boilerplate, so it is the text only where there is no other.
    bodies = (
        _text(by_name[name]) for name in ("encoded", "content", "description", "summary") if name in by_name
    )
    text = next(filter(None, bodies), None) or (_text(by_name["title"]) if "title" in by_name else "")
    if text.startswith(_PASSWORD_PROMPT):
        return NOT_A_POST
    links = (
        each for each in children if _name(each) == "link" and each.get("rel", "alternate") == "alternate"
    )
    url = next((unescape(link.get("href") or link.text or "").strip() for link in links), None) or None
    author = first("creator", "author") or entry.findtext("{*}author/{*}name")
    created_at = first("pubDate", "published", "date", "updated")
    guid, site = first("guid", "id"), "".join((url or "").split("/")[2:3])
    if guid and guid.startswith(("t1_", "t3_")) and site.endswith("reddit.com"):
        title = first("title") if guid.startswith("t3_") else None
        text = "\n".join(filter(None, [title, _REDDIT_FOOTER.sub("", text)]))
        return Post(text, guid, created_at, reddit.SOURCE, author and author.removeprefix("/u/"), url)
    if not guid:
        guid = xxhash.xxh3_64_hexdigest(f"{url} {created_at} {author} {text}".encode())
    elif ":" not in guid:  # A serial number, which other sites use too.
        guid = f"{site}/{guid}"
    return Post(text, guid, created_at, SOURCE, author, url)


def _text(element: Element) -> str:
    if len(element):
        for each in element.iter():
            each.tag = _name(each)
        return unescape(html_to_text(tostring(element, encoding="unicode")))
    is_plain = element.tag.startswith("{http://www.w3.org/2005/Atom}") and "html" not in element.get(
        "type", ""
    )
    return unescape(element.text or "").strip() if is_plain else html_to_text(element.text or "")
