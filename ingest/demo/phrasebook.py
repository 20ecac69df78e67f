"""Every text that the demo can post, with its chance, spelled out from posts.toml."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray


class _Brand(msgspec.Struct):
    cyrillic: str
    share: float
    moods: dict[str, float]
    things: dict[str, list[str]]


class _Outage(msgspec.Struct):
    brand: str
    moods: dict[str, float]


class _Templates(msgspec.Struct):
    languages: dict[str, float]
    outage: _Outage
    brands: dict[str, _Brand]
    tails: dict[str, dict[str, list[str]]]
    sentences: dict[str, dict[str, list[str]]]


@dataclass(frozen=True)
class Texts:
    texts: pl.Series
    chances: NDArray[np.float64]

    def draw(self, count: int, rng: np.random.Generator) -> pl.Series:
        return self.texts.gather(rng.choice(len(self.texts), count, p=self.chances))


@dataclass(frozen=True)
class Phrasebook:
    everyday: Texts
    outage: Texts


def load_phrasebook() -> Phrasebook:
    document = tomllib.loads(Path(__file__).with_name("posts.toml").read_text(encoding="utf-8"))
    templates = msgspec.convert(document, _Templates)
    everyday = {
        (name, mood): brand.share * share
        for name, brand in templates.brands.items()
        for mood, share in brand.moods.items()
    }
    outage = {(templates.outage.brand, mood): share for mood, share in templates.outage.moods.items()}
    return Phrasebook(_texts(templates, everyday), _texts(templates, outage))


def _texts(templates: _Templates, shares: Mapping[tuple[str, str], float]) -> Texts:
    """`shares` is by brand and mood. Sentences are equally likely, however many wordings each has."""
    texts: list[str] = []
    chances: list[float] = []
    for ((name, mood), share), (lang, lang_share) in product(shares.items(), templates.languages.items()):
        brand, sentences = templates.brands[name], templates.sentences[lang][mood]
        for sentence in sentences:
            wordings = _wordings(
                sentence.replace("<Brand>", name)
                .replace("<Бренд>", brand.cyrillic)
                .replace("<things>", _either(brand.things[lang]))
                + _either(templates.tails[lang][mood])
            )
            texts += wordings
            chances += [share * lang_share / len(sentences) / len(wordings)] * len(wordings)
    return Texts(pl.Series(texts), np.array(chances) / sum(chances))


def _either(choices: list[str]) -> str:
    return "{" + "|".join(choices) + "}"


def _wordings(sentence: str) -> list[str]:
    return ["".join(parts) for parts in product(*(part.split("|") for part in re.split("[{}]", sentence)))]
