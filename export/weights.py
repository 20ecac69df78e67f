"""A model at full precision, as training leaves it, and the way to and from a bundle."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from ..model.bundle import Bundle, Manifest, checksum, model_id
from ..model.errors import ModelError
from ..model.lstm import Lstm, Network
from .graph import read_graphs, write_graphs
from .parity import check_parity

_INT8_MAX = 127
_FILE = "weights.pt"


@dataclass(frozen=True)
class Exporter:
    """How one kind of network becomes a bundle's graphs, by file name, and comes back from them."""

    write: Callable[[Any], dict[str, bytes]]
    read: Callable[[Mapping[str, bytes]], Network]


LSTM = Exporter(write_graphs, read_graphs)


@dataclass(frozen=True)
class Weights:
    manifest: Manifest
    network: Network
    pieces: bytes
    vectors: NDArray[np.float32]
    language_scores: NDArray[np.uint8]
    words: bytes = b""
    exporter: Exporter = LSTM

    def to_bundle(self) -> Bundle:
        """The word table becomes int8. Activations stay float32, or a score would depend on its batch."""
        graphs = self.exporter.write(self.network)
        check_parity(self.network, graphs)
        scale = float(np.abs(self.vectors).max()) / _INT8_MAX
        vectors = np.rint(self.vectors / scale).astype(np.int8)
        bundle = Bundle(self.manifest, graphs, self.pieces, vectors, self.language_scores, self.words)
        checksums = {name: checksum(content) for name, content in bundle.files().items()}
        manifest = msgspec.structs.replace(self.manifest, vector_scale=scale, checksums=checksums)
        return replace(bundle, manifest=manifest, model_id=model_id(msgspec.json.encode(manifest)))

    @classmethod
    def from_bundle(cls, bundle: Bundle, exporter: Exporter = LSTM) -> "Weights":
        vectors = bundle.vectors * np.float32(bundle.manifest.vector_scale)
        network = exporter.read(bundle.graphs)
        return cls(
            bundle.manifest, network, bundle.pieces, vectors, bundle.language_scores, bundle.words, exporter
        )

    def save(self, work: Path) -> None:
        parts = {
            "manifest": msgspec.json.encode(self.manifest),
            "network": self.network.state_dict(),
            "pieces": self.pieces,
            "vectors": torch.tensor(self.vectors),
            "language_scores": torch.tensor(self.language_scores),
        }
        partial = work / f"{_FILE}.partial"
        torch.save(parts, partial)
        partial.replace(work / _FILE)

    @classmethod
    def load(cls, work: Path) -> "Weights":
        path = work / _FILE
        if not path.is_file():
            raise ModelError(f"There is no {path}. Let moodwire train finish with the same --work first.")
        parts = torch.load(path, map_location="cpu")
        manifest = msgspec.json.decode(parts["manifest"], type=Manifest)
        network = Lstm.from_state(parts["network"])
        return cls(
            manifest, network, parts["pieces"], parts["vectors"].numpy(), parts["language_scores"].numpy()
        )
