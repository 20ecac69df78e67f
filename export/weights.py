"""A model at full precision, as training leaves it, and the way to and from a bundle."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from ..model.bundle import Bundle, Manifest, checksum
from ..model.errors import ModelError
from ..model.networks.lstm import Lstm
from ..model.networks.recurrent import Recurrent
from .graph import read_graph, write_graph
from .parity import check_parity
from .traced import read_traced, write_traced

_INT8_MAX = 127
_FILE = "weights.pt"


@dataclass(frozen=True)
class Weights:
    manifest: Manifest
    network: Lstm | Recurrent
    pieces: bytes
    vectors: NDArray[np.float32]
    votes: NDArray[np.uint8]
    words: bytes = b""

    def to_bundle(self) -> Bundle:
        """The word table becomes int8. Activations stay float32, or a score would depend on its batch."""
        graph = write_graph(self.network) if isinstance(self.network, Lstm) else write_traced(self.network)
        check_parity(self.network, graph)
        scale = float(np.abs(self.vectors).max()) / _INT8_MAX
        vectors = np.rint(self.vectors / scale).astype(np.int8)
        bundle = Bundle(self.manifest, graph, self.pieces, vectors, self.votes, self.words)
        checksums = {name: checksum(content) for name, content in bundle.files().items()}
        manifest = msgspec.structs.replace(self.manifest, vector_scale=scale, checksums=checksums)
        return replace(bundle, manifest=manifest)

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> "Weights":
        vectors = bundle.vectors * np.float32(bundle.manifest.vector_scale)
        network = read_traced(bundle.graph) if bundle.words else read_graph(bundle.graph)
        return cls(bundle.manifest, network, bundle.pieces, vectors, bundle.votes, bundle.words)

    def save(self, work: Path) -> None:
        parts = {
            "manifest": msgspec.json.encode(self.manifest),
            "network": self.network.state_dict(),
            "pieces": self.pieces,
            "vectors": torch.tensor(self.vectors),
            "votes": torch.tensor(self.votes),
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
        return cls(manifest, network, parts["pieces"], parts["vectors"].numpy(), parts["votes"].numpy())
