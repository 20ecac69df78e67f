"""Matches all topics against a batch at once. The cost follows the matches, not the number of topics."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...ingest.items import SOURCE_NAME, kept_field
from ...model.words import Targets, Words, spans
from .phrases import Integers, Lists, Occurrences, PhraseFinder, any_between
from .query import AllOf, AnyOf, Field, Near, Not, Phrase, Query, children, parts, sought, target, triggers


class Matcher:
    """Thread-safe."""

    def __init__(self, queries: Sequence[Query]) -> None:
        distinct = list(dict.fromkeys(part for query in queries for part in parts(query)))
        phrases = [part for part in distinct if isinstance(part, Phrase)]
        nears = [part for part in distinct if isinstance(part, Near)]
        nodes = list(dict.fromkeys([*phrases, *nears, *distinct]))  # Phrases keep the finder's numbers.
        numbers = {node: number for number, node in enumerate(nodes)}
        self._finder = PhraseFinder(phrases, nears)
        self._first_near = len(phrases)

        self.columns: dict[str, pl.Expr] = {}
        """What `match` needs of each post beside its words. `lang` is the detected language."""
        self._field_values: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for field in (part for part in distinct if isinstance(part, Field)):
            name, self.columns[name] = field_column(field)
            self._field_values[name][field.value] = numbers[field]

        self._children = Lists([[numbers[child] for child in children(node)] for node in nodes])
        self._is_operator = np.array([isinstance(node, Not | AnyOf | AllOf) for node in nodes], np.bool_)
        self._children_needed = np.array([len(n.queries) if isinstance(n, AllOf) else 1 for n in nodes])
        self._negated = np.array([isinstance(node, Not) for node in nodes], np.bool_)
        self._roots = np.array([numbers[query] for query in queries], np.int64)

        # A query is tried on a post only if the post holds one of its triggers, or if it has none.
        triggered: list[list[int]] = [[] for _ in nodes]
        targeted: list[list[int]] = [[] for _ in phrases]
        seeking: list[list[int]] = [[] for _ in phrases]
        untriggered: list[int] = []
        for number, query in enumerate(queries):
            if (leaves := triggers(query)) is None:
                untriggered.append(number)
            for leaf in leaves or ():
                triggered[numbers[leaf]].append(number)
            for queries_of, chosen in ((targeted, target(query)), (seeking, sought(query))):
                for phrase in chosen:
                    queries_of[numbers[phrase]].append(number)
        self._triggered, self._untriggered = Lists(triggered), np.array(untriggered, np.int64)
        self._targeted, self._seeking = Lists(targeted), Lists(seeking)

    def match(self, words: Words, columns: pl.DataFrame) -> tuple[Targets, Integers]:
        """Each matching pair of post and query once, in row order: its target, and the query's number."""
        found, rows, leaves = self._find_leaves(words, columns)
        owners, queries = self._triggered.expand(leaves)
        count = len(self._roots)
        always = np.add.outer(np.arange(len(words)) * count, self._untriggered).ravel()
        pairs = _distinct(np.concatenate([rows[owners] * count + queries, always]))
        held = np.sort(rows * len(self._negated) + leaves)
        pairs = pairs[self._holds(pairs // count, self._roots[pairs % count], held)]
        return self._marks(words, _hidden(words, found), self._targeted, pairs), pairs % count

    def targets(self, words: Words, queries: Integers) -> Targets:
        """Each post's target for one query, given by its number, whether or not the post matches it."""
        pairs = np.arange(len(words)) * len(self._roots) + queries
        return self._marks(words, _hidden(words, self._finder.find(words)[0]), self._targeted, pairs)

    def sought_words(self, words: Words, queries: Integers) -> Targets:
        """Like `targets`, but every word that the query is looking for."""
        pairs = np.arange(len(words)) * len(self._roots) + queries
        return self._marks(words, self._finder.find(words)[0], self._seeking, pairs)

    def _find_leaves(self, words: Words, columns: pl.DataFrame) -> tuple[Occurrences, Integers, Integers]:
        """The phrases' occurrences; then rows, each beside a phrase, near or field that it holds."""
        found, near_rows, nears = self._finder.find(words)
        rows, leaves = [found.rows, near_rows], [found.phrases, nears + self._first_near]
        for name, values in self._field_values.items():
            fields = columns[name].replace_strict(values, default=-1, return_dtype=pl.Int64).to_numpy()
            rows.append(np.flatnonzero(fields >= 0))
            leaves.append(fields[fields >= 0])
        return found, np.concatenate(rows), np.concatenate(leaves)

    def _holds(self, rows: Integers, nodes: Integers, held: Integers) -> NDArray[np.bool_]:
        """Whether each node is true of its row, one level of all the trees at a time."""
        keys = rows * len(self._negated) + nodes
        holds = any_between(held, keys, keys)
        operators = np.flatnonzero(self._is_operator[nodes])
        if len(operators):
            owners, below = self._children.expand(nodes[operators])
            true = owners[self._holds(rows[operators][owners], below, held)]
            needed = self._children_needed[nodes[operators]]
            holds[operators] = np.bincount(true, minlength=len(operators)) >= needed
        return holds ^ self._negated[nodes]

    def _marks(self, words: Words, found: Occurrences, queries_of: Lists, pairs: Integers) -> Targets:
        """For each pair of post and query, the words of the occurrences that `queries_of` gives the query."""
        owners, queries = queries_of.expand(found.phrases)
        keys = found.rows[owners] * len(self._roots) + queries
        wanted = np.flatnonzero(any_between(pairs, keys, keys))
        wanted = wanted[np.argsort(keys[wanted], kind="stable")]
        owners, keys = owners[wanted], keys[wanted]
        lengths = (found.lasts - found.firsts + 1)[owners]
        positions = spans(found.firsts[owners] - words.offsets[found.rows[owners]], lengths)
        offsets = np.append(np.searchsorted(np.repeat(keys, lengths), pairs), len(positions))
        return Targets(pairs // len(self._roots), positions, offsets)


def _hidden(words: Words, found: Occurrences) -> Occurrences:
    """The occurrences that can be a target. The model is not shown those, and must read `#BoycottZorvex`."""
    is_hidden = ~found.is_part
    tags = words.spellings.gather(words.ids[found.firsts[found.is_part]])
    is_hidden[found.is_part] = tags.str.starts_with("@").to_numpy()
    return Occurrences._make(column[is_hidden] for column in found)


def field_column(field: Field) -> tuple[str, pl.Expr]:
    """What the field's value must equal in an item, under a name that like fields share."""
    name = field.name
    if field.is_kept:
        name, value = f"field.{name}", kept_field(name).str.strip_chars()
    elif name == "site":
        # As many of the host's last labels as the query gives, so that a site covers its subdomains.
        dots = field.value.count(".")
        host = rf"^(?:\w+:)?(?://)?(?:[^/?#]*[.@])?((?:[^/?#.@:]+\.){{{dots}}}[^/?#.@:]+)(?::\d*)?(?:[/?#]|$)"
        name, value = f"site.{dots}", pl.col("url").str.extract(host)
    else:
        values = {"source": SOURCE_NAME, "author": pl.col("author").str.strip_chars_start("@ ")}
        value = values.get(name, pl.col(name).cast(pl.String))
    return name, value.str.to_lowercase()


def _distinct(numbers: Integers) -> Integers:
    """Sorted. polars takes a third of the time of `np.unique`."""
    return pl.Series(numbers).unique().sort().to_numpy()


def phrase_words(query: Query) -> set[str]:
    """The words that a query itself names."""
    return {term.text for part in parts(query) if isinstance(part, Phrase) for term in part.terms}
