"""The experiments of Wang et al. (2015)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace as changed

from ...model.words import split_words
from ..measures.probes import OPINION_WORDS, negation_phrases, ranked_opinions
from . import wang_figures
from .baselines import baselines
from .methods import METHODS, Method, for_few_posts
from .report import Report
from .study import SHIPPED, Margins, Measures, Results, Study, Task, balanced, data_key, hits, split_off
from .tuning import PHRASES, tuning_measures
from .wang_report import write_report
from .word_vectors import PlainText, WordVectors

_VALIDATION_TWEETS = 40_000
_LONG_WORDS = 25
_SEMEVAL_SIZE = 300
_TWO_UNITS = "lstm-tlt-2"
_NETWORKS = {name: METHODS[name] for name in ("nbow", "rnn-flt", "rnn-tlt", "lstm-flt", "lstm-tlt")}
_NETWORKS[_TWO_UNITS] = changed(METHODS["lstm-tlt"], shape=changed(METHODS["lstm-tlt"].shape, hidden=2))


@dataclass(frozen=True)
class _WangBench:
    """One corpus: what trains and stops its networks, and the tests that they then take."""

    name: str
    training: pl.DataFrame
    validation: pl.DataFrame
    tests: dict[str, pl.DataFrame]

    def measure(self, margins: Margins) -> Measures:
        tests = {name: posts for name, posts in self.tests.items() if len(posts)}
        return {name: float(hits(margins(posts["text"]), posts).mean()) for name, posts in tests.items()}

    @property
    def sizes(self) -> dict[str, int]:
        parts = {"training": self.training, "validation": self.validation, **self.tests}
        return {name: len(posts) for name, posts in parts.items()}


def reproduce(study: Study) -> Path:
    study.file(OPINION_WORDS)
    training, validation, test = (
        study.polar(f"en/semeval2013.{part}") for part in ("train", "valid", "test")
    )
    semeval = _WangBench("semeval", training, validation, {"test": test, "balanced": balanced(test)})
    validation, training = split_off(study.english(), _VALIDATION_TWEETS)
    opinions = ranked_opinions(study.data, training["text"])
    text = PlainText.of(training["text"], "social")
    tests = _tests(study.polar("en/sentiment140.test"), negation_phrases(opinions, "test"), text)
    sts = _WangBench("sts", training, validation, tests | {"validation": validation})
    key = data_key(training, validation, opinions, semeval.training, semeval.validation, test, tests["test"])

    def table(method: Method, size: int) -> WordVectors:
        skip_gram = changed(method.skip_gram, size=size)
        return study.vectors(f"sts-{size}", (key, skip_gram), lambda: skip_gram.learn(list(text.posts())))

    def task(bench: _WangBench, name: str, method: Method, size: int) -> Task:
        vectors = table(method, size)
        return Task(f"{bench.name}-{name}", method, ["en"], vectors, bench.training, bench.validation, key)

    tasks = [(sts, task(sts, name, method, method.skip_gram.size)) for name, method in _NETWORKS.items()]
    for name in ("rnn-flt", "lstm-flt"):
        tasks.append((semeval, task(semeval, name, for_few_posts(METHODS[name]), _SEMEVAL_SIZE)))
    results = _fixed_rows(study, sts, key) | _fixed_rows(study, semeval, key)
    for seed in range(1, study.seeds + 1):
        for bench, each in tasks:
            measures = study.measured(each, seed, bench.measure)
            if each.method.schedule.offset_rate:
                measures |= tuning_measures(each.table, study.trained(each, seed).table, opinions)
            results.setdefault(each.name, []).append(measures)

    report = Report(study, "wang2015")
    named = {each.name: each for _, each in tasks}
    before, after = named["sts-lstm-tlt"].table, study.trained(named["sts-lstm-tlt"], 1).table
    two_units = [study.trained(named[f"sts-{_TWO_UNITS}"], seed + 1) for seed in range(study.seeds)]
    figures = {
        "moved": wang_figures.moved_words(before, after),
        "polarities": wang_figures.polarities(before, after, opinions),
        "path": wang_figures.paths(two_units),
        "gates": wang_figures.gates(two_units),
    }
    return write_report(report, results, sts.sizes, semeval.sizes, figures)


def _tests(test: pl.DataFrame, phrases: pl.DataFrame, training: PlainText) -> dict[str, pl.DataFrame]:
    is_long = pl.Series(split_words(test["text"]).lengths >= _LONG_WORDS)
    follows_not = np.append(False, (training.words == "not")[training.ids])
    follows_not[training.offsets] = False
    seen = [f"not {word}" for word in training.words[np.unique(training.ids[follows_not[:-1]])]]
    is_seen = phrases["text"].is_in(seen)
    return {
        "test": test,
        "short": test.filter(~is_long),
        "long": test.filter(is_long),
        "negation": phrases,
        "seen": phrases.filter(is_seen),
        "unseen": phrases.filter(~is_seen),
        "four phrases": pl.DataFrame({"text": list(PHRASES), "label": list(PHRASES.values())}),
    }


def _fixed_rows(study: Study, bench: _WangBench, key: str) -> Results:
    """The rows that no seed changes."""

    def compute() -> dict[str, Measures]:
        return {name: bench.measure(model) for name, model in baselines(bench.training, bench.validation)}

    rows = study.remembered(f"{bench.name}-baselines", key, compute)
    rows[SHIPPED] = study.shipped_measures(f"{key} {bench.name}", bench.measure)
    return {f"{bench.name}-{name}": [measures] for name, measures in rows.items()}
