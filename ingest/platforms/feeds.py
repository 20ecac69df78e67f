"""RSS and Atom, and the stream of XML that they share with the exports of WordPress and Disqus."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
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

_EntryReader = Callable[[Element], list[RawItem]]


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
    parser: XMLPullParser[Element] = XMLPullParser(["start", "end"])
    root, names, read = None, ("",), _feed_entry
    has_ampersands, chars_since_entry = False, 0
    try:
        for piece in _parsable(pieces):
            has_ampersands |= _AMPERSAND in piece
            parser.feed(piece)
            events: list[tuple[str, Element]] = []
            try:
                events.extend(cast(Iterator[tuple[str, Element]], parser.read_events()))
            finally:  # What came before an error comes out before it.
                if root is None and events:
                    root = events[0][1]
                    names, read = _entries_under(root)
                entries = [] if root is None else _take(root, names, events)
                yield [item for each in entries for item in read(_restored(each) if has_ampersands else each)]
            chars_since_entry = 0 if entries else chars_since_entry + len(piece)
            if chars_since_entry > MAX_ENTRY_CHARS:
                raise SourceError(f"an entry of the feed is over {MAX_ENTRY_CHARS:,} characters: remove it")
        parser.close()
    except (ParseError, RecursionError) as error:
        raise SourceError(f"the feed is cut off or is not well-formed XML ({error})") from None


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


def _entries_under(root: Element) -> tuple[tuple[str, ...], _EntryReader]:
    """What the entries of this kind of document are called, and their reader."""
    if _name(root.tag) == "disqus":
        return ("thread", "post"), disqus.Forum().read
    if _name(root.tag) in ("rss", "feed", "RDF"):
        return ("item", "entry"), _feed_entry
    raise SourceError(f"this is <{_name(root.tag)[:40]}>, not a feed or an export of WordPress or Disqus")


def _take(root: Element, names: tuple[str, ...], events: list[tuple[str, Element]]) -> list[Element]:
    """The entries that have ended. They leave the tree, so that it stays small."""
    ended = {element for event, element in events if event == "end"}
    entries: list[Element] = []
    for parent in (*root.findall("{*}channel"), root):
        entries += [child for child in parent if child in ended and _name(child.tag) in names]
        parent[:] = [child for child in parent if child not in ended]
    return entries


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
