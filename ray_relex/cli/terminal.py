"""Progress on standard error: bars in a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.progress import Progress as Bar

from ray_relex.distributed.work import Advance
from ray_relex.errors import redacted
from ray_relex.pipeline.progress import Progress

_SECONDS_BETWEEN_LINES = 30


class Terminal(Progress):
    """A `brief` one leaves no line behind for a finished task."""

    def __init__(self, brief: bool = False) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._brief = brief

    @contextmanager
    def task(self, title: str) -> Iterator[Advance]:
        started = last_line = time.monotonic()
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[count]}"),
        )
        interactive = self._console.is_terminal
        with Bar(
            *columns,
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=self._console,
            transient=True,
            disable=not interactive,
        ) as bar:
            task = bar.add_task(title, total=None, count="")

            def advance(done: int, total: int) -> None:
                nonlocal last_line
                count = f"{done:,} of {total:,}" if total else f"{done:,}"
                bar.update(task, completed=done, total=total or None, count=count)
                if not interactive and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                    last_line = time.monotonic()
                    self._console.print(f"{title}: {count}")

            yield advance
        self.note(f"{title}: {time.monotonic() - started:.1f} s")

    def note(self, text: str, always: bool = False) -> None:
        if always or not self._brief:
            self._console.print(redacted(text))
