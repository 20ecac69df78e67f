"""Folds the many ways of typing a word into one. Training and serving both read words through this."""

import numpy as np
import polars as pl

from .words import LINK

LINK_WORD = "http"
MENTION_WORD = "@user"

_ARABIC_VOWEL_MARKS_AND_TATWEEL = [*map(chr, range(0x64B, 0x653)), "\u0640"]
_SPELLINGS = {
    "&amp;": "&",
    "&lt;": "<",
    "&gt;": ">",
    "&quot;": '"',
    "&apos;": "'",
    "’": "'",
    "ʼ": "'",
    "ё": "е",
    ":-": ":",
    ";-": ";",
    "#": "# ",
    "_": " ",
    **dict.fromkeys(_ARABIC_VOWEL_MARKS_AND_TATWEEL, ""),
}
_NEWLINE = ord("\n")
_OFTEN_DOUBLED = np.array([ord(character) for character in "ekols0()!?."])


def normalise(words: pl.Series) -> str:
    """The words, each on a line of its own. A hashtag becomes `#` and its words, with spaces between."""
    word = pl.col("word")
    hashtag = pl.when(word.str.starts_with("#")).then(word).str.replace_all(r"(\p{Ll})(\p{Lu})", "$1 $2")
    plain = (
        pl.when(word.str.contains(rf"^(?:{LINK})"))
        .then(pl.lit(LINK_WORD))
        .when(word.str.starts_with("@"))
        .then(pl.lit(MENTION_WORD))
        .otherwise(pl.coalesce(hashtag, word))
    )
    lines = (plain + "\n").str.join("").str.normalize("NFKC").str.to_lowercase()
    folded = words.to_frame("word").select(lines.str.replace_many(_SPELLINGS)).item()
    return _unstretched(folded)


def _unstretched(text: str) -> str:
    """Cuts a run of three or more to one, or to two where that may be meant: `good`, `))`."""
    characters = np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32)
    repeats = characters[1:] == characters[:-1]
    thirds = np.flatnonzero(repeats[1:] & repeats[:-1] & (characters[2:] != _NEWLINE)) + 2
    kept = np.ones(len(characters), dtype=np.bool_)
    kept[thirds] = False
    kept[thirds[~np.isin(characters[thirds], _OFTEN_DOUBLED)] - 1] = False
    return characters[kept].tobytes().decode("utf-32-le")
