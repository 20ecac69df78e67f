"""The shifts that were found, in Redis, so that every server and every restart gives the same ones."""

from collections.abc import Iterable, Mapping

from .connection import PREFIX, Connection

_KEY = PREFIX + "shifts"


class StoredShifts:
    """JSON by id."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def all(self) -> dict[str, str]:
        with self._connection.client() as client:
            return client.hgetall(_KEY)

    def put(self, shifts: Mapping[str, str], *, now_ms: int) -> None:
        with self._connection.client() as client:
            client.hset(_KEY, mapping=shifts)

    def remove(self, keys: Iterable[str]) -> None:
        with self._connection.client() as client:
            client.hdel(_KEY, *keys)
