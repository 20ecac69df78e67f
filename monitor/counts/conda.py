"""Fetches a program from conda-forge, once."""

import asyncio
import logging
from pathlib import Path

from filelock import FileLock

from ...errors import MoodwireError

log = logging.getLogger(__name__)


def install_program(name: str, versions: str, cache: Path) -> Path:
    prefix, installed = cache / name, cache / f"{name}.installed"
    try:
        with FileLock(cache / f"{name}.lock"):
            if not installed.exists():
                log.info("no usable %s on PATH: fetching conda-forge's into %s", name, prefix)
                asyncio.run(_install(f"{name} {versions}", prefix, cache / "packages"))
                installed.touch()
    except Exception as error:  # rattler's errors have no common base.
        cause = str(error).strip().partition("\n")[0]
        raise MoodwireError(f"cannot fetch {name} ({cause}): install it and put it on PATH") from error
    return prefix / "bin" / name


async def _install(spec: str, prefix: Path, downloads: Path) -> None:
    import rattler  # Slow to load, and seldom needed.

    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)
