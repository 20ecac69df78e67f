"""Sends each receiver what it is due: once, grouped, and again until it is taken."""

import logging
import time
from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event, Thread

from ....errors import MoodwireError
from ....ingest.outage import Outage
from ...counts.connection import Connection
from ...read.reader import Reader
from ...topics.alerts import Alerts, DigestTime
from ...topics.config import Topic, TopicsConfig
from . import wording
from .notices import Notices
from .receivers import Message, Receiver
from .sent_log import SentLog

LOOK_EVERY_S = 2.0
# After a message a receiver gets no other for this long, so what comes meanwhile goes as one.
PAUSE_S = 60
FIRST_RETRY_S, LONGEST_RETRY_S = 5, 300

log = logging.getLogger(__name__)


class Routes:
    """Who is told of which topic. A receiver that cannot be made is refused here, at the start."""

    def __init__(self, urls: Sequence[str], digest: DigestTime | None, topics_file: Path | None) -> None:
        self._usual = Alerts(tuple(urls), (), digest)
        self._config = TopicsConfig((), topics_file)
        self._adopt(self._config.alerts)

    def follow_file(self) -> None:
        self._config.reload()
        if self._config.alerts is not self._offered:
            try:
                self._adopt(self._config.alerts)
            except MoodwireError as error:
                log.error("keeping the old receivers: %s", error)

    def of(self, topics: Sequence[Topic]) -> dict[Receiver, dict[Topic, Alerts]]:
        routes: defaultdict[Receiver, dict[Topic, Alerts]] = defaultdict(dict)
        for topic in topics:
            alerts = self._own.get(topic.name, self._usual)
            for given in alerts.receivers:
                routes[self.receivers[given]][topic] = alerts
        return routes

    def unknown_topics(self, topics: Sequence[Topic]) -> set[str]:
        return self._own.keys() - {topic.name for topic in topics} if topics else set()

    def _adopt(self, tables: Mapping[str, Alerts]) -> None:
        self._offered, usual = tables, self._usual
        own = {
            name: replace(
                each, receivers=each.receivers or usual.receivers, digest=each.digest or usual.digest
            )
            for name, each in tables.items()
        }
        if unheard := [name for name, each in own.items() if not each.receivers]:
            raise MoodwireError(f'[notify.{unheard[0]}] has no receiver: add to = "URL", or give --notify')
        urls = {url for each in (usual, *own.values()) for url in each.receivers}
        self.receivers, self._own = {url: Receiver(url) for url in urls}, own


@dataclass
class _Pace:
    next_s: float = 0
    retry_s: float = 0


class Notifier:
    def __init__(self, routes: Routes, reader: Reader, connection: Connection, page_url: str) -> None:
        self._routes, self._reader, self._connection = routes, reader, connection
        self._links = wording.Links(page_url)
        self._paces: defaultdict[str, _Pace] = defaultdict(_Pace)
        self._unknown: set[str] = set()

    def step(self) -> None:
        """Sends at most one message to each receiver. A crash between sending and the sent log repeats it."""
        self._routes.follow_file()
        if not self._routes.receivers:
            return
        notices = Notices(self._reader, self._links)
        self._warn_of(self._routes.unknown_topics(notices.topics))
        for receiver, topics in self._routes.of(notices.topics).items():
            sent = SentLog(self._connection, receiver.key, notices.now_s)
            with sent.turn() as keep_turn:
                due = list(notices.due(topics, sent)) if keep_turn else []
                if not keep_turn or not due or notices.now_s < self._paces[receiver.key].next_s:
                    continue
                # A digest goes first, or a rule that is due every minute would hold it back for good.
                first, *others = [notice for notice in due if notice.stands_alone][:1] or due
                message = wording.grouped(first.write(), [notice.title for notice in others], self._links)
                if keep_turn() and self._send(receiver, message, notices.now_s):
                    sent.add({name: n for notice in (first, *others) for name, n in notice.entries.items()})

    def run(self, stop: Event) -> None:
        outage, busy_s = Outage("Redis"), 0.0
        while not stop.wait(max(LOOK_EVERY_S, 9 * busy_s)):  # In at most a tenth of a core.
            began_s = time.thread_time()
            try:
                self.step()
                outage.end()
            except MoodwireError as error:
                outage.begin(error)
            except Exception:  # If this thread ended, nobody would be told anything again.
                log.exception("looking for what to send failed")
            busy_s = min(time.thread_time() - began_s, PAUSE_S / 9)

    def _send(self, receiver: Receiver, message: Message, now_s: float) -> bool:
        pace, is_taken = self._paces[receiver.key], receiver.send(message)
        if is_taken:
            log.info("told %s: %s", receiver.name, message.title)
        elif not pace.retry_s:
            log.warning("%s did not take a message; trying again until it does", receiver.name)
        pace.retry_s = 0 if is_taken else min(max(2 * pace.retry_s, FIRST_RETRY_S), LONGEST_RETRY_S)
        pace.next_s = now_s + (pace.retry_s or PAUSE_S)
        return is_taken

    def _warn_of(self, unknown: set[str]) -> None:
        for name in unknown - self._unknown:
            log.warning("[notify.%s] names no topic that is being counted", name)
        self._unknown = unknown


@contextmanager
def notifying(routes: Routes, reader: Reader, connection: Connection, page_url: str) -> Generator[None]:
    """Runs in the background, and finishes the message in hand before it stops."""
    stop = Event()
    thread = Thread(target=Notifier(routes, reader, connection, page_url).run, args=(stop,))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
