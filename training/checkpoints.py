"""Files in the work folder appear whole or not at all, so a stopped run resumes from them."""

import hashlib
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import torch
from torch import Tensor


@contextmanager
def replacing(path: Path) -> Generator[Path]:
    """A path to write, which takes the place of `path` once the block ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    yield partial
    partial.replace(path)


def settings_key(*settings: object) -> str:
    """Names a result after what it was made from, so that a changed recipe never reuses it."""
    return hashlib.sha256(msgspec.json.encode(settings)).hexdigest()[:8]


def cached_tensor(path: Path, compute: Callable[[], Tensor]) -> Tensor:
    if not path.exists():
        with replacing(path) as partial:
            torch.save(compute(), partial)
    return torch.load(path)
