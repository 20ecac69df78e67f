"""Finds a bundle and loads its SentencePiece model, which takes half of a start, while other things go on.

The library builds its trie outside Python's lock. This module imports nothing slow, so that a command can
begin that before it imports polars and numpy.
"""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

SHIPPED = Path(__file__).parent / "shipped"
PIECES = "pieces.model"
_LOCK = threading.Lock()


def bundle_folder(model: str | Path | None) -> Path:
    return SHIPPED if model in (None, "default") else Path(model)


def preload_tokenizer(model: str | Path | None) -> None:
    """Returns at once. What is wrong with a bundle is for `read_bundle` to say."""
    with suppress(OSError):
        loading_tokenizer((bundle_folder(model) / PIECES).read_bytes())


def loading_tokenizer(pieces: bytes) -> Future[Any]:
    with _LOCK:
        return _begin_loading(pieces)


@lru_cache(maxsize=1)
def _begin_loading(pieces: bytes) -> Future[Any]:
    import sentencepiece

    library: Any = sentencepiece
    thread = ThreadPoolExecutor(1)
    loading = thread.submit(library.SentencePieceProcessor, model_proto=pieces)
    thread.shutdown(wait=False)
    return loading
