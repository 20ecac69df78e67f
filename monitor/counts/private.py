"""A real Redis for one `watch`: it listens on a socket file only, and keeps its data in a folder."""

import errno
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from ...errors import MoodwireError
from .conda import install_program
from .connection import Connection, StoreUnavailable
from .purging import is_rewriting, purge

_SOCKET = "redis.sock"
_SETTINGS = (
    f"--port 0 --unixsocket {_SOCKET} --unixsocketperm 700 --appendonly yes --maxmemory-policy noeviction"
)
_FULL_UNDER_BYTES = 1 << 20
_PARTING_S = 30


@dataclass(frozen=True)
class PrivateRedis:
    connection: Connection
    folder: Path
    socket_path: str

    def explain(self, error: StoreUnavailable) -> Exception:
        """The reason to wait for it. Raises if it has stopped."""
        full = _full_disk(self.folder)
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(self.socket_path) in (errno.ECONNREFUSED, errno.ENOENT):
                cause = full or f"see {self.folder / 'redis.log'}"
                raise MoodwireError(f"the private Redis stopped ({cause}): start again to go on") from error
        return full or MoodwireError("the private Redis does not answer")


@contextmanager
def private_redis(folder: Path, on_start: Callable[[], None] = lambda: None) -> Generator[PrivateRedis]:
    """`on_start` is called after any download, just before there is a server that must be stopped."""
    if sys.platform == "win32":
        raise MoodwireError(
            "this command needs Redis, which does not run on Windows: run it in WSL (`wsl --install`), "
            "or open files here with `moodwire explore` or `moodwire replay`"
        )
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
        socket_path = f"{short}/data/{_SOCKET}"
        connection = Connection(f"unix://{socket_path}")
        # If an earlier run was killed, its Redis is still there and still owns the files.
        program = None if _answers(connection) else _program()
        on_start()
        server = _start(program, folder, connection) if program else None
        try:
            yield PrivateRedis(connection, folder, socket_path)
        finally:
            _stop(connection, server)


def _stop(connection: Connection, server: subprocess.Popen[bytes] | None) -> None:
    with suppress(StoreUnavailable):
        _finish_rewrite(connection)
        purge(connection, deleted_before_s=sys.maxsize)  # No deleted post stays in the folder.
        _finish_rewrite(connection)
    with suppress(StoreUnavailable), connection.client() as client:
        client.shutdown(nosave=True, force=True)  # It still syncs its append-only file.
    if server:
        try:
            server.wait(_PARTING_S)
        except subprocess.TimeoutExpired:
            server.kill()


def _finish_rewrite(connection: Connection) -> None:
    deadline_s = time.monotonic() + _PARTING_S
    while is_rewriting(connection) and time.monotonic() < deadline_s:
        time.sleep(0.02)


def _full_disk(folder: Path) -> MoodwireError | None:
    if shutil.disk_usage(folder).free < _FULL_UNDER_BYTES:
        return MoodwireError(f"the disk that holds {folder} is full: free some space")
    return None


def _answers(connection: Connection) -> bool:
    with suppress(StoreUnavailable), connection.client() as client:
        return client.ping()
    return False


def _start(program: str, folder: Path, connection: Connection) -> subprocess.Popen[bytes]:
    server = subprocess.Popen(
        [program, *_SETTINGS.split(), "--save", "", "--logfile", "redis.log"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C must not stop it before the last batch is stored.
    )
    while not _answers(connection):
        if server.poll() is not None:
            raise _full_disk(folder) or MoodwireError(f"Redis did not start: see {folder / 'redis.log'}")
        time.sleep(0.02)
    return server


def _program() -> str:
    for found in filter(None, map(shutil.which, ["redis-server", "valkey-server"])):
        version = subprocess.run([found, "--version"], capture_output=True, text=True, check=False).stdout
        if not re.search(r"Redis server v=[0-6]\.", version):
            return found
    return str(install_program("redis-server", ">=8,<9", user_cache_path("moodwire")))
