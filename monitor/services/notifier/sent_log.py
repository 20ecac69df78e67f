"""What a receiver has been told, kept in Redis, so that no restart and no second server says it again."""

from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import contextmanager, suppress

from redis.exceptions import LockError

from ...counts.connection import PREFIX, Connection
from ...pipeline.buckets import DAY_S
from .receivers import SEND_TIMEOUT_S

# An entry that nothing has asked about for this long is about something that is over.
_UNUSED_S = 8 * DAY_S


class SentLog:
    """An entry is a name and a number: a count of posts, or else the time at which it was made."""

    def __init__(self, connection: Connection, receiver_key: str, now_s: float) -> None:
        self._connection, self._now_s = connection, int(now_s)
        self._made, self._used, self._lock = (
            f"{PREFIX}{part}:{receiver_key}" for part in ("told", "asked", "telling")
        )

    @contextmanager
    def turn(self) -> Generator[Callable[[], bool] | None]:
        """None if another process has the receiver, else what renews this one's turn or says that it is lost.

        A killed process's turn runs out.
        """
        with self._connection.client() as client:
            lock = client.lock(self._lock, timeout=2 * SEND_TIMEOUT_S)
            if not lock.acquire(blocking=False):
                yield None
                return
            try:
                yield lambda: lock.owned() and lock.reacquire()
                self.remove(client.zrange(self._used, 0, self._now_s - _UNUSED_S, byscore=True))
            finally:
                with suppress(LockError):
                    lock.release()

    def among(self, names: Iterable[str]) -> dict[str, int]:
        """Those of these entries that there are."""
        if not (asked := list(names)):
            return {}
        with self._connection.client() as client:
            commands = client.pipeline().hmget(self._made, asked)
            numbers, _ = commands.zadd(self._used, dict.fromkeys(asked, self._now_s), xx=True).execute()
        return {name: int(n) for name, n in zip(asked, numbers, strict=True) if n is not None}

    def add(self, entries: Mapping[str, int]) -> None:
        if entries:
            with self._connection.client() as client:
                commands = client.pipeline().hset(self._made, mapping=entries)
                commands.zadd(self._used, dict.fromkeys(entries, self._now_s)).execute()

    def remove(self, names: list[str]) -> None:
        if names:
            with self._connection.client() as client:
                client.pipeline().hdel(self._made, *names).zrem(self._used, *names).execute()

    def since_s(self, name: str) -> int:
        """When this was first asked. What happened before then is a past that the receiver is not told."""
        if not (found := self.among([name])):
            self.add({name: self._now_s})
        return found.get(name, self._now_s)
