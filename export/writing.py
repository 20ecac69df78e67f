"""Turns trained weights into a bundle on disk, once the served model is shown to agree with torch."""

import tempfile
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..model.bundle import FILES, MANIFEST, Bundle, checksum
from ..model.errors import ModelError
from ..model.networks.bilstm import BiLstm
from .graph import write_graph
from .parity import check_parity

_INT8_MAX = 127


def with_weights(bundle: Bundle, vectors: NDArray[np.float32], network: BiLstm) -> Bundle:
    """`bundle` with this word table, as int8, and this network. Activations stay float32."""
    graph = write_graph(network)
    check_parity(network, graph)
    scale = float(np.abs(vectors).max()) / _INT8_MAX
    manifest = msgspec.structs.replace(bundle.manifest, vector_scale=scale)
    return replace(bundle, manifest=manifest, graph=graph, vectors=np.rint(vectors / scale).astype(np.int8))


def check_destination(folder: Path) -> None:
    """Refuses a folder that holds anything but a bundle, since writing replaces it."""
    if folder.exists() and not (
        folder.is_dir() and {path.name for path in folder.iterdir()} <= {MANIFEST, *FILES}
    ):
        raise ModelError(f"{folder} holds files that are not a model's. Give a new or empty folder.")


def write_bundle(bundle: Bundle, folder: Path) -> None:
    """Every file is written before any is moved in, so a full disk leaves the old bundle whole."""
    check_destination(folder)
    files = bundle.files()
    checksums = {name: checksum(content) for name, content in files.items()}
    manifest = msgspec.json.encode(msgspec.structs.replace(bundle.manifest, checksums=checksums))
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".bundle-") as scratch:
        for name, content in (files | {MANIFEST: msgspec.json.format(manifest) + b"\n"}).items():
            (Path(scratch) / name).write_bytes(content)
        for name in (*files, MANIFEST):
            (Path(scratch) / name).replace(folder / name)
