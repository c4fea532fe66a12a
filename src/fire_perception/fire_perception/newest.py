"""A hand-over between threads in which the newest item wins."""

import threading
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Newest(Generic[Item]):
    def __init__(self) -> None:
        self._item: Item | None = None
        self._ready = threading.Condition()
        self.dropped = 0

    def put(self, item: Item) -> None:
        with self._ready:
            self.dropped += self._item is not None
            self._item = item
            self._ready.notify()

    def take(self, timeout_s: float) -> Item | None:
        with self._ready:
            self._ready.wait_for(lambda: self._item is not None, timeout_s)
            item, self._item = self._item, None
            return item
