"""What a worker does with one block of an input: validates its rows and writes them as shards."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, count, islice
from typing import Any

import numpy as np
import pyarrow as pa

from ray_relex.data.batches import Extent
from ray_relex.data.blocks import Block
from ray_relex.data.checks import Check
from ray_relex.data.files import UnreadableError
from ray_relex.data.findings import Findings
from ray_relex.data.formats import parquet
from ray_relex.data.ids import TableIds, changes, with_copies
from ray_relex.data.reading import Reader
from ray_relex.data.rejects import HopelessError, Spool
from ray_relex.data.schema import without
from ray_relex.data.shards import SCRATCH, cut, write_parts
from ray_relex.errors import InputError
from ray_relex.storage import Location

GROUP_SHARDS = 64


@dataclass(frozen=True)
class BlockWork:
    """With a `max_bad_share`, bad rows are set aside. The columns in `drop` are validated, but not stored."""

    folder: Location
    checks: Sequence[Check]
    block_rows: int
    max_bad_share: float | None = None
    drop: Sequence[str] = ()
    encoding: str = "utf-8"

    def read(self, number: int, block: Block, tell: Callable[[int], None] | None = None) -> dict[str, Any]:
        """A fault in the rows is part of the summary: only the driver knows its line, and whether it is the first.

        `tell` is given the number of rows read so far.
        """
        name, extent, findings = f"{number:06}-{block[0].start}", Extent(), Findings()
        summary: dict[str, Any] = {"name": name, "groups": [], "error": None}
        with Spool(self.rejects_of(name), None if number else self.max_bad_share) as spool:
            # A block that may have begun inside a row reads on past a fault, to find where the next one begins.
            is_strict = self.max_bad_share is None and block[0].aligned
            reader = Reader(self.checks, None if is_strict else spool, self.encoding)

            def tables() -> Iterator[pa.Table]:
                for table in chain.from_iterable(reader.tables(piece, findings, extent) for piece in block):
                    if tell:
                        tell(reader.accepted)
                    yield without(table, self.drop)

            try:
                summary["groups"] = list(self._write(cut(tables(), self.block_rows, grow=not number), name))
            except HopelessError:
                pass
            except UnreadableError:
                raise
            except InputError as error:
                summary["error"] = str(error)
        if self.max_bad_share is None:
            summary["error"] = spool.first or summary["error"]
        counts = {"accepted": reader.accepted, "rejected": spool.count}
        return summary | counts | asdict(extent) | {"findings": findings.as_json()}

    def rejects_of(self, name: str) -> Location:
        return self.folder / SCRATCH / "rejects" / f"{name}.jsonl"

    def ids_of(self, name: str) -> Location:
        return self.folder / SCRATCH / "ids" / f"{name}.bin"

    def mend_ids(self, group: dict[str, Any], number: int, renumbered: Sequence[Location]) -> dict[str, Any]:
        """Rewrite the shards of a group that has later copies of other groups' pairs."""
        copies, starts = changes(renumbered, number), np.cumsum([0, *group["sizes"]])
        parts = np.split(copies, np.searchsorted(copies["row"], starts[1:-1]))
        for name, start, some in zip(group["files"], starts[:-1], parts, strict=True):
            if len(some):
                table = with_copies(parquet.read_table(self.folder / name), some["row"] - start, some["copy"])
                parquet.write_table(table, self.folder / name)
        return {}

    def _write(self, shards: Iterator[pa.Table], name: str) -> Iterator[dict[str, Any]]:
        """A manifest for each group of shards. Groups bound the memory that ids take, however long the block."""
        for group in (f"{name}-{number}" for number in count()):
            ids = TableIds()
            manifest = write_parts(map(ids.fill, islice(shards, GROUP_SHARDS)), self.folder, group)
            if not manifest["rows"]:
                return
            yield manifest | {"name": group, "derived": ids.save(self.ids_of(group))}
