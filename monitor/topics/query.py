"""A query as a tree, and what follows from the tree alone: its target, and what a match must hold."""

from collections.abc import Iterator
from dataclasses import dataclass

from .terms import Term

MAX_NEAR_WORDS = 100


@dataclass(frozen=True)
class Phrase:
    """One term, or several in a row. `is_target`: it was written after `target:`."""

    terms: tuple[Term, ...]
    is_target: bool = False


@dataclass(frozen=True)
class Near:
    """One of `left` and one of `right`, in either order, with at most `gap_words` words between."""

    left: tuple[Phrase, ...]
    right: tuple[Phrase, ...]
    gap_words: int


@dataclass(frozen=True)
class Field:
    """Both in lower case. `is_kept`: the name is that of a column which the user asked to keep."""

    name: str
    value: str
    is_kept: bool = False


@dataclass(frozen=True)
class Not:
    query: "Query"


@dataclass(frozen=True)
class AnyOf:
    queries: tuple["Query", ...]


@dataclass(frozen=True)
class AllOf:
    queries: tuple["Query", ...]


@dataclass(frozen=True)
class WholePost(AllOf):
    """`target:*`. It matches every post, and asks for the post's tone."""


Query = Phrase | Near | Field | Not | AnyOf | AllOf
EVERYTHING = AllOf(())


def children(query: Query) -> tuple[Query, ...]:
    """The operands of NOT, OR and AND."""
    if isinstance(query, Not):
        return (query.query,)
    return query.queries if isinstance(query, AnyOf | AllOf) else ()


def parts(query: Query) -> Iterator[Query]:
    yield query
    for child in query.left + query.right if isinstance(query, Near) else children(query):
        yield from parts(child)


def target(query: Query) -> list[Phrase]:
    """The phrases that name what the topic is about. With none, a post's verdict is its tone."""
    if any(isinstance(part, WholePost) for part in parts(query)):
        return []
    named = [part for part in parts(query) if isinstance(part, Phrase) and part.is_target]
    return list(dict.fromkeys(named or _subject(query)))


def _subject(query: Query) -> list[Phrase]:
    """People write the subject first, and then narrow it down: `zorvex AND (slow OR awful)`."""
    if isinstance(query, Phrase):  # An emoji is an opinion, and never a name.
        return [query] if any(letter.isalnum() for term in query.terms for letter in term.text) else []
    if isinstance(query, Near):
        return _subject(AllOf((AnyOf(query.left), AnyOf(query.right))))
    if isinstance(query, AnyOf):
        return [phrase for child in query.queries for phrase in _subject(child)]
    subjects = [_subject(child) for child in query.queries] if isinstance(query, AllOf) else []
    return next((subject for subject in subjects if subject), list[Phrase]())


def sought(query: Query) -> list[Phrase]:
    """The phrases that a matching post is wanted for: all those outside NOT."""
    if isinstance(query, Phrase | Near):
        return [part for part in parts(query) if isinstance(part, Phrase)]
    return [] if isinstance(query, Not) else [phrase for child in children(query) for phrase in sought(child)]


def triggers(query: Query) -> list[Phrase | Near | Field] | None:
    """Leaves of which a matching post must hold one; None if it needs none."""
    if isinstance(query, Phrase | Near | Field):
        return [query]
    if isinstance(query, Not):
        return None
    options = [leaves for child in query.queries if (leaves := triggers(child)) is not None]
    if isinstance(query, AllOf):
        # A word rules out far more posts than a language or a source does.
        return min(options, key=lambda leaves: any(isinstance(leaf, Field) for leaf in leaves), default=None)
    return [leaf for leaves in options for leaf in leaves] if len(options) == len(query.queries) else None
