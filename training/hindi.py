"""Hindi as people type it in Latin letters. Plain Hindi text comes only in Devanagari."""

import polars as pl

_CONSONANTS = dict(
    zip(
        "कखगघङचछजझञटठडढणतथदधनपफबभमयरलवशषसह",
        "k kh g gh n ch chh j jh n t th d dh n t th d dh n p f b bh m y r l v sh sh s h".split(),  # noqa: SIM905
        strict=True,
    )
)
_SOUNDS = ("a", "i", "i", "u", "u", "ri", "e", "ai", "o", "au", "o")
_VOWEL_SIGNS = dict(zip("ािीुूृेैोौॉ", _SOUNDS, strict=True))
_VOWELS = dict(zip("आइईउऊऋएऐओऔऑ", _SOUNDS, strict=True)) | {"अ": "a", "आ": "aa"}
_OTHERS = {"ं": "n", "ँ": "n", "ः": "", "्": "", "।": "."}
_CONSONANT, _VOWEL = "[क-ह]", "[a\u0904-\u0914\u093e-\u094c]"


def romanised(text: pl.Expr) -> pl.Expr:
    """A consonant with no vowel sign is followed by `a`, but not at a word's end or between syllables."""
    return (
        text.str.normalize("NFD")
        .str.replace_many({"\u093c": "", "में": "mein"})
        .str.replace_all(f"({_CONSONANT})", "${1}a")
        .str.replace_all(r"a([\u093e-\u094d])", "$1")
        .str.replace_all(rf"(\w{_CONSONANT})a\b", "$1")
        .str.replace_all(f"({_VOWEL}{_CONSONANT})a({_CONSONANT}{_VOWEL})", "$1$2")
        .str.replace_many(_CONSONANTS | _VOWEL_SIGNS | _VOWELS | _OTHERS)
    )
