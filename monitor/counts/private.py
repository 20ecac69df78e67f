"""A real Redis for one `watch`: it listens on a socket file only, and keeps its data in a folder."""

import re
import shutil
import subprocess
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from ...errors import MoodwireError
from .conda import install_program
from .connection import Connection, StoreUnavailable

_SOCKET = "redis.sock"
_SETTINGS = (
    f"--port 0 --unixsocket {_SOCKET} --unixsocketperm 700 --appendonly yes --maxmemory-policy noeviction"
)


@contextmanager
def private_redis(folder: Path) -> Generator[Connection]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(folder / "lock").acquire(blocking=False)
    except Timeout:
        raise MoodwireError(
            f"another moodwire is using {folder}: stop it, or choose another --data-dir"
        ) from None
    except OSError as error:
        raise MoodwireError(
            f"cannot keep data in {folder}: {error.strerror}; choose another --data-dir"
        ) from None
    with lock, TemporaryDirectory(prefix="moodwire-") as short:
        # A socket's path may have only about 100 characters, so it is reached through a link.
        (Path(short) / "data").symlink_to(folder.resolve())
        connection = Connection(f"unix://{short}/data/{_SOCKET}")
        # If an earlier run was killed, its Redis is still there and still owns the files.
        server = None if _answers(connection) else _start(folder, connection)
        try:
            yield connection
        finally:
            with suppress(StoreUnavailable), connection.client() as client:
                client.shutdown(nosave=True)  # It still syncs its append-only file.
            if server:
                server.wait()


def _answers(connection: Connection) -> bool:
    with suppress(StoreUnavailable), connection.client() as client:
        return client.ping()
    return False


def _start(folder: Path, connection: Connection) -> subprocess.Popen[bytes]:
    server = subprocess.Popen(
        [_program(), *_SETTINGS.split(), "--save", "", "--logfile", "redis.log"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C must not stop it before the last batch is stored.
    )
    while not _answers(connection):
        if server.poll() is not None:
            raise MoodwireError(f"Redis did not start: see {folder / 'redis.log'}")
        time.sleep(0.02)
    return server


def _program() -> str:
    for found in filter(None, map(shutil.which, ["redis-server", "valkey-server"])):
        version = subprocess.run([found, "--version"], capture_output=True, text=True, check=False).stdout
        if not re.search(r"Redis server v=[0-6]\.", version):
            return found
    return str(install_program("redis-server", ">=8,<9", user_cache_path("moodwire")))
