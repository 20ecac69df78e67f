"""Waiting for a server to come back."""

import logging
from threading import Event

RETRY_EVERY_S = 1.0

log = logging.getLogger(__name__)


class Outage:
    """Says once for each kind of error that a server is down, and once that it is back."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._said: set[type[Exception]] = set()

    @property
    def is_on(self) -> bool:
        return bool(self._said)

    def begin(self, error: Exception) -> None:
        if type(error) not in self._said:
            self._said.add(type(error))
            log.warning("%s; waiting", str(error).rstrip("."))

    def wait(self, error: Exception, stop: Event) -> None:
        self.begin(error)
        stop.wait(RETRY_EVERY_S)

    def end(self) -> None:
        if self.is_on:
            log.info("%s is back", self._server)
        self._said.clear()
