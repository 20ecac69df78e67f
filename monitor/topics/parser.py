"""The query language, from text to a tree."""

import re
from typing import NoReturn

from ...errors import MoodwireError
from ...model.words import LINK
from .query import EVERYTHING, MAX_NEAR_WORDS, AllOf, AnyOf, Field, Near, Not, Phrase, Query, WholePost, parts
from .terms import MAX_TERM_LETTERS, Term, query_words

MAX_QUERY_CHARACTERS = 10_000
MAX_NESTING = 20

_QUOTES = '"“”„«»'
_QUOTED = f"[{_QUOTES}][^{_QUOTES}]*[{_QUOTES}]"
_BARE = rf"[^\s(){_QUOTES}]"
_MINUSES = "-–—−"  # Word processors turn the first into the others.
_FIELD = re.compile(rf"(?i:(field\.)({_QUOTED}|[^\s:()]+)|([a-z_][\w.]*)):({_QUOTED}|{_BARE}*)")
_TOKEN = re.compile(rf"{_QUOTED}?|[()]|[{_MINUSES}](?=\S)|(?i:target:)|{_FIELD.pattern}|{_BARE}+")

# Slips, and other tools' syntax. Each would parse as plain words, and silently match something else.
_MISTAKES = {
    "(?i)^(?:and|or|not)$": 'write {upper} for the operator, or "{token}" for the word',
    "^(?:И|ИЛИ|НЕ|XOR|AND_?NOT|BUT|UND|ODER|NICHT|SAUF)$": "the operators are AND, OR and NOT",
    r"~|^(?:O?NEAR|ADJ|AROUND|WITHIN|BEFORE)\d*$|(?i:^(?:onear|w|n|pre|adj)?/\d+f?$|^/[sp]$)": (
        "write words that are close as in flight NEAR/3 delayed; there is no fuzzy match"
    ),
    r"\^": "words have no weights",
    r"[{}\[\]\\]|^/.+/$|^[<>]{2}|^[<>=]+\d\d|^=\w": "group with ( ), and put other signs in double quotes",
    r"^!\w|^!$": "write NOT, or a minus, before a word to leave it out",
    LINK: "links are never searched",
    r"[,;|](?!\d)|^&+$|^\+(?:[^\W\d]|[#@]|$)": "join words with OR or AND, or put the text in quotes",
    "^['‘`].": "phrases go in double quotes",
    r"\w\?|^\?\w|[^\W\d]{3}[$%]$": "the only wildcard is * at the end of a word",
    r"\w=": "only --topic takes NAME=QUERY; put text with an = in quotes",
    r"\.toml$": "a file of topics goes after --topics",
}
# What each field's value looks like. A group is the part that is compared.
_FIELDS = {
    "lang": ("[a-z]{2}|und", "lang:ru"),
    "source": (".+", "source:bluesky"),
    "author": ("@?([^@].*)", 'author:someone or author:"Some One"'),
    "site": (r"(?:https?://)?(?:www\.|\.)?([\w-]+(?:\.[\w-]+)*)/?", "site:example.org"),
}
# Countries' codes that are typed for their languages'.
_LANGUAGE_OF_COUNTRY = {"kz": "kk", "ua": "uk", "by": "be", "us": "en", "gb": "en", "jp": "ja", "cn": "zh"}


class QueryError(MoodwireError):
    """`position` is the character, counted from 0, at which the text stops being a query."""

    def __init__(self, text: str, problem: str, position: int) -> None:
        around = f"{text[max(position - 30, 0) : position]}▶{text[position : position + 30]}"
        super().__init__(f"{problem}, at character {position + 1}: {' '.join(around.split())}")
        self.problem, self.position = problem, position


def parse(text: str) -> Query:
    """Raises a QueryError."""
    if len(text) > MAX_QUERY_CHARACTERS:
        problem = f"the query is over {MAX_QUERY_CHARACTERS:,} characters: split it into topics"
        raise QueryError(text, problem, MAX_QUERY_CHARACTERS)
    return _Parser(text).whole()


class _Parser:
    """Recursive descent. From the loosest to the tightest: OR, AND, NOT, NEAR."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = [(token[0], token.start()) for token in _TOKEN.finditer(text)] + [("", len(text))]
        self._at = 0
        self._is_in_target = False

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
        raise QueryError(self._text, problem, self._tokens[self._at if at is None else at][1])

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
        return Not(self._not(depth + 1)) if self._take("NOT", *_MINUSES) else self._near(depth)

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
        if self._next.lower() == "target:":
            return self._target(depth)
        if self._take("("):
            query = self._any_of(depth + 1)
            if not self._take(")"):
                self._fail("this ( is never closed", opened_at)
            return query
        query = self._leaf(self._next)
        self._at += 1
        return query

    def _target(self, depth: int) -> Query:
        opened_at, self._at = self._at, self._at + 1
        if self._is_in_target:
            self._fail("this is already inside a target:", opened_at)
        if self._take("*"):
            return WholePost(())
        self._is_in_target = True
        query = self._operand(depth)
        self._is_in_target = False
        if not all(isinstance(part, Phrase | AnyOf) for part in parts(query)):
            self._fail("a target is a word, a phrase, several joined by OR, or * for the tone", opened_at)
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
        if (field := _FIELD.fullmatch(token)) and not re.match(LINK, token):
            kept, kept_name, name, value = (part and part.strip(_QUOTES).lower() for part in field.groups())
            return self._field(kept_name or name, value.strip(), is_kept=bool(kept))
        for mistake, advice in _MISTAKES.items():
            if re.search(mistake, token):
                self._fail(advice.format(token=token, upper=token.upper()))
        return self._phrase(token, quoted=False)

    def _field(self, name: str, value: str, *, is_kept: bool) -> Field:
        if not is_kept and name not in _FIELDS:
            self._fail(
                "the only fields are lang:, source:, author:, site: and field.NAME: for a kept column; "
                "put other text with a colon in quotes"
            )
        pattern, example = (".+", "field.region:north") if is_kept else _FIELDS[name]
        if not (written := re.fullmatch(pattern, value)) or "*" in value:
            self._fail(f"write one whole value, as in {example}")
        if not is_kept and name == "lang" and value in _LANGUAGE_OF_COUNTRY:
            self._fail(f"that is a country: write lang:{_LANGUAGE_OF_COUNTRY[value]}")
        return Field(name, written[written.lastindex or 0], is_kept)

    def _phrase(self, text: str, *, quoted: bool) -> Phrase:
        terms: list[Term] = []
        for piece in text.split():
            if "*" in piece.removesuffix("*") or piece == "*":
                self._fail("* can only end a word, as in deliver*")
            words = query_words(piece.removesuffix("*"))
            terms += [Term(word, "inflected") for word in words]
            if words and piece.endswith("*"):
                terms[-1] = Term(words[-1], "prefix")
        if not terms:
            self._fail("there is no word here")
        if any(len(term.text) > MAX_TERM_LETTERS for term in terms):
            self._fail(f"a word is over {MAX_TERM_LETTERS} letters")
        if quoted and [term.match for term in terms] == ["inflected"]:
            terms = [Term(terms[0].text, "exact")]
        return Phrase(tuple(terms), self._is_in_target)
