"""Works through batches on every core. Threads are enough: the libraries work outside Python's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Batch = TypeVar("Batch")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_every_core(
    work: Callable[[int, Batch], Result],
    batches: Iterable[Batch],
    deliver: Callable[[Result], object],
) -> None:
    """`work` gets each batch with its number. Results are delivered in order, without waiting for input."""
    cores = usable_cores()
    pending: deque[Future[object]] = deque()

    def when_ready(result: Future[Result]) -> object:
        return deliver(result.result())

    with ThreadPoolExecutor(cores) as pool, ThreadPoolExecutor(1) as in_order:
        for number, batch in enumerate(batches):
            pending.append(in_order.submit(when_ready, pool.submit(work, number, batch)))
            while pending and (len(pending) > cores or pending[0].done()):
                pending.popleft().result()
    for future in pending:
        future.result()
