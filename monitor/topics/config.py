"""Topics as the user gives them: `--topic NAME=QUERY` and `topics.toml`."""

import hashlib
import logging
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...errors import MoodwireError
from .query import Query, parse

MAX_TOPICS = 10_000
MAX_NAME_CHARACTERS = 100

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Topic:
    name: str
    query: str

    @cached_property
    def key(self) -> str:
        """What its counts are stored under: a new query starts afresh, a new name does not."""
        return hashlib.sha256(self.query.encode()).hexdigest()[:12]

    @cached_property
    def tree(self) -> Query:
        return parse(self.query)


def load_topics(options: Sequence[str], file: Path | None = None) -> tuple[Topic, ...]:
    """The file's topics, then those of the options; `all=*` if neither is given."""
    given = [*(_read(file) if file else ()), *map(_from_option, options)] or [("all", "*")]
    topics = [Topic(name.strip(), " ".join(query.split())) for name, query in given]
    if len(topics) > MAX_TOPICS:
        raise MoodwireError(f"{len(topics):,} topics are more than the limit of {MAX_TOPICS:,}")
    uses = Counter(topic.name for topic in topics)
    for topic in topics:
        try:
            _check(topic, uses[topic.name])
        except MoodwireError as error:
            raise MoodwireError(f"topic {topic.name[:MAX_NAME_CHARACTERS]!r}: {error}") from None
    return tuple(topics)


def _check(topic: Topic, uses: int) -> None:
    if not (topic.name + topic.query).replace("\u200d", "").isprintable():
        raise MoodwireError("it holds a character that cannot be printed: type it again")
    if not 0 < len(topic.name) <= MAX_NAME_CHARACTERS:
        raise MoodwireError(f"give it a name of 1 to {MAX_NAME_CHARACTERS} characters, as in NAME=QUERY")
    if uses > 1:
        raise MoodwireError("two topics have this name: rename one")
    _ = topic.tree


def _from_option(option: str) -> tuple[str, str]:
    name, named, query = option.partition("=")
    return name, query if named else name


def _read(file: Path) -> list[tuple[str, str]]:
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise MoodwireError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise MoodwireError(f"{file} is not UTF-8: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise MoodwireError(
            f"{file} is not TOML: {error}. Quote every query, and any name beyond A-Z, 0-9, - and _"
        ) from None
    match document:
        case {"topics": dict()} if len(document) == 1 and document["topics"]:
            queries: dict[str, object] = document["topics"]
        case _:
            raise MoodwireError(f'{file} must hold one table, [topics], with lines such as name = "query"')
    for name, query in queries.items():
        if not isinstance(query, str):
            raise MoodwireError(f'{file}: write topic {name!r} as "{name}" = "query"')
    return [(name, str(query)) for name, query in queries.items()]


class TopicsConfig:
    """The configured topics, following edits to their file."""

    def __init__(self, options: Sequence[str], file: Path | None) -> None:
        self._options, self._file = options, file
        self._loaded = self._previous = self._stamp()
        self.topics = load_topics(options, file)
        self.is_broken = False

    def reload(self) -> bool:
        """Whether the topics changed. Call it about once a second."""
        stamp = self._stamp()
        # An editor may be halfway through saving, so a file is read once it has stayed the same.
        settled, self._previous = stamp == self._previous, stamp
        if not settled or stamp == self._loaded:
            return False
        self._loaded = stamp
        try:
            topics = load_topics(self._options, self._file)
        except MoodwireError as error:
            log.error("keeping the old topics: %s", error)
            self.is_broken = True
            return False
        changed, self.topics, self.is_broken = topics != self.topics, topics, False
        return changed

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = self._file.stat() if self._file else None
        except OSError:
            return None
        return status and (status.st_mtime_ns, status.st_size)
