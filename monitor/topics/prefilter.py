"""Rules out most posts before their words are split, and never one that could match.

A matching post holds one of the queries' stems somewhere in its text, once both are reduced to a skeleton:
lower case, with no marks, no fancy letters and nothing invisible. An Aho-Corasick search finds the stems.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl

from .config import Topic
from .matcher import field_column
from .query import Field, Near, Phrase, triggers
from .terms import cleaned_words, fold, stems

# One regex is over twice as quick for a few stems, and too slow to compile for many.
_FEW_STEMS = 4
_LEFT_OUT = r"[\p{M}\p{Default_Ignorable_Code_Point}\p{Cf}\p{Emoji_Modifier}_]"


def could_match(topics: Sequence[Topic]) -> pl.Expr:
    """True of every item that any of the topics matches, and of few others."""
    leaves: list[Phrase | Field] = []
    for topic in topics:
        if (needed := triggers(topic.tree)) is None:
            return pl.lit(True)
        leaves += (part for leaf in needed for part in (leaf.left if isinstance(leaf, Near) else [leaf]))

    fields: dict[str, tuple[pl.Expr, list[str]]] = {}
    for field in (leaf for leaf in leaves if isinstance(leaf, Field)):
        name, column = field_column(field)
        fields.setdefault(name, (column, []))[1].append(field.value)
    phrases = [leaf for leaf in leaves if isinstance(leaf, Phrase)]
    longest = [max(phrase.terms, key=lambda term: len(term.text)) for phrase in phrases]
    spellings = [stem.text for each in stems(longest) for stem in each]
    wanted = _skeleton(pl.Series(spellings, dtype=pl.String)).unique()
    if "lang" in fields or "" in wanted:  # A post's language is known only from its words.
        return pl.lit(True)
    tests = [column.is_in(values) for column, values in fields.values()]
    if phrases:
        tests.append(_spells_any(wanted) if len(wanted) <= _FEW_STEMS else _holds_any(wanted))
    return pl.any_horizontal(False, *tests).fill_null(False)


def _spells_any(skeletons: pl.Series) -> pl.Expr:
    """One regex, in which each letter of a stem stands for all its disguises."""

    def standing_for(parts: Iterable[str]) -> list[str]:
        holds = pl.col("skeleton").str.contains_any(pl.lit(list(parts), pl.List(pl.String)))
        return _disguises().filter(holds)["letter"].to_list()

    spelt = {c: _any_of([c, c.upper()[0], *standing_for(c)]) for c in set("".join(skeletons))}
    between = _any_of(_disguises().filter(skeleton="")["letter"]) + "*"
    patterns = [between.join(spelt[letter] for letter in stem) for stem in skeletons]
    # A ligature may stand for two letters of a stem at once.
    ligatures = standing_for(a + b for stem in skeletons for a, b in pairwise(stem))
    return pl.col("text").str.contains("|".join([*patterns, *([_any_of(ligatures)] if ligatures else [])]))


def _holds_any(skeletons: pl.Series) -> pl.Expr:
    """Every text is searched as it is, and the few with a stem's letter in disguise also once reduced."""
    text, wanted = pl.col("text"), skeletons.to_list()
    letters = sorted(set("".join(wanted)))
    disguises = _disguises().filter(pl.col("skeleton").str.contains_any(letters))
    vanishing = _disguises().filter(skeleton="")
    # What vanishes matters only after a letter of a stem.
    signs = [f"(?i:{_any_of(letters)}){_any_of(vanishing['letter'])}"]
    signs += [_any_of(disguises["letter"])] if len(disguises) else []

    # A step skips the texts that the one before left null, and each is dearer than the last.
    is_odd = (text.str.len_bytes() > text.str.len_chars()) | text.str.contains("_", literal=True)
    is_disguised = pl.when(is_odd).then(text).str.contains("|".join(signs))
    reduced = pl.when(is_disguised).then(text).str.replace_many(dict(disguises.vstack(vanishing).iter_rows()))
    return pl.any_horizontal(
        each.str.contains_any(wanted, ascii_case_insensitive=True) for each in (text, reduced)
    )


def _any_of(characters: Iterable[str]) -> str:
    """A regex class, in ranges, which are far quicker to compile than thousands of single characters."""
    codes = np.unique([ord(character) for character in characters])
    runs = np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1)
    return "[" + "".join(f"\\x{{{run[0]:x}}}-\\x{{{run[-1]:x}}}" for run in runs) + "]"


def _skeleton(texts: pl.Series) -> pl.Series:
    """Decomposed, so that a text's skeleton is that of its characters one by one."""
    return fold(cleaned_words(texts)).str.normalize("NFKD").str.replace_all(_LEFT_OUT, "")


@cache
def _disguises() -> pl.DataFrame:
    """Each `letter` that is not its own `skeleton`, but for A to Z, whose case the search ignores."""
    # The rest of Unicode is unassigned, private, or ideographs that no form of normalisation changes.
    blocks = [(0x5F, 0x60), (0x80, 0x3400), (0xA000, 0xD800), (0xF900, 0x20000), (0x2F800, 0x2FA20)]
    codes = np.concatenate([np.arange(*block, dtype="<u4") for block in [*blocks, (0xE0000, 0xE01F0)]])
    letters = pl.Series("letter", list(codes.tobytes().decode("utf-32-le")))
    letters = letters.filter(letters.str.contains(r"\P{Cn}|\p{Default_Ignorable_Code_Point}"))
    return pl.DataFrame([letters, _skeleton(letters).alias("skeleton")]).filter(pl.nth(0) != pl.nth(1))
