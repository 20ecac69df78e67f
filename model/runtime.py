"""Runs a bundle's graph in ONNX Runtime, and knows which device it really got."""

import contextlib
import ctypes
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .errors import ModelError
from .steps import like_lengths

Device = Literal["auto", "cpu", "cuda"]

_CUDA = "CUDAExecutionProvider"
_log = logging.getLogger(__name__)


class Runtime:
    """The graph takes a table of word vectors, and ids into it as (step, post).

    Posts are padded at the start with a row of zeros, which must leave the answer as it is. A GPU runs
    `cuda_graph`, where there is one.
    """

    def __init__(
        self, graph: bytes, device: Device = "cpu", threads: int = 1, cuda_graph: bytes | None = None
    ) -> None:
        if device not in ("auto", "cpu", "cuda"):
            raise ModelError(f"There is no device {device!r}. Use auto, cpu or cuda.")
        self.device: Literal["cpu", "cuda"] = "cpu"
        if device == "cuda" or (device == "auto" and _has_cuda_extra() and _has_gpu()):
            try:
                self._session = _cuda_session(cuda_graph or graph, threads)
                self.device = "cuda"
            except ModelError as error:
                if device == "cuda":
                    raise
                _log.warning("Running on the CPU. %s", error)
        if self.device == "cpu":
            self._session = _session(graph, threads, "CPUExecutionProvider")

    def batches(self, lengths: NDArray[np.int64]) -> Iterator[NDArray[np.int64]]:
        """Rows of like length: few enough for a CPU's cache, or enough to fill a GPU."""
        if self.device == "cpu":
            return like_lengths(lengths, max_cells=12_288, step_posts=32)
        return like_lengths(lengths, max_cells=524_288, step_posts=8192)

    def probabilities(
        self, vectors: NDArray[np.float32], batches: Iterable[NDArray[np.int64]]
    ) -> list[NDArray[np.float32]]:
        """A GPU gets the table once and then only ids, and runs a batch while `batches` makes the next."""
        table = _onnxruntime().OrtValue.ortvalue_from_numpy(vectors, self.device)

        def run(ids: NDArray[np.int64]) -> NDArray[np.float32]:
            return self._session.run(None, {"vectors": table, "ids": ids})[0]

        if self.device == "cpu":
            return list(map(run, batches))
        with ThreadPoolExecutor(1) as card:
            return list(card.map(run, batches))


def _has_cuda_extra() -> bool:
    """The extra is NVIDIA's libraries, and cuDNN is the one that has the LSTM."""
    return bool(find_spec("nvidia") and find_spec("nvidia.cudnn"))


def _has_gpu() -> bool:
    """Asks the driver, because ONNX Runtime lists CUDA as available on any machine."""
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def _cuda_session(graph: bytes, threads: int) -> Any:
    if not _has_gpu():
        raise ModelError(
            "CUDA was asked for, but there is no NVIDIA GPU and driver. Use --device cpu or auto."
        )
    fix = "Install moodwire[cuda], or use --device cpu."
    try:
        with contextlib.redirect_stdout(sys.stderr):  # It prints what it cannot find.
            _onnxruntime().preload_dlls()
        # TF32 would round the sums, and a GPU worker would disagree with a CPU one.
        session = _session(graph, threads, (_CUDA, {"use_tf32": 0}))
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise ModelError(f"CUDA did not load ({' '.join(str(error).split())}). {fix}") from error
    if {part.ep_name for part in session.get_provider_graph_assignment_info()} != {_CUDA}:
        raise ModelError(f"ONNX Runtime did not put the LSTM on the GPU. {fix}")
    return session


def _session(graph: bytes, threads: int, provider: object) -> Any:
    onnxruntime = _onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Every batch has a new shape, and a memory plan kept for each would grow without end.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    return onnxruntime.InferenceSession(graph, options, providers=[provider], enable_fallback=0)


def _onnxruntime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime
