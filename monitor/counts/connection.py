"""A checked connection to Redis, and the store's kinds of failure: wait, look again, or stop."""

import re
from collections.abc import Generator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.exceptions import NoPermissionError
from redis.retry import Retry

from ...errors import MoodwireError

FORMAT = 2
PREFIX = "moodwire:"
TIMEOUT_S = 10

_DENIED = re.compile("ACL failure|user executing the script")
_INCLUDE = re.compile(r"^-- include (\S+)$", re.MULTILINE)  # Redis's Lua has no `require`.


class StoreUnavailable(MoodwireError):
    """Redis is down, loading, full or read-only. A write may or may not have been applied."""


class StaleWrite(Exception):
    """The store is no longer as the writer last saw it, so nothing was written. Look again."""


class Connection:
    def __init__(self, url: str, password: str | None = None) -> None:
        try:
            # No retries in the client: the callers know what is safe to send again.
            self._client: Any = redis.Redis.from_url(
                url,
                password=password,
                socket_timeout=TIMEOUT_S,
                socket_connect_timeout=TIMEOUT_S,
                retry=Retry(NoBackoff(), 0),
                decode_responses=True,
                protocol=2,
            )
            self._client.connection_pool.make_connection()  # Checks the options, without connecting.
            parts = urlsplit(url)
            self.address = parts.path if parts.scheme == "unix" else f"{parts.hostname}:{parts.port or 6379}"
        except (ValueError, TypeError):  # Its text may quote a password.
            raise MoodwireError(
                "--redis must be redis://HOST:PORT, rediss://HOST:PORT or unix:///PATH; "
                "give a password in MOODWIRE_REDIS_PASSWORD"
            ) from None
        folder = files("moodwire.monitor.counts")
        texts = {
            file.name: file.read_text("utf-8") for file in folder.iterdir() if file.name.endswith(".lua")
        }
        self._scripts = {
            name.removesuffix(".lua"): self._client.register_script(_INCLUDE.sub(lambda m: texts[m[1]], text))
            for name, text in texts.items()
        }

    @contextmanager
    def client(self) -> Generator[Any]:
        try:
            yield self._client
        except redis.RedisError as error:
            # Inside a script, a missing right comes back as a plain error.
            if isinstance(error, redis.AuthenticationError | NoPermissionError) or _DENIED.search(str(error)):
                raise MoodwireError(
                    f"Redis at {self.address} refused the login or a command: check the user and its rights, "
                    "and set MOODWIRE_REDIS_PASSWORD or MOODWIRE_REDIS_PASSWORD_FILE"
                ) from None
            if "WRONGTYPE" in str(error) or "user_script" in str(error):
                raise self.damaged() from error
            # After a failover the old primary may stay up, read-only. A new socket finds the new one.
            self._client.connection_pool.disconnect(inuse_connections=False)
            raise StoreUnavailable(f"Redis at {self.address}: {error}") from error

    def run(self, script: str, *arguments: str | bytes | int, within: Any = None) -> Any:
        """Runs one of the Lua files beside this one, or queues it `within` a pipeline."""
        with self.client():
            return self._scripts[script](args=[PREFIX, *arguments], client=within)

    def check(self) -> None:
        """Refuses a server that could not keep the counts right."""
        with self.client() as client:
            info = client.info()
            found = client.hget(PREFIX + "meta", "format")
        if int(str(info["redis_version"]).split(".")[0]) < 7:
            raise MoodwireError(f"Redis at {self.address} is version {info['redis_version']}: use 7 or later")
        if info.get("cluster_enabled"):
            raise MoodwireError(f"Redis at {self.address} is a cluster: use a single server")
        if info.get("maxmemory") and info["maxmemory_policy"] != "noeviction":
            raise MoodwireError(
                f"Redis at {self.address} may evict counts (maxmemory-policy {info['maxmemory_policy']}): "
                "set maxmemory-policy noeviction"
            )
        self.check_format(found)

    def check_format(self, found: str | None) -> None:
        if found not in (None, "1", str(FORMAT)):
            raise MoodwireError(
                f"the store at {self.address} has format {found} and this version reads {FORMAT}: "
                "upgrade moodwire, or use another Redis database"
            )

    def damaged(self) -> MoodwireError:
        return MoodwireError(
            f"the store at {self.address} is damaged: restore a backup, or empty its database with "
            "FLUSHDB and let the workers rebuild it from Kafka"
        )
