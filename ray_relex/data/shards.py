"""A validated corpus, stored as numbered Parquet files that workers take one at a time."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ray_relex.data.formats import parquet
from ray_relex.data.schema import Record, common_schema, concatenate, conform
from ray_relex.storage import Location

_FIRST_ROWS = 128


@dataclass(frozen=True)
class Shards:
    """`key` identifies the rows; `manifest` is what `write_shards` returned."""

    folder: Location
    key: str
    manifest: dict[str, Any]

    def __len__(self) -> int:
        return int(self.starts[-1])

    @property
    def sizes(self) -> list[int]:
        return list(self.manifest["sizes"])

    @cached_property
    def starts(self) -> np.ndarray:
        """The number of each shard's first row, then the number of rows."""
        return np.cumsum([0, *self.sizes])

    def read(self, index: int, columns: Iterable[str] | None = None) -> pa.Table:
        file = part(self.folder, index)
        if columns is not None:
            return parquet.read_table(file, list(dict.fromkeys(columns)))
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(self.manifest["schema"])))
        return conform(parquet.read_table(file), schema)

    def tables(self, columns: Iterable[str] | None = None) -> Iterator[pa.Table]:
        return (self.read(index, columns) for index in range(len(self.sizes)))

    def records(self, columns: Iterable[str]) -> Iterator[Record]:
        return (record for table in self.tables(columns) for record in table.to_pylist())

    def unwritten(self, folder: Location, ending: str) -> list[int]:
        """The shards that have no result in that folder yet."""
        written = {file.name for file in folder.children()}
        return [index for index in range(len(self.sizes)) if part(folder, index, ending).name not in written]

    def column(self, name: str) -> list[Any]:
        return [value for table in self.tables([name]) for value in table[name].to_pylist()]

    def locate(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each shard that has some of these rising row numbers, with their places in it."""
        for index, chosen in enumerate(np.split(rows, np.searchsorted(rows, self.starts[1:-1]))):
            if len(chosen):
                yield index, chosen - self.starts[index]

    def take(self, rows: np.ndarray, columns: Iterable[str]) -> Iterator[pa.Table]:
        return (self.read(index, columns).take(chosen) for index, chosen in self.locate(rows))

    def sample(self, count: int, seed: int) -> np.ndarray:
        """Up to `count` row numbers, drawn evenly and in rising order."""
        return np.sort(np.random.default_rng([seed, 3]).choice(len(self), min(count, len(self)), replace=False))


def part(folder: Location, index: int, ending: str = "parquet") -> Location:
    return folder / f"part-{index:06}.{ending}"


def write_shards(tables: Iterable[pa.Table], folder: Location, block_rows: int) -> dict[str, Any]:
    """Shards grow with the corpus up to `block_rows`, so that a small corpus is shared out too."""
    sizes: list[int] = []
    schema = pa.schema([])
    for shard in _cut(tables, block_rows):
        parquet.write_table(shard, part(folder, len(sizes)))
        sizes.append(len(shard))
        schema = common_schema([schema, shard.schema])
    return {"rows": sum(sizes), "sizes": sizes, "schema": base64.b64encode(schema.serialize()).decode()}


def _cut(tables: Iterable[pa.Table], block_rows: int) -> Iterator[pa.Table]:
    """Neighbouring pairs of one sentence stay together, so that it is encoded once."""
    waiting: pa.Table | None = None
    written = 0
    for table in tables:
        waiting = table if waiting is None else concatenate([waiting, table])
        while True:
            end = min(block_rows, max(_FIRST_ROWS, written // 16))
            text, limit = waiting["text"], end + 1024
            while end < min(len(waiting), limit) and text[end] == text[end - 1]:
                end += 1
            if end >= len(waiting):
                break
            yield waiting.slice(0, end)
            waiting, written = waiting.slice(end), written + end
    if waiting is not None:
        yield waiting
