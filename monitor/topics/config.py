"""Topics as the user gives them: `--topic NAME=QUERY` and `topics.toml`."""

import hashlib
import logging
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec

from ...errors import MoodwireError
from .alerts import Alerts, parse_alerts
from .parser import parse
from .query import Query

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


class _File(msgspec.Struct, forbid_unknown_fields=True):
    topics: Annotated[dict[str, object], msgspec.Meta(min_length=1)]
    notify: dict[str, object] = {}


def load_topics(options: Sequence[str], file: Path | None = None) -> tuple[Topic, ...]:
    """The file's topics, then those of the options; `all=*` if neither is given."""
    given = [*(_read(file)[0] if file else ()), *map(_from_option, options)] or [("all", "*")]
    if len(given) > MAX_TOPICS:
        raise MoodwireError(f"{len(given):,} topics are more than the limit of {MAX_TOPICS:,}")
    topics: dict[str, Topic] = {}
    for name, query in given:
        try:
            topic = checked_topic(name, query)
            if topics.setdefault(topic.name, topic) is not topic:
                raise MoodwireError("two topics have this name: rename one")
        except MoodwireError as error:
            raise MoodwireError(f"topic {name.strip()[:MAX_NAME_CHARACTERS]!r}: {error}") from None
    return tuple(topics.values())


def checked_topic(name: str, query: str) -> Topic:
    """A QueryError's position is in the query as it was given."""
    topic = Topic(name.strip(), " ".join(query.split()))
    # Joiners and direction marks do not print, but emoji and right-to-left text are written with them.
    if not re.sub("[\u200b-\u200f]", "", topic.name + topic.query).isprintable():
        raise MoodwireError("it holds a character that cannot be printed: type it again")
    if not 0 < len(topic.name) <= MAX_NAME_CHARACTERS:
        raise MoodwireError(f"give it a name of 1 to {MAX_NAME_CHARACTERS} characters, as in NAME=QUERY")
    _ = topic.tree if query == topic.query else parse(query)
    return topic


def _from_option(option: str) -> tuple[str, str]:
    name, named, query = option.partition("=")
    return name, query if named else name


def load_alerts(file: Path | None) -> dict[str, Alerts]:
    """By the name of a topic, which need not be one of the file's."""
    return _read(file)[1] if file else {}


def _read(file: Path) -> tuple[list[tuple[str, str]], dict[str, Alerts]]:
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
    try:
        tables = msgspec.convert(document, _File)
    except msgspec.ValidationError:
        raise MoodwireError(
            f'{file} must hold a table [topics], of name = "query" lines, and no other but [notify.NAME]'
        ) from None
    for name, query in tables.topics.items():
        if not isinstance(query, str):
            raise MoodwireError(f'{file}: write topic {name!r} as "{name}" = "query"')
    alerts: dict[str, Alerts] = {}
    for name, table in tables.notify.items():
        try:
            alerts[name.strip()] = parse_alerts(table)
        except MoodwireError as error:
            raise MoodwireError(f"{file}, [notify.{name[:MAX_NAME_CHARACTERS]}]: {error}") from None
    return [(name, str(query)) for name, query in tables.topics.items()], alerts


class TopicsConfig:
    """The configured topics, following edits to their file."""

    def __init__(self, options: Sequence[str], file: Path | None) -> None:
        self._options, self._file = options, file
        self._loaded = self._previous = self._stamp()
        self.topics, self.alerts = load_topics(options, file), load_alerts(file)
        self.error: str | None = None
        """Why the last edit of the file was refused."""

    def reload(self) -> bool:
        """Whether the topics changed. Call it about once a second."""
        stamp = self._stamp()
        # An editor may be halfway through saving, so a file is read once it has stayed the same.
        settled, self._previous = stamp == self._previous, stamp
        if not settled or stamp == self._loaded:
            return False
        self._loaded = stamp
        try:
            topics, self.alerts = load_topics(self._options, self._file), load_alerts(self._file)
        except MoodwireError as error:
            log.error("keeping the old topics: %s", error)
            self.error = str(error)
            return False
        changed, self.topics, self.error = topics != self.topics, topics, None
        return changed

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = self._file.stat() if self._file else None
        except OSError:
            return None
        return status and (status.st_mtime_ns, status.st_size)
