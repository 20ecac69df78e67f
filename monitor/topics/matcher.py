"""Matches all topics against a batch at once. The cost follows the matches, not the number of topics."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...model.words import Words
from .arrays import Integers, Lists, any_between
from .phrases import PhraseFinder
from .query import AllOf, AnyOf, Field, Near, Not, Phrase, Query


class Matcher:
    def __init__(self, queries: Sequence[Query]) -> None:
        parts = list(dict.fromkeys(part for query in queries for part in _parts(query)))
        phrases = [part for part in parts if isinstance(part, Phrase)]
        nears = [part for part in parts if isinstance(part, Near)]
        nodes = list(dict.fromkeys([*phrases, *nears, *parts]))  # Numbered as the finder numbers them.
        numbers = {node: number for number, node in enumerate(nodes)}

        self._finder = PhraseFinder(phrases, nears) if phrases else None
        self._field_values: dict[str, dict[str, int]] = {}
        for part in parts:
            if isinstance(part, Field):
                self._field_values.setdefault(part.name, {})[part.value] = numbers[part]

        self._children = Lists([[numbers[child] for child in _children(node)] for node in nodes])
        self._is_operator = np.array([isinstance(node, Not | AnyOf | AllOf) for node in nodes])
        self._children_needed = np.array([len(n.queries) if isinstance(n, AllOf) else 1 for n in nodes])
        self._negated = np.array([isinstance(node, Not) for node in nodes])
        self._roots = np.array([numbers[query] for query in queries], np.int64)

        triggered: list[list[int]] = [[] for _ in nodes]
        untriggered: list[int] = []
        for number, query in enumerate(queries):
            triggers = _triggers(query)
            if triggers is None:
                untriggered.append(number)
            for trigger in triggers or ():
                triggered[numbers[trigger]].append(number)
        self._triggered, self._untriggered = Lists(triggered), np.array(untriggered, np.int64)

    @property
    def fields(self) -> Iterable[str]:
        """The columns that `match` needs beside the words."""
        return self._field_values.keys()

    def match(self, words: Words, fields: Mapping[str, pl.Series]) -> tuple[Integers, Integers]:
        """Each matching pair once, in row order: rows of `words`, and places in the queries."""
        rows, leaves = self._find_leaves(words, fields)
        found = np.sort(rows * len(self._negated) + leaves)

        owners, queries = self._triggered.expand(leaves)
        count = len(self._roots)
        always = np.add.outer(np.arange(len(words)) * count, self._untriggered).ravel()
        pairs = pl.Series(np.concatenate([rows[owners] * count + queries, always])).unique().sort()
        rows, queries = np.divmod(pairs.to_numpy(), count)
        matched = self._holds(rows, self._roots[queries], found)
        return rows[matched], queries[matched]

    def _find_leaves(self, words: Words, fields: Mapping[str, pl.Series]) -> tuple[Integers, Integers]:
        found = [self._finder.find(words) if self._finder else (np.zeros(0, np.int64),) * 2]
        for name, values in self._field_values.items():
            lowered = fields[name].cast(pl.String).str.to_lowercase()
            leaves = lowered.replace_strict(values, default=-1, return_dtype=pl.Int64).to_numpy()
            found.append((np.flatnonzero(leaves >= 0), leaves[leaves >= 0]))
        return np.concatenate([pair[0] for pair in found]), np.concatenate([pair[1] for pair in found])

    def _holds(self, rows: Integers, nodes: Integers, found: Integers) -> NDArray[np.bool_]:
        """Whether each node is true of its row, one level of all the trees at a time."""
        keys = rows * len(self._negated) + nodes
        holds = any_between(found, keys, keys)
        operators = np.flatnonzero(self._is_operator[nodes])
        if len(operators):
            owners, children = self._children.expand(nodes[operators])
            true = owners[self._holds(rows[operators][owners], children, found)]
            needed = self._children_needed[nodes[operators]]
            holds[operators] = np.bincount(true, minlength=len(operators)) >= needed
        return holds ^ self._negated[nodes]


def _children(query: Query) -> tuple[Query, ...]:
    if isinstance(query, Not):
        return (query.query,)
    return query.queries if isinstance(query, AnyOf | AllOf) else ()


def _parts(query: Query) -> Iterator[Query]:
    yield query
    for child in query.left + query.right if isinstance(query, Near) else _children(query):
        yield from _parts(child)


def _triggers(query: Query) -> list[Query] | None:
    """Leaves of which a matching post must have one; None if it needs none."""
    if isinstance(query, Phrase | Near | Field):
        return [query]
    if isinstance(query, Not):
        return None
    options = [triggers for child in query.queries if (triggers := _triggers(child)) is not None]
    if isinstance(query, AllOf):
        # A word rules out far more posts than a language or a source does.
        return min(options, key=lambda leaves: any(isinstance(leaf, Field) for leaf in leaves), default=None)
    return [leaf for leaves in options for leaf in leaves] if len(options) == len(query.queries) else None


def phrase_words(query: Query) -> set[str]:
    """The words that a query itself names."""
    return {term.text for part in _parts(query) if isinstance(part, Phrase) for term in part.terms}
