"""A paper's network from a user's own labels, plain text and, for a second language, dictionary."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import polars as pl

from ...ingest.files import ReadOptions, open_archives
from ...model.bundle import Bundle
from ...model.classifier import Classifier
from ...model.language import UNDETERMINED, language_of
from ..corpora import fingerprint, shuffled
from ..errors import TrainingError
from ..measures.figures import Figure, label_figures
from .methods import METHODS, Method, for_few_posts, train
from .spaces import TwoLanguages, read_pairs
from .word_vectors import PlainText, WordVectors

_MIN_POSTS_A_CLASS = 50
_MIN_PAIRS = 10
_FEW_POSTS = 20_000


@dataclass(frozen=True)
class OwnText:
    plain: Sequence[str]
    """Such as `kk=news.txt`."""
    dictionary: str | None
    space: str
    encoding: str | None

    def paths(self, base: Bundle) -> dict[str, list[str]]:
        """The files of each language."""
        known = [tag for tag in base.manifest.detector.tags if language_of(tag) != UNDETERMINED]
        paths: dict[str, list[str]] = {}
        for given in self.plain:
            language, _, path = given.partition("=")
            if not path or language not in known:
                raise TrainingError(f"--plain '{given}' must be LANG=FILE, with one of: {' '.join(known)}.")
            paths.setdefault(language, []).append(path)
        if len(paths) != (2 if self.dictionary else 1):
            raise TrainingError("Give --plain for one language, or for two with a --dictionary between them.")
        return paths

    def vectors(self, paths: dict[str, list[str]], method: Method) -> WordVectors:
        texts = [PlainText.of(self._read(each), method.normalisation) for each in paths.values()]
        if not self.dictionary:
            return method.skip_gram.learn(list(texts[0].posts()))
        languages = TwoLanguages(*texts)
        listed = read_pairs(Path(self.dictionary), method.normalisation, self.encoding)
        # Either language may be the first column.
        pairs = max(languages.usable(listed), languages.usable((to, of) for of, to in listed), key=len)
        if len(pairs) < _MIN_PAIRS:
            raise TrainingError(
                f"Only {len(pairs)} pairs of {self.dictionary} have both their words in the --plain text. "
                "Give a word and its translation on each line, or more text."
            )
        if self.space == "mixed":
            return languages.mixed_space(pairs, method.skip_gram)
        source, target = (method.skip_gram.learn(list(text.posts())) for text in texts)
        return languages.mapped_space(pairs, source, target)

    def _read(self, paths: list[str]) -> pl.Series:
        archives = open_archives(paths, ReadOptions(encoding=self.encoding))
        batches = (batch.items for archive in archives for batch in archive.batches(None, Event()))
        texts = [items.filter(pl.col("dropped").is_null())["text"] for items in batches]
        if not any(len(each) for each in texts):
            raise TrainingError(f"There is no text in {', '.join(paths)}. Give --plain a file of posts.")
        return pl.concat(texts)


def train_on_own_text(
    base: Bundle, posts: pl.DataFrame, text: OwnText, network: str
) -> tuple[Bundle, list[Figure]]:
    """The bundle, and its figures on a tenth of the posts that neither trained it nor chose its epoch."""
    paths = text.paths(base)
    polar = posts.filter(pl.col("label") != "neutral")
    polar = shuffled(polar.unique(fingerprint(), keep="first", maintain_order=True), 0)
    positives = int((polar["label"] == "positive").sum())
    if min(positives, len(polar) - positives) < _MIN_POSTS_A_CLASS:
        raise TrainingError(
            f"There are {positives} different positive posts and {len(polar) - positives} negative. "
            f"Label at least {_MIN_POSTS_A_CLASS} of each."
        )
    method = for_few_posts(METHODS[network]) if len(polar) < _FEW_POSTS else METHODS[network]
    tenth = len(polar) // 10
    trained = train(method, text.vectors(paths, method), polar[2 * tenth :], polar[tenth : 2 * tenth], seed=1)
    bundle, held_out = trained.to_bundle(base, list(paths)), polar[:tenth]
    answers = Classifier(bundle, device="cpu").score_texts(held_out["text"])
    return bundle, list(label_figures("held out", held_out, answers).values())
