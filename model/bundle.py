"""A bundle: a folder with a manifest, an ONNX graph, a vocabulary and two tables. No pickle."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from .errors import ModelError
from .labels import Label

FORMAT = 2
SHIPPED = Path(__file__).parent / "shipped"
MANIFEST = "manifest.json"
FILES = ("network.onnx", "pieces.model", "vectors.npy", "votes.npy")
WORD_LIST = "words.txt"


class Detector(msgspec.Struct, frozen=True):
    """The columns of the vote table: a language tag such as `hi-Latn`, and its head start in votes."""

    tags: list[str]
    priors: list[int]


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    classes: list[Label]
    languages: list[str]
    """The detector's tags that get a sentiment."""
    normalisation: Literal["social", "letters"] = "social"
    vocabulary: Literal["pieces", "words"] = "pieces"
    """With `words`, the vectors are those of a word list, and the pieces serve only the detector."""
    max_words: int
    vector_scale: float = 1.0
    detector: Detector
    data: dict[str, int]
    """The rows of each corpus that the model learned from."""
    checksums: dict[str, str] = {}


class _Format(msgspec.Struct):
    format: int


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    graph: bytes
    pieces: bytes
    vectors: NDArray[np.int8]
    votes: NDArray[np.uint8]
    words: bytes = b""

    @property
    def model_id(self) -> str:
        return checksum(msgspec.json.encode(self.manifest))[:12]

    def files(self) -> dict[str, bytes]:
        return dict(
            zip(FILES, (self.graph, self.pieces, _to_npy(self.vectors), _to_npy(self.votes)), strict=True)
        ) | ({WORD_LIST: self.words} if self.words else {})


def read_bundle(model: str | Path | None) -> Bundle:
    """The bundle in a folder; the shipped one for None or `default`."""
    folder = SHIPPED if model in (None, "default") else Path(model)
    try:
        manifest = _read_manifest(folder)
        graph, pieces, vectors, votes = (_read_checked(folder, name, manifest) for name in FILES)
        words = _read_checked(folder, WORD_LIST, manifest) if manifest.vocabulary == "words" else b""
    except (OSError, msgspec.DecodeError) as error:
        raise _damaged(folder, str(error)) from error
    return Bundle(manifest, graph, pieces, np.load(io.BytesIO(vectors)), np.load(io.BytesIO(votes)), words)


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise ModelError(f"{folder} has no {MANIFEST}. Give a folder that moodwire train or export wrote.")
    content = (folder / MANIFEST).read_bytes()
    found = msgspec.json.decode(content, type=_Format).format
    if found != FORMAT:
        fix = "Upgrade moodwire" if found > FORMAT else "Train it again"
        raise ModelError(f"{folder} has format {found}; this version reads {FORMAT}. {fix}.")
    return msgspec.json.decode(content, type=Manifest)


def _read_checked(folder: Path, name: str, manifest: Manifest) -> bytes:
    content = (folder / name).read_bytes()
    if checksum(content) != manifest.checksums.get(name):
        raise _damaged(folder, f"{name} does not match its checksum")
    return content


def _damaged(folder: Path, cause: str) -> ModelError:
    fix = "Install moodwire again" if folder == SHIPPED else "Copy or export it again"
    return ModelError(f"The model in {folder} is damaged ({cause}). {fix}.")


def _to_npy(table: NDArray[np.integer]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(table))
    return buffer.getvalue()
