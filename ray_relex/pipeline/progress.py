"""How work tells of its progress. This one shows nothing; the command line has one that does."""

from collections.abc import Iterator
from contextlib import contextmanager

from ray_relex.distributed.work import Advance


class Progress:
    @contextmanager
    def task(self, title: str) -> Iterator[Advance]:
        yield lambda done, total: None

    def note(self, text: str, always: bool = False) -> None:
        """A note that is `always` shown appears in brief output too."""
