"""How long each stage takes. It is only reported: no result depends on it."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    def __init__(self) -> None:
        self.totals_s: dict[str, float] = defaultdict(float)
        # Means over about the last twenty calls.
        self.recent_s: dict[str, float] = {}

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start_s = time.perf_counter()
        try:
            yield
        finally:
            taken_s = time.perf_counter() - start_s
            self.totals_s[stage] += taken_s
            self.recent_s[stage] = 0.95 * self.recent_s.get(stage, taken_s) + 0.05 * taken_s

    def ms_per_frame(self, frames: int) -> dict[str, float]:
        return {
            stage: round(1e3 * total / max(frames, 1), 3) for stage, total in self.totals_s.items()
        }
