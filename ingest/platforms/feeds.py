"""RSS and Atom, and the stream of XML that they share with the exports of WordPress and Disqus.

feedparser-rs is no substitute: it holds a whole feed in memory, and loses entries with a bare `&`.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import cast
from xml.etree.ElementTree import Element, ParseError, XMLPullParser, tostring

import polars as pl
import xxhash

from ..items import SourceError
from ..markup import html_to_text, unescape
from ..posts import NOT_A_POST, Drop, RawItem, RawPost, raw_frame, to_items
from . import disqus, reddit, wordpress

SOURCE = "feed"
MAX_ENTRY_CHARS = 16 * 1024 * 1024
_SLICE_CHARS = (
    8 * 1024
)  # Elements then die young. In slices of a megabyte, garbage collection doubles the time.

_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)""")
# Real feeds hold bare ampersands and HTML's entities, which XML forbids. They pass the parser as a code point
# that no text may hold, so no entity that a feed declares is ever expanded either.
_LOOSE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#0*(?:38|60|62)|#x0*(?:26|3[cCeE]));)")
_AMPERSAND = "\ufdd0"
_CONTROLS_AS_SPACES = bytes(byte if byte >= 32 or byte in b"\t\n\r" else 32 for byte in range(256))
_REDDIT_FOOTER = re.compile(r"\s*submitted by /u/\S+(?: to r/\S+)?\s+\[link\] \[comments\]$")
_PASSWORD_PROMPT = "Protected Comments: Please enter your password"
_MEDIA = "{http://search.yahoo.com/mrss/}"
_ATOM = "{http://www.w3.org/2005/Atom}"


def items_from_feed(document: bytes) -> pl.DataFrame:
    """A feed's entries. A `malformed` item marks where it breaks off. Raises if it is no feed."""
    items: list[RawItem] = []
    try:
        for entries in read_xml([document.decode(xml_encoding(document), errors="replace")]):
            items += entries
    except SourceError as error:
        if not items:
            raise
        items.append(Drop("malformed", str(error)))
    return to_items(raw_frame(items))


def xml_encoding(head: bytes, given: str | None = None) -> str:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    declared = _DECLARED.match(head)
    try:
        name = declared[1].decode() if declared else given or "utf-8-sig"
        "".encode(name)
    except (LookupError, UnicodeError) as error:
        raise SourceError(f"the feed's encoding cannot be read ({error})") from None
    return name


def read_xml(pieces: Iterable[str]) -> Iterator[list[RawItem]]:
    """The items of the entries that each piece of the text completes."""
    tree, items = _Tree(), list[RawItem]()
    try:
        for piece in _parsable(pieces):
            for start in range(0, len(piece), _SLICE_CHARS):
                tree.feed(piece[start : start + _SLICE_CHARS], items)
            yield items
            items = []
        tree.parser.close()
    except SourceError:
        yield items
        raise
    except (ParseError, RecursionError) as error:
        yield items
        raise SourceError(f"the feed is cut off or is not well-formed XML ({error})") from None


class _Tree:
    """A document as it is parsed. Each entry leaves it once it has been read."""

    def __init__(self) -> None:
        self.parser: XMLPullParser[Element] = XMLPullParser(["start", "end"])
        self._root: Element | None = None
        self._entry_names, self._read_entry = ("item", "entry"), _feed_entry
        self._has_ampersands, self._chars_since_entry = False, 0

    def feed(self, text: str, items: list[RawItem]) -> None:
        """Adds to `items`, also those that come before an error."""
        self._has_ampersands |= _AMPERSAND in text
        self._chars_since_entry += len(text)
        if self._chars_since_entry > MAX_ENTRY_CHARS:
            raise SourceError(f"an entry of the feed is over {MAX_ENTRY_CHARS:,} characters: remove it")
        self.parser.feed(text)
        events: list[tuple[str, Element]] = []
        try:
            events.extend(cast(Iterator[tuple[str, Element]], self.parser.read_events()))
        finally:
            for entry in self._ended_entries(events) if events else ():
                items += self._read_entry(_restored(entry) if self._has_ampersands else entry)
                self._chars_since_entry = 0

    def _ended_entries(self, events: list[tuple[str, Element]]) -> list[Element]:
        if self._root is None:
            self._root = events[0][1]
            if (kind := _name(self._root.tag)) == "disqus":
                self._entry_names, self._read_entry = ("thread", "post"), disqus.Forum().read
            elif kind not in ("rss", "feed", "RDF"):
                raise SourceError(f"this is <{kind[:40]}>, not a feed or an export of WordPress or Disqus")
        ended = {element for event, element in events if event == "end"}
        entries: list[Element] = []
        for parent in (*self._root.findall("{*}channel"), self._root):
            entries += [child for child in parent if child in ended and _name(child.tag) in self._entry_names]
            parent[:] = [child for child in parent if child not in ended]
        return entries


def _parsable(pieces: Iterable[str]) -> Iterator[str]:
    """The text without what XML forbids, in pieces that part no entity."""

    def mended(text: str) -> str:
        spaced = text.encode(errors="replace").translate(_CONTROLS_AS_SPACES).decode()
        return _LOOSE_AMPERSAND.sub(_AMPERSAND, spaced.replace("\ufffe", " ").replace("\uffff", " "))

    rest, started = "", False
    for piece in pieces:
        text = rest + (piece if started else piece.lstrip())
        started |= bool(text)
        cut = text.rfind("&", -12)
        text, rest = (text, "") if cut < 0 else (text[:cut], text[cut:])
        yield mended(text)
    yield mended(rest)


@lru_cache(maxsize=1024)
def _name(tag: str) -> str:
    """A tag without its namespace. Media RSS has a `content` and a `title` too, which are a picture's."""
    if wordpress.NAMESPACE in tag:
        return wordpress.SOURCE
    return "" if tag.startswith(_MEDIA) else tag.rpartition("}")[2]


def _restored(entry: Element) -> Element:
    for each in entry.iter():
        each.text = each.text and each.text.replace(_AMPERSAND, "&")
        each.tail = each.tail and each.tail.replace(_AMPERSAND, "&")
        if href := each.get("href"):
            each.set("href", href.replace(_AMPERSAND, "&"))
    return entry


def _feed_entry(entry: Element) -> list[RawItem]:
    parts = {_name(child.tag): child for child in entry[::-1]}
    if wordpress.SOURCE in parts:
        return wordpress.comments(entry)
    text = ""
    # The title of a comment is boilerplate, so it is the text only where there is no other.
    for name in ("encoded", "content", "description", "summary", "title"):
        if name in parts and (text := _text(parts[name])):
            break
    if text.startswith(_PASSWORD_PROMPT):
        return [NOT_A_POST]
    url = _link(entry) if "link" in parts else None
    author = _first(parts, "creator", "author") or (
        parts["author"].findtext("{*}name") if "author" in parts else None
    )
    created_at, guid = _first(parts, "pubDate", "published", "date", "updated"), _first(parts, "guid", "id")
    site = "".join(url.split("/")[2:3]) if url else ""
    if guid and site.endswith("reddit.com") and guid.startswith(("t1_", "t3_")):
        title = _first(parts, "title") if guid.startswith("t3_") else None
        text = "\n".join(filter(None, [title, _REDDIT_FOOTER.sub("", text)]))
        return [RawPost(text, guid, created_at, reddit.SOURCE, author and author.removeprefix("/u/"), url)]
    if not guid:
        guid = xxhash.xxh3_64_hexdigest(f"{url} {created_at} {author} {text}".encode())
    elif ":" not in guid:  # A serial number, which other sites use too.
        guid = f"{site}/{guid}"
    return [RawPost(text, guid, created_at, SOURCE, author, url)]


def _first(parts: dict[str, Element], *names: str) -> str | None:
    for name in names:
        if name in parts and (text := unescape(parts[name].text or "").strip()):
            return text
    return None


def _link(entry: Element) -> str | None:
    for child in entry:
        if _name(child.tag) == "link" and child.get("rel", "alternate") == "alternate":
            return unescape(child.get("href") or child.text or "").strip() or None
    return None


def _text(element: Element) -> str:
    if len(element):
        for each in element.iter():
            each.tag = each.tag.rpartition("}")[2]
        return unescape(html_to_text(tostring(element, encoding="unicode")))
    is_plain = element.tag.startswith(_ATOM) and "html" not in element.get("type", "")
    return unescape(element.text or "").strip() if is_plain else html_to_text(element.text or "")
