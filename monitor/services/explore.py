"""An archive behind the page. Its posts stay where they are: only people's topics and labels are kept."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
import polars as pl
from platformdirs import user_data_path

from ...errors import MoodwireError
from ...ingest.clock import now_ms
from ...model import Classifier
from ..counts.layout import StoredTopic
from ..counts.plan import Configuration, Plan
from ..history.store import History
from ..read.archive import ArchiveStore
from ..read.reader import Reader
from ..read.shapes import About
from ..read.spool import Spool
from ..topics.config import Topic
from .replay.outputs import replacing
from .replay.run import writing_to

_PLAN = "explore.json"


def default_folder(files: Sequence[str]) -> Path:
    paths = sorted(str(Path(file).resolve()) for file in files)
    return user_data_path("moodwire") / f"explore-{hashlib.sha256(repr(paths).encode()).hexdigest()[:12]}"


def open_archive(
    batches: Iterable[pl.DataFrame],
    topics: Sequence[Topic],
    classifier: Classifier,
    about: About,
    folder: Path,
) -> Reader:
    with writing_to(folder, mode=0o700):
        plan, history = _configured(folder, topics), History(str(folder / "history"))

        def current_topics() -> Sequence[StoredTopic]:
            return plan.edited(history.topics.all(), 0).topics or plan.topics

        spool = Spool(batches, current_topics(), classifier, folder, now_ms=now_ms(), keeps_all=True)
    return Reader(ArchiveStore(spool, current_topics, classifier, about, history), classifier)


def _configured(folder: Path, topics: Sequence[Topic]) -> Plan:
    """The last run's options are remembered, so that a topic that they now change beats an older edit."""
    file = folder / _PLAN
    try:
        plan = msgspec.json.decode(file.read_bytes(), type=Plan) if file.exists() else Plan()
    except msgspec.DecodeError:
        raise MoodwireError(f"{file} is damaged: delete it, and your topics and labels will stay") from None
    plan = plan.configured(Configuration.of(topics, now_ms()), 0)
    with replacing(folder) as create:
        create(_PLAN).write(msgspec.json.encode(plan))
    return plan
