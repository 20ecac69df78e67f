"""Kazakh as people type it without a Kazakh keyboard."""

import polars as pl

_RUSSIAN_LETTERS = dict(zip("әғқңөұүһі", "агкноуухи", strict=True))
_SHARED_LATIN = {
    **dict(zip("аәбвгғдезиіклмнңоөпрстуұүфыэһ", "aabvggdeziiklmnnooprstuuufyeh", strict=True)),
    **{"ш": "sh", "щ": "sh", "ч": "ch", "ц": "ts", "ё": "e", "ь": "", "ъ": ""},
}
_LATIN = _SHARED_LATIN | {"қ": "q", "ж": "j", "й": "i", "х": "h", "я": "ia", "ю": "iu"}
SPELLINGS = {
    "russian": _RUSSIAN_LETTERS,
    "latin": _LATIN,
    "passport": _SHARED_LATIN | {"қ": "k", "ж": "zh", "й": "i", "х": "h", "я": "ya", "ю": "yu"},
    "official": _LATIN | dict(zip("әғңөұүші", "äğñöūüşı", strict=True)),
}


def respell(text: pl.Expr, spelling: str) -> pl.Expr:
    return text.str.to_lowercase().str.replace_many(SPELLINGS[spelling])


def respelled_posts(posts: pl.DataFrame) -> pl.DataFrame:
    """The Kazakh posts again, each in one of the other spellings: mostly Russian letters, as in life."""
    kazakh = posts.filter(pl.col("lang") == "kk")
    turns = ["russian", "latin", "russian", "passport", "russian", "latin", "passport", "official"]
    return pl.concat(
        kazakh.gather_every(len(turns), offset).with_columns(respell(pl.col("text", "target"), spelling))
        for offset, spelling in enumerate(turns)
    )
