"""The experiments of Abdullin et al."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import sklearn.metrics

from ..checkpoints import settings_key
from ..corpora import read_corpora, shuffled
from .abdullin_report import ROWS, Row, pair_map, write_report
from .methods import METHODS
from .report import Report
from .spaces import HELD_OUT_EVERY, Pair, TwoLanguages, read_pairs
from .study import SHIPPED, Margins, Measures, Results, Study, Task, balanced, data_key, hits, split_off
from .word_vectors import PlainText, WordVectors

_METHOD = METHODS["stacked-lstm"]
_TRAINING_POSTS = 80_000
_ENGLISH_TEST_POSTS = 20_000
_VALIDATION_POSTS = 2000
_PLAIN_ENGLISH_POSTS = 200_000


@dataclass(frozen=True)
class _Language:
    code: str
    training: pl.DataFrame
    validation: pl.DataFrame
    test: pl.DataFrame
    plain: pl.DataFrame
    """For the word vectors. It holds no test post, and its labels are not used."""

    @cached_property
    def text(self) -> PlainText:
        return PlainText.of(self.plain["text"], _METHOD.normalisation)

    @cached_property
    def key(self) -> str:
        return data_key(self.training, self.validation, self.test, self.plain)

    def vectors(self, study: Study) -> WordVectors:
        settings = (self.key, _METHOD.skip_gram)
        return study.vectors(self.code, settings, lambda: _METHOD.skip_gram.learn(list(self.text.posts())))


class _Bench:
    """A pair of languages, with a dictionary that lacks every word of the held-out pairs."""

    def __init__(
        self, study: Study, both: tuple[_Language, _Language], listed: list[Pair], held_out: list[Pair]
    ) -> None:
        source, target = self.both = both
        self.name = f"{source.code}-{target.code}"
        self.languages = TwoLanguages(source.text, target.text)
        self.held_out = held_out
        unseen = {word for pair in self.languages.usable(held_out) for word in pair}
        self.pairs = self.languages.usable(pair for pair in listed if unseen.isdisjoint(pair))
        self.key = settings_key(source.key, target.key, self.pairs, _METHOD.skip_gram)
        self.spaces = {
            "mixed": study.vectors(
                self.name, self.key, lambda: self.languages.mixed_space(self.pairs, _METHOD.skip_gram)
            ),
            "ridge": self.languages.mapped_space(self.pairs, source.vectors(study), target.vectors(study)),
        }

    def task(self, row: Row) -> Task:
        """Every mix has as many posts in all. The posts that choose the epoch are mixed alike."""

        def mix(source: pl.DataFrame, target: pl.DataFrame, most: int) -> pl.DataFrame:
            size = len(balanced(source, most))
            mixed_in = balanced(target, size * row.percent // 100)
            parts = balanced(source, size - len(mixed_in)), mixed_in
            return pl.concat(part.select("text", "label", "corpus") for part in parts)

        source, target = self.both
        posts = mix(source.training, target.training, _TRAINING_POSTS)
        choosing = mix(source.validation, target.validation, _VALIDATION_POSTS)
        codes = [source.code, target.code]
        return Task(row.name, METHODS[row.network], codes, self.spaces[row.space], posts, choosing, self.key)

    def measure(self, margins: Margins) -> Measures:
        library: Any = sklearn.metrics
        measures: Measures = {}
        for each in self.both:
            given = margins(each.test["text"])
            measures[f"{each.code} accuracy"] = float(hits(given, each.test).mean())
            measures[f"{each.code} AUC"] = float(
                library.roc_auc_score(each.test["label"] == "positive", given)
            )
        return measures


def reproduce(study: Study) -> Path:
    def pairs(name: str) -> list[Pair]:
        return read_pairs(study.file(f"dictionaries/{name}.tsv"), _METHOD.normalisation)

    en_ru = pairs("en-ru.mueller") + pairs("en-ru.xling.train"), pairs("en-ru.xling.test")
    apertium = pairs("ru-kk.apertium")
    held_out = set(np.random.default_rng(0).permutation(sorted(dict(apertium)))[::HELD_OUT_EVERY])
    english, russian, kazakh = languages = _languages(study)
    benches = [
        _Bench(study, (english, russian), *en_ru),
        _Bench(study, (russian, kazakh), apertium, [pair for pair in apertium if pair[0] in held_out]),
    ]
    results: Results = {}
    for bench in benches:
        results[f"{bench.name}-{SHIPPED}"] = [study.shipped_measures(bench.key, bench.measure)]
        for name, space in bench.spaces.items():
            precision = bench.languages.precision(bench.held_out, space)
            results[f"{bench.name}-{name}"] = [precision | {"pairs": len(bench.pairs)}]
    for bench, listed in zip(benches, ([*en_ru[0], *en_ru[1]], apertium), strict=True):
        source, target = (each.vectors(study) for each in bench.both)
        for method in ("ridge", "orthogonal"):
            bands = bench.languages.precision_by_band(listed, source, target, method)
            results |= {f"{bench.name}-{method}-{band}": [measures] for band, measures in bands.items()}
    tasks = [(bench, bench.task(row)) for bench in benches for row in ROWS if row.pair == bench.name]
    for seed in range(1, study.seeds + 1):
        for bench, task in tasks:
            measures = study.measured(task, seed, bench.measure) | {"posts": len(task.posts)}
            results.setdefault(task.name, []).append(measures)
    results |= {each.code: [{"test": len(each.test), "words": len(each.text.ids)}] for each in languages}
    figure = pair_map(benches[1].languages, benches[1].spaces["mixed"], benches[1].held_out)
    return write_report(Report(study, "abdullin"), results, figure)


def _languages(study: Study) -> tuple[_Language, _Language, _Language]:
    def plain(*patterns: str) -> pl.DataFrame:
        return shuffled(
            pl.concat(read_corpora(study.data, pattern) for pattern in patterns).select("text"), 0
        )

    english_test, rest = split_off(study.english(), _ENGLISH_TEST_POSTS)
    validation, training = split_off(rest, _VALIDATION_POSTS)
    english = _Language(
        "en", training, validation, english_test, training.select("text")[:_PLAIN_ENGLISH_POSTS]
    )
    validation, training = split_off(shuffled(study.polar("ru/rutweetcorp.train"), 0), _VALIDATION_POSTS)
    test = study.polar("ru/rutweetcorp.test")
    russian = _Language("ru", training, validation, test, plain("unlabelled/ru/*", "sentiment/ru/*.train"))
    parts = (shuffled(study.polar(f"kk/kazsandra.{part}"), 0) for part in ("train", "valid", "test"))
    training, validation, test = parts
    kazakh = _Language(
        "kk", training, validation, balanced(test), plain("unlabelled/kk/*", "sentiment/kk/*.train")
    )
    return english, russian, kazakh
