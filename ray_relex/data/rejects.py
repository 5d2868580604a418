"""Bad rows of a large corpus: set aside with their reasons, up to a limit."""

import json
import shutil
import tempfile
from types import TracebackType

from ray_relex.data.formats.raw import Raw
from ray_relex.errors import InputError
from ray_relex.storage import Location

LARGE_CORPUS = 1000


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

    def add(self, file: Location, row: Raw, reason: str) -> None:
        self.count += 1
        self._first = self._first or f"{file}, {row.place}: {reason}"
        entry = {"file": str(file), "place": row.place, "reason": reason, "row": row.values}
        self._spool.write(json.dumps(entry, default=str).encode() + b"\n")
        # When most rows are bad the whole input is wrong, and reading on would only waste time.
        if self.count >= LARGE_CORPUS and self._share > max(0.5, self.max_share):
            raise self._too_many()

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
