"""HTML and escapes, reduced to the text that a reader sees."""

import codecs
import html
import re

_BLOCKS = r"p|br|hr|div|li|t[dhr]|h[1-6]|pre|blockquote"
_INLINE = r"a|b|i|u|s|em|strong|span|font|img|ul|ol|code|small|sub|sup|del|table|tbody|thead|html|body"
_ATTRIBUTES = r"""(?:\s+[\w:-]+\s*=\s*(?:"[^"<>]*"|'[^'<>]*'|[^\s<>"']+))*\s*/?"""

_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1\s*>|\Z)", re.DOTALL | re.IGNORECASE)
_BLOCK_TAG = re.compile(rf"</?(?:{_BLOCKS})(?:[\s/][^<>]*)?>", re.IGNORECASE)
_ANY_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
# In a cell that may not be HTML, a tag must be a known one and well formed: `<quality and service>` is text.
_SURE_BLOCK_TAG = re.compile(rf"</?(?:{_BLOCKS}){_ATTRIBUTES}>", re.IGNORECASE)
_SURE_INLINE_TAG = re.compile(rf"</?(?:{_INLINE}){_ATTRIBUTES}>", re.IGNORECASE)
_SIGN_OF_HTML = re.compile(rf"(?i)<br\s*/?>|</(?:{_BLOCKS}|{_INLINE})>")
# Without the semicolon, `html.unescape` would turn the `&copy=1` of a link into a sign.
_ENTITY = re.compile(r"&(?:[a-zA-Z][a-zA-Z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});")

# R writes what its locale cannot spell as `<U+0001F60D>`, or byte by byte as `<f0><U+009F>...`.
_R_CHARACTER = re.compile(r"<U\+(?!00[89AB])([0-9A-F]{4}|000[0-9A-F]{5})>")
_R_BYTES = re.compile(r"(?:<(?:U\+00)?[89a-fA-F][0-9a-fA-F]>){2,}")
_PYTHON_BYTES = re.compile(r"""b(['"])([ -~]*)\1""")

# Where `cell_text` can change anything. polars runs this, so that most cells never reach Python.
MAY_BE_ESCAPED = rf"""{_ENTITY.pattern}|</|<(?i:br)|<U\+|<[c-f][0-9a-f]><|^b['"]"""


def html_to_text(markup: str) -> str:
    """Only blocks part words: Mastodon splits its hashtags and links over inline tags."""
    if "<" in markup:
        markup = _ANY_TAG.sub("", _BLOCK_TAG.sub("\n", _UNSEEN.sub("", markup)))
    return _tidy(unescape(markup))


def cell_text(cell: str) -> str:
    """A table's text without what the program that saved it added: tags, entities and escaped bytes."""
    if quoted := _PYTHON_BYTES.fullmatch(cell):
        cell = _from_python_bytes(quoted[2]) or cell
    if "<" not in cell:
        return unescape(cell)
    cell = _R_CHARACTER.sub(lambda escape: chr(int(escape[1], 16)), _R_BYTES.sub(_from_r_bytes, cell))
    cell = cell.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")  # Joins an emoji's two halves.
    if not _SIGN_OF_HTML.search(cell):
        return unescape(cell)
    return _tidy(unescape(_SURE_INLINE_TAG.sub("", _SURE_BLOCK_TAG.sub("\n", cell))))


def unescape(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def from_latin1_bytes(text: str) -> str:
    """Meta's downloads write each byte of UTF-8 as a character of its own."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text


def _tidy(text: str) -> str:
    if text.isprintable() and "  " not in text:  # No line breaks or odd spaces, as in most posts.
        return text.strip()
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))


def _from_r_bytes(escapes: re.Match[str]) -> str:
    try:
        return bytes.fromhex("".join(re.findall(r"(..)>", escapes[0]))).decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return escapes[0]


def _from_python_bytes(escaped: str) -> str | None:
    """A script that writes `text.encode()` to a CSV leaves `b'caf\\xc3\\xa9'` there."""
    try:
        return codecs.decode(escaped, "unicode_escape").encode("latin-1").decode()
    except UnicodeError:
        return None
