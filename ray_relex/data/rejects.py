"""Bad rows of a large corpus: set aside with their reasons, up to a limit."""

import io
import json
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from types import TracebackType
from typing import Any

from ray_relex.data.formats.raw import Raw
from ray_relex.errors import InputError
from ray_relex.storage import Location

LARGE_CORPUS = 1000


class HopelessError(Exception):
    """So many rows are bad that the driver will refuse the input."""


def _is_hopeless(bad: int, accepted: int, max_share: float) -> bool:
    """When most rows are bad the whole input is wrong, and reading on would only waste time."""
    return bad >= LARGE_CORPUS and bad / (bad + accepted) > max(0.5, max_share)


class Spool:
    """The bad rows of one block, for `Rejects.replay`. An input's first block has a `max_share`, and may give up."""

    def __init__(self, file: Location, max_share: float | None) -> None:
        self._file, self._max_share = file, max_share
        self.count = 0
        self.accepted = 0
        self.first = ""

    def __enter__(self) -> Spool:
        self._stack = ExitStack()
        return self

    def add(self, file: Location | str, row: Raw, reason: str) -> None:
        if not self.count:
            self.first = f"{file}, {row.place}: {reason}"
            self._stream = self._stack.enter_context(self._file.create())
        self.count += 1
        entry = [self.accepted, str(file), row.place, row.values, reason]
        self._stream.write(json.dumps(entry, default=str).encode() + b"\n")
        if self._max_share is not None and _is_hopeless(self.count, self.accepted, self._max_share):
            raise HopelessError

    def __exit__(self, kind: Any, error: BaseException | None, trace: TracebackType | None) -> None:
        self._stack.__exit__(kind, error, trace)


class Rejects:
    """Collects bad rows while reading. On leaving the block, writes them to `file` and judges their share."""

    def __init__(self, file: Location, max_share: float) -> None:
        self.file = file
        self.max_share = max_share
        self.count = 0
        self.accepted = 0
        self._first = ""

    def __enter__(self) -> Rejects:
        self._spool = tempfile.TemporaryFile()
        return self

    def add(self, file: Location | str, row: Raw, reason: str) -> None:
        self.count += 1
        self._first = self._first or f"{file}, {row.place}: {reason}"
        entry = {"file": str(file), "place": row.place, "reason": reason, "row": row.values}
        self._spool.write(json.dumps(entry, default=str).encode() + b"\n")
        if _is_hopeless(self.count, self.accepted, self.max_share):
            raise self._too_many()

    def replay(self, spool: Location, bad: int, accepted: int, moved: Callable[[str], str]) -> None:
        """Take in a block that had these numbers of rows. `moved` turns its places into its file's."""
        before = self.accepted
        if bad:
            with io.BufferedReader(spool.open()) as lines:
                for earlier, file, place, values, reason in map(json.loads, lines):
                    self.accepted = before + earlier
                    self.add(file, Raw(moved(place), values), reason)
        self.accepted = before + accepted

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._spool:
            if not self.count:
                self.file.delete()
                return
            if error is None and self.count + self.accepted < LARGE_CORPUS:
                more = f" ({self.count - 1} more rows are bad)" if self.count > 1 else ""
                raise InputError(self._first + more)
            self._spool.seek(0)
            with self.file.create() as stream:
                shutil.copyfileobj(self._spool, stream)
        if error is None and (self._share > self.max_share or not self.accepted):
            raise self._too_many()

    @property
    def _share(self) -> float:
        return self.count / (self.count + self.accepted)

    def _too_many(self) -> InputError:
        return InputError(
            f"{self.count:,} of the {self.count + self.accepted:,} rows read are bad, and "
            f"corpus.max_bad_share allows {self.max_share:.1%}. All are listed in {self.file}. "
            f"The first is {self._first}"
        )
