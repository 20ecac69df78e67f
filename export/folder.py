"""Writes a bundle's folder."""

import tempfile
from pathlib import Path

import msgspec

from ..model.bundle import FILES, MANIFEST, Bundle
from ..model.errors import ModelError


def check_destination(folder: Path) -> None:
    """Refuses a place that holds files and no bundle: one of them might be overwritten."""
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not is_free and not all((folder / name).is_file() for name in (MANIFEST, *FILES)):
        raise ModelError(f"{folder} holds something other than a model. Give --out a new or empty folder.")


def write_bundle(bundle: Bundle, folder: Path) -> None:
    """Every file is written before any is moved in, so a full disk leaves the old bundle whole."""
    check_destination(folder)
    files = bundle.files() | {MANIFEST: msgspec.json.format(msgspec.json.encode(bundle.manifest)) + b"\n"}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            for name, content in files.items():
                (Path(scratch) / name).write_bytes(content)
            for name in files:
                (Path(scratch) / name).replace(folder / name)
    except OSError as error:
        raise ModelError(f"Cannot write {folder} ({error.strerror}). Give --out another folder.") from error
