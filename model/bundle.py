"""A bundle: a folder with a manifest, ONNX graphs, a vocabulary and two tables. No pickle."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from .errors import ModelError
from .labels import Label
from .loading import PIECES, SHIPPED, bundle_folder

FORMAT = 3
# Format 2 splits text in its own way, which pieces.py keeps, and its manifest need not name the network.
_OLDEST_FORMAT = 2
MANIFEST = "manifest.json"
FILES = ("network.onnx", PIECES, "vectors.npy", "votes.npy")
WORD_LIST = "words.txt"
TONE_GRAPH, TARGET_GRAPH = FILES[0], "target.onnx"
CUDA_GRAPHS = {TONE_GRAPH: "network.cuda.onnx", TARGET_GRAPH: "target.cuda.onnx"}
"""Each graph's twin for a GPU, with the same weights. A bundle without one runs the graph itself there."""


class Detector(msgspec.Struct, frozen=True):
    """The columns of the language scores: a tag such as `hi-Latn`, and the score that it starts with."""

    tags: list[str]
    priors: list[int]


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    network: Literal["tone", "target", "paper"] = "tone"
    """An LSTM for the tone; one that also gives the attitude to a target; or one of the papers' networks."""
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
    graphs: dict[str, bytes]
    """By file name."""
    pieces: bytes
    vectors: NDArray[np.int8]
    language_scores: NDArray[np.uint8]
    words: bytes = b""
    model_id: str = ""

    def files(self) -> dict[str, bytes]:
        tables = dict(
            zip(FILES[1:], (self.pieces, _to_npy(self.vectors), _to_npy(self.language_scores)), strict=True)
        )
        return self.graphs | tables | ({WORD_LIST: self.words} if self.words else {})


def read_bundle(model: str | Path | None) -> Bundle:
    """The bundle in a folder; the shipped one for None or `default`."""
    folder = bundle_folder(model)
    try:
        manifest, name = _read_manifest(folder)
        pieces, vectors, scores = (_read_checked(folder, file, manifest) for file in FILES[1:])
        needed = [TONE_GRAPH, TARGET_GRAPH] if manifest.network == "target" else [TONE_GRAPH]
        twins = [file for file in CUDA_GRAPHS.values() if file in manifest.checksums]
        graphs = {file: _read_checked(folder, file, manifest) for file in needed + twins}
        words = _read_checked(folder, WORD_LIST, manifest) if manifest.vocabulary == "words" else b""
    except (OSError, msgspec.DecodeError) as error:
        raise _damaged(folder, str(error)) from error
    return Bundle(manifest, graphs, pieces, _from_npy(vectors), _from_npy(scores), words, name)


def model_id(manifest_json: bytes) -> str:
    """Names a model after its manifest, which holds every file's checksum. White space does not count."""
    return checksum(msgspec.json.format(manifest_json, indent=-1))[:12]


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_manifest(folder: Path) -> tuple[Manifest, str]:
    if not (folder / MANIFEST).is_file():
        raise ModelError(f"{folder} has no {MANIFEST}. Give a folder that moodwire train or export wrote.")
    content = (folder / MANIFEST).read_bytes()
    found = msgspec.json.decode(content, type=_Format).format
    if not _OLDEST_FORMAT <= found <= FORMAT:
        fix = "Upgrade moodwire" if found > FORMAT else "Train it again"
        raise ModelError(
            f"{folder} has format {found}; this version reads {_OLDEST_FORMAT} to {FORMAT}. {fix}."
        )
    manifest = msgspec.json.decode(content, type=Manifest)
    if found == _OLDEST_FORMAT and manifest.vocabulary == "words":
        manifest = msgspec.structs.replace(manifest, network="paper")
    return manifest, model_id(content)


def _read_checked(folder: Path, name: str, manifest: Manifest) -> bytes:
    content = (folder / name).read_bytes()
    if checksum(content) != manifest.checksums.get(name):
        raise _damaged(folder, f"{name} does not match its checksum")
    return content


def _damaged(folder: Path, cause: str) -> ModelError:
    fix = "Install moodwire again" if folder == SHIPPED else "Copy or export it again"
    return ModelError(f"The model in {folder} is damaged ({cause}). {fix}.")


def _from_npy(content: bytes) -> NDArray[Any]:
    return np.load(io.BytesIO(content))


def _to_npy(table: NDArray[np.integer]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(table))
    return buffer.getvalue()
