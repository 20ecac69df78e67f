"""Folds the many ways of typing a word into one. Training and serving both read words through this."""

import string

import numpy as np
import polars as pl

from .words import LINK, SHORT_CODE, find_all

LINK_WORD = "http"
MENTION_WORD = "@user"

# Letters that NFKC leaves as they are, in any order. It is slow, and 99 words in 100 have no others.
_PLAIN_LETTERS = r"\x00-\x7f\u00c0-\u0131\u0400-\u0481\u048a-\u04ff\u0621-\u064a"
_ARABIC_MARKS = dict.fromkeys([*map(chr, range(0x64B, 0x653)), "\u0640"], "")  # Vowels, and the tatweel.
# The last two, a soft hyphen and a word joiner, do not show.
ONE_LETTER = {"’": "'", "ʼ": "'", "ё": "е", "\u00ad": "", "\u2060": ""}
_SPELLINGS = {
    **ONE_LETTER,
    "&amp;": "&",
    "&lt;": "<",
    "&gt;": ">",
    "&quot;": '"',
    "&apos;": "'",
    ":-": ":",
    ";-": ";",
    "#": "# ",
    "_": " ",
    **_ARABIC_MARKS,
}
# The fancy letters that NFKC does not know, the strokes that strike a word out, and Turkish's dotted I.
_FANCY = {
    **dict(zip("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡʏᴢ", "abcdefghijklmnopqrstuvwyz", strict=True)),
    **{chr(0x1F150 + number): letter for number, letter in enumerate(string.ascii_uppercase)},
    **dict.fromkeys(map(chr, range(0x332, 0x339)), ""),
    "İ": "I",
}
_TAG_PART = r"[\p{L}\p{M}'’]+|\d+"
_NEWLINE = ord("\n")
_OFTEN_DOUBLED = np.array([ord(character) for character in "ekols0()!?."])


def _lower_case(words: pl.Series) -> pl.Series:
    """Also turns bold, wide and other such letters into plain ones."""
    odd = words.str.contains(f"[^{_PLAIN_LETTERS}]").arg_true()
    return words.clone().scatter(odd, words.gather(odd).str.normalize("NFKC")).str.to_lowercase()


def plain_letters(words: pl.Series) -> pl.Series:
    return words.str.replace_many(_FANCY)


def clean(spellings: pl.Series) -> pl.Series:
    """The spelling in which both scoring and matching compare words. Accents, `#` and `@` stay."""
    return _lower_case(plain_letters(spellings)).str.replace_many(ONE_LETTER | _ARABIC_MARKS)


def tag_parts(spellings: pl.Series) -> pl.Series:
    """The words in each hashtag, handle or short code, as typed: three in `#BBCNews_24`, none in `news`."""
    names = spellings.str.extract(rf"^([#@][^@.]+|{SHORT_CODE}$)").fill_null("")
    apart = names.str.replace_all(r"(\p{Ll})(\p{Lu})|(\p{Lu})(\p{Lu}\p{Ll}{2})", "$1$3 $2$4")
    return find_all(apart, _TAG_PART)


def is_link(words: pl.Series) -> pl.Series:
    return words.str.contains(f"^(?:{LINK})")


def normalise(words: pl.Series) -> str:
    """The words, each on a line of its own. A hashtag becomes `#` and its words, with spaces between."""
    hashtags = words.str.starts_with("#").arg_true()
    words = (
        words.clone()
        .scatter(is_link(words).arg_true(), LINK_WORD)
        .scatter(words.str.starts_with("@").arg_true(), MENTION_WORD)
        .scatter(hashtags, words.gather(hashtags).str.replace_all(r"(\p{Ll})(\p{Lu})", "$1 $2"))
    )
    lines = _lower_case(words).extend_constant("", 1).str.join("\n")
    return _unstretched(lines.str.replace_many(_SPELLINGS).item())


def _unstretched(text: str) -> str:
    """Cuts a run of three or more to one, or to two where that may be meant: `good`, `))`."""
    characters = np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32)
    repeats = characters[1:] == characters[:-1]
    thirds = np.flatnonzero(repeats[1:] & repeats[:-1] & (characters[2:] != _NEWLINE)) + 2
    kept = np.ones(len(characters), dtype=np.bool_)
    kept[thirds] = False
    kept[thirds[(characters[thirds, None] != _OFTEN_DOUBLED).all(axis=1)] - 1] = False
    return characters[kept].tobytes().decode("utf-32-le")
