"""Detecting several frames of a recording at once, with the results still in order."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from fire_perception.settings import DetectorSettings

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 4


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_count(settings: DetectorSettings) -> int:
    """Whole frames side by side use the cores better than one frame split among them."""
    return 1 if settings.tiles_per_frame else min(settings.threads or _usable_cores(), MAX_WORKERS)


def in_parallel(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[Result, None, None]:
    """If `items` raises, the results of those before it come first."""
    if workers == 1:
        yield from map(work, items)
        return
    pending: deque[Future[Result]] = deque()
    failure, remaining = None, iter(items)
    with ThreadPoolExecutor(workers) as pool:
        while True:
            try:
                pending.append(pool.submit(work, next(remaining)))
            except Exception as error:
                failure = error
                break
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    if not isinstance(failure, StopIteration):
        raise failure
