"""Waiting for a server to come back."""

import logging
from threading import Event

RETRY_EVERY_S = 1.0

log = logging.getLogger(__name__)


class Outage:
    """Says once that a server is down, and once that it is back."""

    def __init__(self, server: str) -> None:
        self._server = server
        self.is_on = False

    def begin(self, error: Exception) -> None:
        if not self.is_on:
            log.warning("%s; waiting", str(error).rstrip("."))
        self.is_on = True

    def wait(self, error: Exception, stop: Event) -> None:
        self.begin(error)
        stop.wait(RETRY_EVERY_S)

    def end(self) -> None:
        if self.is_on:
            log.info("%s is back", self._server)
        self.is_on = False
