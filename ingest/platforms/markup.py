"""HTML, reduced to the text that a reader sees."""

import html
import re

_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1\s*>|\Z)", re.DOTALL | re.IGNORECASE)
_BREAK = re.compile(r"</?(?:p|br|hr|div|li|t[dhr]|h[1-6]|pre|blockquote)(?:[\s/][^<>]*)?>", re.IGNORECASE)
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
# Without the semicolon, `html.unescape` would turn the `&copy=1` of a link into a sign.
_ENTITY = re.compile(r"&(?:[a-zA-Z][a-zA-Z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});")


def html_to_text(markup: str) -> str:
    """Only blocks part words: Mastodon splits its hashtags and links over inline tags."""
    text = unescape(_TAG.sub("", _BREAK.sub("\n", _UNSEEN.sub("", markup))))
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))


def unescape(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text
