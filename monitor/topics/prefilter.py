"""Rules out most posts before their words are split, and never one that could match.

A matching post holds one of the queries' stems somewhere in its text, however that is typed.
"""

from collections.abc import Sequence

import polars as pl

from .config import Topic
from .folding import StemSearch
from .matcher import field_column
from .query import Field, Near, Phrase, triggers
from .terms import stems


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
    if "lang" in fields:  # A post's language is known only from its words.
        return pl.lit(True)
    tests = [column.is_in(values) for column, values in fields.values()]
    if phrases:
        search = StemSearch([stem.text for each in stems(longest) for stem in each])
        tests.append(search.finds(pl.col("text")))
    return pl.any_horizontal(False, *tests).fill_null(False)
