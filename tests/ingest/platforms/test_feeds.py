import pytest

from moodwire.ingest.items import SourceError
from moodwire.ingest.markup import html_to_text
from moodwire.ingest.platforms import items_from_feed
from support.reading import read_items, texts, unplaced, utc_times

RSS = """
<?xml version="1.0" encoding="{encoding}"?>
<rss xmlns:content="http://purl.org/rss/1.0/modules/content/"><channel><title>Comments</title>
<item><title>By: Ann</title><guid>17</guid><link>https://news.example/a?b=1&c=2</link>
<pubDate>Thu, 14 Mar 2024 21:30:00 +0300</pubDate><description>Всё [...]</description>
<content:encoded><![CDATA[<p>Всё&nbsp;плохо &amp; &lt;3</p>]]></content:encoded></item>
<item><title>Only a&nbsp;headline &#8212; Q&A</title></item>
</channel></rss>"""

ATOM = b"""<feed xmlns="http://www.w3.org/2005/Atom">
<entry><id>t3_a</id><title>Title</title><link href="https://www.reddit.com/r/x/a"/><author><name>/u/ann</name></author>
<updated>2025-01-01T00:00:00Z</updated><published>2024-03-14T18:30:00Z</published><content type="html">
&lt;p&gt;Body&lt;/p&gt; submitted by &lt;a&gt; /u/ann &lt;/a&gt;&lt;br/&gt;[link] [comments]</content></entry>
<entry><id>urn:b</id><content type="xhtml">
<div xmlns="http://www.w3.org/1999/xhtml"><p>a</p><p>b &amp; c</p></div></content></entry>
<entry><id>urn:c</id><summary>x &lt;y&gt; z</summary></entry></feed>"""


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1251", "koi8-r", "utf-16"])
def test_rss_is_read_in_the_encoding_that_it_declares(encoding, tmp_path):
    document = RSS.format(encoding=encoding).encode(encoding)
    items = items_from_feed(document)
    assert texts(items) == ["Всё плохо & <3", "Only a headline — Q&A"]
    assert utc_times(items) == ["2024-03-14 18:30:00", None]
    assert items.select("id", "url").row(0) == ("news.example/17", "https://news.example/a?b=1&c=2")
    assert items["id"][1] is not None
    (tmp_path / "feed").write_bytes(document)
    assert unplaced(read_items(tmp_path / "feed")).equals(unplaced(items))


def test_atom_gives_text_without_boilerplate_and_reddits_own_ids():
    items = items_from_feed(ATOM)
    assert texts(items) == ["Title\nBody", "a\nb & c", "x <y> z"]
    assert items.select("source", "id", "author").row(0) == ("reddit", "t3_a", "ann")
    assert utc_times(items)[0] == "2024-03-14 18:30:00"


def test_a_feed_that_breaks_off_keeps_its_entries():
    assert items_from_feed(ATOM[:-30])["dropped"].to_list() == [None, None, "malformed"]


@pytest.mark.parametrize(
    "document", [b"", b"<html><body/></html>", b"{}", b'<?xml version="1.0" encoding="x"?>']
)
def test_what_is_no_feed_is_refused(document):
    with pytest.raises(SourceError, match="feed"):
        items_from_feed(document)


def test_an_endless_entry_is_refused():
    with pytest.raises(SourceError, match="is over"):
        items_from_feed(b"<rss><item><title>" + b"a" * 17_000_000)
    after_one = items_from_feed(b"<rss><item><title>a</title></item><item><title>" + b"a" * 17_000_000)
    assert after_one["dropped"].to_list() == [None, "malformed"]


def test_entities_are_never_expanded():
    document = b'<!DOCTYPE rss [<!ENTITY big "boom">]><rss><item><title>&big;</title></item></rss>'
    assert texts(items_from_feed(document)) == ["&big;"]


def test_html_loses_its_markup_and_nothing_else():
    markup = (
        "<style>p{}</style>I <3 it, 1 < 2 > 0<!-- x --><br>e.org/?a&copy=1 <span>ht</span><span>tp</span>"
    )
    assert html_to_text(markup) == "I <3 it, 1 < 2 > 0\ne.org/?a&copy=1 http"
