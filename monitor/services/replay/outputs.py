"""Files that replace those of an earlier run all together, or not at all."""

import os
import shutil
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO


@contextmanager
def replacing(folder: Path) -> Generator[Callable[[str], IO[bytes]]]:
    """Gives what opens a new file by name. The files appear in `folder` only once the block has ended well.

    Until then they have no name on disk, so a process that is killed leaves nothing of them.
    """
    files: dict[str, IO[bytes]] = {}
    with ExitStack() as stack:

        def create(name: str) -> IO[bytes]:
            files[name] = stack.enter_context(_nameless(folder))
            return files[name]

        yield create
        staged = {name: folder / f".{name}.new" for name in files}
        for name, file in files.items():
            if (folder / name).is_dir():
                raise IsADirectoryError(f"{name} is a folder")
            file.flush()
            os.fsync(file.fileno())
        for name, file in files.items():
            stack.callback(staged[name].unlink, missing_ok=True)
            _name(file, staged[name])
        for name, path in staged.items():
            path.replace(folder / name)


def _nameless(folder: Path) -> IO[bytes]:
    # TemporaryFile forbids giving its file a name later, which Linux can otherwise do at no cost.
    with suppress(AttributeError, OSError):
        return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    return TemporaryFile(dir=folder)


def _name(file: IO[bytes], path: Path) -> None:
    path.unlink(missing_ok=True)
    try:
        # Only with a `dir_fd` does Python call linkat, which follows the link. An absolute path ignores it.
        os.link(f"/proc/self/fd/{file.fileno()}", path.absolute(), src_dir_fd=file.fileno())
    except (OSError, NotImplementedError):
        file.seek(0)
        with path.open("wb") as copy:
            shutil.copyfileobj(file, copy)
