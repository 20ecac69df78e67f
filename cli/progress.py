"""What commands tell the user as they read: progress, and the items that were left out."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from threading import Event

import polars as pl

from ..ingest.files import Archive
from ..ingest.items import Source, SourceError
from ..ingest.sources import read_all
from ..monitor.pipeline.schemas import CLASSES

SHOWN_DETAILS = 5

log = logging.getLogger("moodwire")


class Drops:
    """Counts what is read, and logs why the first few unreadable items are so."""

    def __init__(self) -> None:
        self.read = 0
        self._reasons: Counter[str] = Counter()
        self._shown = 0

    @property
    def posts(self) -> int:
        return self.read - self._reasons.total()

    @property
    def empty(self) -> int:
        return self._reasons["empty"]

    def note(self, items: pl.DataFrame) -> None:
        self.read += len(items)
        self._reasons.update(items["dropped"].drop_nulls())
        for detail in items["detail"].drop_nulls().head(SHOWN_DETAILS - self._shown):
            self._shown += 1
            log.warning("skipped: %s", printable(detail))

    def remark(self) -> str:
        return remark_on(self._reasons)


def remark_on(drops: Mapping[str, int]) -> str:
    return (
        "; left out " + ", ".join(f"{count:,} {reason}" for reason, count in drops.items()) if drops else ""
    )


def by_class(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in CLASSES)


def printable(text: str) -> str:
    """One line with no control codes, which a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\u200d" else " " for c in text)


class Reading:
    """The items of some sources, with a progress bar if `done` can say how far they are of how much."""

    def __init__(
        self, sources: Sequence[Source], done: Callable[[], tuple[int, int | None]] | None = None
    ) -> None:
        self._sources, self._done = sources, done
        self.drops = Drops()

    def __iter__(self) -> Iterator[pl.DataFrame]:
        from tqdm import tqdm

        layout = "{percentage:3.0f}% {bar} {elapsed} gone, {remaining} left{postfix}"
        with tqdm(bar_format=layout, delay=0.5, leave=False, disable=None if self._done else True) as bar:
            for batch in read_all(self._sources, {}, Event()):
                self.drops.note(batch.items)
                yield batch.items
                position, bar.total = self._done() if self._done else (0, None)
                bar.set_postfix_str(f"{self.drops.read:,} items", refresh=False)
                bar.update(position - bar.n)
        files = [source for source in self._sources if isinstance(source, Archive) and source.size_bytes]
        if files and self.drops.read == self.drops.empty:  # Each file of a folder was passed over.
            raise SourceError("there is no post in any of these files")
        if not self.drops.read:
            log.warning("the input holds no items")
