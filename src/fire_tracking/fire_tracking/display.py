"""Progress bars and tables."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any


@contextmanager
def progress(title: str, total: int | None, done: int = 0) -> Iterator[Callable[..., None]]:
    """Gives a function to call after each step, with a note if wanted. Shown only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda note="": None
        return
    from rich import progress as bars
    from rich.console import Console

    title_column, note_column = (
        bars.TextColumn(text, markup=False)
        for text in ("{task.description}", "{task.fields[note]}")
    )
    columns = (
        title_column,
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        note_column,
    )
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=4
    ) as bar:
        task = bar.add_task(title, total=total, completed=done, note="")
        yield lambda note="": bar.update(task, advance=1, note=note)


def exhaust(title: str, steps: Iterable[object], total: int | None) -> None:
    with progress(title, total) as advance:
        for _ in steps:
            advance()


def table(rows: Mapping[str, Mapping[str, Any]], digits: int = 1) -> str:
    """Markdown, aligned so that it reads as plain text too."""

    def cell(value: Any) -> str:
        if isinstance(value, float):
            return "" if math.isnan(value) else f"{value:.{digits}f}"
        return str(value)

    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = [
        ["", *columns],
        *([name, *(cell(row.get(c, "")) for c in columns)] for name, row in rows.items()),
    ]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
