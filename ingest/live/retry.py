"""Trying a service again: when, what to say meanwhile, and how to know what it then repeats."""

import logging
import random
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from http.client import responses
from threading import Event
from typing import TypeVar

from ..items import Batch, Source, SourceError, SourceState, no_items

log = logging.getLogger(__name__)

LONGEST_ASKED_WAIT_S = 24 * 3600


@dataclass(frozen=True)
class Timing:
    first_retry_s: float = 1
    longest_retry_s: float = 60
    silence_s: float = 45  # A connection that sends nothing for this long is given up.
    timeline_poll_s: float = 15
    page_every_s: float = 3.45  # Between two pages of a timeline, after a first burst.
    feed_poll_s: float = 60
    clock: Callable[[], float] = time.time

    def now_ms(self) -> int:
        return int(self.clock() * 1000)


class Unavailable(Exception):
    """The service may well answer later. The text is the cause, and holds no secret."""

    def __init__(self, cause: str, *, wait_s: float = 0) -> None:
        super().__init__(cause)
        self.wait_s = wait_s


class Refused(Unavailable):
    """The address or the token looks wrong. That ends a source only if it has not worked since it started."""


def http_failure(status: int, headers: Mapping[str, str], *, fix: str) -> Unavailable:
    """What an unwanted status means. Header names are in lower case; `fix` is for a fault on this side."""
    cause = f"HTTP {status} {responses.get(status, '')}".strip()
    if status >= 500 or status in (408, 429):
        return Unavailable(cause, wait_s=min(_asked_wait_s(status, headers), LONGEST_ASKED_WAIT_S))
    return Refused(f"{cause}. {fix}")


def _asked_wait_s(status: int, headers: Mapping[str, str]) -> float:
    asked = headers.get("retry-after", "").strip()
    if asked.isdecimal():
        return float(asked)
    with suppress(ValueError):
        if asked:
            return parsedate_to_datetime(asked).timestamp() - time.time()
        if status == 429:  # Mastodon names the moment in a header of its own.
            return datetime.fromisoformat(headers.get("x-ratelimit-reset", "")).timestamp() - time.time()
    return 0


def network_failure(error: BaseException) -> Unavailable:
    """Name the operating system's error under `error`: the libraries' own messages quote whole URLs."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, TimeoutError):
            return Unavailable("no answer in time")
        if isinstance(cause, OSError) and cause.strerror:
            return Unavailable(cause.strerror)
        cause = cause.__cause__ or cause.__context__
    return Unavailable(f"the connection failed with {type(error).__name__}")


def reconnecting(
    source: Source, attempt: Callable[[], Iterator[Batch]], timing: Timing, stop: Event
) -> Iterator[Batch]:
    """Run `attempt` again and again until `stop`. Each failure yields an empty batch that says so."""
    has_worked = down = False
    delay_s = timing.first_retry_s
    while not stop.is_set():
        began_s, working_s, asked_s = timing.clock(), 0.0, 0.0
        try:
            for batch in attempt():
                if down:
                    log.warning("%s is back.", source.name)
                has_worked, down, working_s = True, False, timing.clock() - began_s
                yield batch
        except Unavailable as failure:
            if isinstance(failure, Refused) and not has_worked:
                raise SourceError(f"{source.name}: {failure}") from None
            if not down and not stop.is_set():
                log.warning("%s is down: %s. Retrying.", source.name, str(failure).rstrip("."))
            down, asked_s = True, failure.wait_s
            yield Batch(no_items(), source.key, None, SourceState.DOWN)
        # A server that answers and hangs up at once must not reset the back-off.
        if not down or working_s > timing.longest_retry_s:
            delay_s = timing.first_retry_s
        stop.wait(max(asked_s, 0) + delay_s * random.uniform(0.5, 1))
        delay_s = min(2 * delay_s, timing.longest_retry_s)


K = TypeVar("K")
V = TypeVar("V")


class Recent(OrderedDict[K, V]):
    """Holds the `limit` keys that were remembered last."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def remember(self, key: K, value: V) -> bool:
        """Keep `key` as the newest, and tell whether it was unknown."""
        unknown = key not in self
        self[key] = value
        self.move_to_end(key)
        if len(self) > self._limit:
            self.popitem(last=False)
        return unknown
