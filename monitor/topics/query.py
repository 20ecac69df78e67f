"""The query language, from text to a tree."""

import re
from dataclasses import dataclass
from typing import NoReturn

from ...errors import MoodwireError
from ...model.words import LINK
from .terms import MAX_TERM_LETTERS, Term, query_words

MAX_QUERY_CHARACTERS = 10_000
MAX_NESTING = 20
MAX_NEAR_WORDS = 100

_QUOTES = '"“”„«»'
_TOKEN = re.compile(rf"[{_QUOTES}][^{_QUOTES}]*[{_QUOTES}]?|[()]|-(?=\S)|[^\s(){_QUOTES}]+")

# Each of these would parse as plain words, and silently match far less than was meant.
_MISTAKES = {
    "(?i)^(?:and|or|not)$": 'write {upper} for the operator, or "{token}" for the word',
    "^(?:И|ИЛИ|НЕ)$": "the operators are AND, OR and NOT",
    LINK: "links are never searched",
    r"[,;|](?!\d)|^&+$|^\+[^\W\d]": "join words with OR or AND, or put the text in quotes",
    "^'.": "phrases go in double quotes",
    r"\w\?+\w": "the only wildcard is * at the end of a word",
    r"\w=": "only --topic takes NAME=QUERY; put text with an = in quotes",
    r"\.toml$": "a file of topics goes after --topics",
}
# Countries' codes that are typed for their languages'.
_LANGUAGE_OF_COUNTRY = {"kz": "kk", "ua": "uk", "by": "be", "us": "en", "gb": "en", "jp": "ja", "cn": "zh"}


@dataclass(frozen=True)
class Phrase:
    """One term, or several in a row."""

    terms: tuple[Term, ...]


@dataclass(frozen=True)
class Near:
    """One of `left` and one of `right`, in either order, with at most `gap_words` words between."""

    left: tuple[Phrase, ...]
    right: tuple[Phrase, ...]
    gap_words: int


@dataclass(frozen=True)
class Field:
    name: str
    value: str


@dataclass(frozen=True)
class Not:
    query: "Query"


@dataclass(frozen=True)
class AnyOf:
    queries: tuple["Query", ...]


@dataclass(frozen=True)
class AllOf:
    queries: tuple["Query", ...]


Query = Phrase | Near | Field | Not | AnyOf | AllOf
EVERYTHING = AllOf(())


def parse(text: str) -> Query:
    """Raises a MoodwireError that points at the place where `text` stops being a query."""
    if len(text) > MAX_QUERY_CHARACTERS:
        raise MoodwireError(f"the query is over {MAX_QUERY_CHARACTERS:,} characters: split it into topics")
    return _Parser(text).whole()


class _Parser:
    """Recursive descent. From the loosest to the tightest: OR, AND, NOT, NEAR."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = [(token[0], token.start()) for token in _TOKEN.finditer(text)] + [("", len(text))]
        self._at = 0

    def whole(self) -> Query:
        query = self._any_of(depth=0)
        if self._next:
            self._fail("this ) closes nothing")
        return query

    @property
    def _next(self) -> str:
        return self._tokens[self._at][0]

    def _take(self, *tokens: str) -> bool:
        found = self._next in tokens
        self._at += found
        return found

    def _fail(self, problem: str, at: int | None = None) -> NoReturn:
        start = self._tokens[self._at if at is None else at][1]
        place = f"{self._text[max(start - 30, 0) : start]}▶{self._text[start : start + 30]}"
        raise MoodwireError(f"{problem}, at character {start + 1}: {' '.join(place.split())}")

    def _any_of(self, depth: int) -> Query:
        queries = [self._all_of(depth)]
        while self._take("OR"):
            queries.append(self._all_of(depth))
        return queries[0] if len(queries) == 1 else AnyOf(tuple(queries))

    def _all_of(self, depth: int) -> Query:
        queries = [self._not(depth)]
        while self._take("AND") or self._next not in ("OR", ")", ""):
            queries.append(self._not(depth))
        return queries[0] if len(queries) == 1 else AllOf(tuple(queries))

    def _not(self, depth: int) -> Query:
        if depth > MAX_NESTING:
            self._fail(f"the query nests more than {MAX_NESTING} deep")
        return Not(self._not(depth + 1)) if self._take("NOT", "-") else self._near(depth)

    def _near(self, depth: int) -> Query:
        query = self._operand(depth)
        while self._next.upper().startswith("NEAR/") or self._next == "NEAR":
            at, gap = self._at, re.fullmatch("NEAR/([0-9]{1,3})", self._next.upper())
            if not gap or int(gap[1]) > MAX_NEAR_WORDS:
                self._fail(f"NEAR needs a number of words from 0 to {MAX_NEAR_WORDS}, as in NEAR/3")
            self._at += 1
            query = Near(self._phrases(query, at), self._phrases(self._operand(depth), at), int(gap[1]))
        return query

    def _phrases(self, query: Query, near_at: int) -> tuple[Phrase, ...]:
        if isinstance(query, AnyOf):
            return tuple(phrase for part in query.queries for phrase in self._phrases(part, near_at))
        if not isinstance(query, Phrase):
            self._fail("each side of NEAR must be a word, a phrase, or several joined by OR", near_at)
        return (query,)

    def _operand(self, depth: int) -> Query:
        opened_at = self._at
        if self._take("("):
            query = self._any_of(depth + 1)
            if not self._take(")"):
                self._fail("this ( is never closed", opened_at)
            return query
        query = self._leaf(self._next)
        self._at += 1
        return query

    def _leaf(self, token: str) -> Query:
        if token in ("", ")", "AND", "OR", "NOT", "-") or token.startswith("NEAR/"):
            self._fail("a word is missing")
        if token == "*":
            return EVERYTHING
        if token[0] in _QUOTES:
            if len(token) == 1 or token[-1] not in _QUOTES:
                self._fail("this quote is never closed")
            return self._phrase(token[1:-1], quoted=True)
        for mistake, advice in _MISTAKES.items():
            if re.search(mistake, token):
                self._fail(advice.format(token=token, upper=token.upper()))
        if field := re.fullmatch(r"([a-z]+):(.*)", token.lower()):
            return self._field(field[1], field[2])
        return self._phrase(token, quoted=False)

    def _field(self, name: str, value: str) -> Field:
        if name not in ("lang", "source"):
            self._fail("the only fields are lang: and source:; put other text with a colon in quotes")
        if not re.fullmatch("[a-z]{2}|und" if name == "lang" else ".+", value):
            self._fail("write a field as in lang:ru or source:bluesky")
        if name == "lang" and value in _LANGUAGE_OF_COUNTRY:
            self._fail(f"that is a country: write lang:{_LANGUAGE_OF_COUNTRY[value]}")
        return Field(name, value)

    def _phrase(self, text: str, *, quoted: bool) -> Phrase:
        terms: list[Term] = []
        for piece in text.split():
            if "*" in piece.removesuffix("*") or piece == "*":
                self._fail("* can only end a word, as in deliver*")
            words = query_words(piece.removesuffix("*"))
            terms += [Term(word, "exact" if quoted else "inflected") for word in words]
            if words and piece.endswith("*"):
                terms[-1] = Term(words[-1], "prefix")
        if not terms:
            self._fail("there is no word here")
        if any(len(term.text) > MAX_TERM_LETTERS for term in terms):
            self._fail(f"a word is over {MAX_TERM_LETTERS} letters")
        return Phrase(tuple(terms))
