"""Mends two ways in which kafka-python gives up a good connection to a broker."""

import ssl
from typing import Any, cast

from kafka import BrokerConnection, client_async


class _Connection(BrokerConnection):
    # When a broker is slow to say which requests it answers, the library guesses by trying old ones, and
    # takes a new broker for Kafka 0.9. With none to try, it fails to connect, and the caller tries again.
    VERSION_CHECKS = ()  # pyright: ignore[reportAssignmentType]

    def close(self, error: Exception | None = None) -> None:
        """TLS 1.3 sends a session ticket after the handshake, which the library takes for a hang-up."""
        if not ("without in-flight-requests" in str(error) and self.connected() and self._is_idle()):
            cast(Any, super()).close(error)

    def _is_idle(self) -> bool:
        try:
            cast(Any, self)._sock.recv(1)
        except OSError as error:
            return isinstance(error, ssl.SSLWantReadError)
        return False


def mend_connections() -> None:
    """For every client in the process: the library has no setting for the class of its connections."""
    cast(Any, client_async).BrokerConnection = _Connection
