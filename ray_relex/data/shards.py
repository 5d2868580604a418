"""A validated corpus, stored as numbered Parquet files that workers take one at a time."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ray_relex.data.formats import parquet
from ray_relex.data.schema import Record, common_schema, concatenate, conform
from ray_relex.storage import Location

SCRATCH = "scratch"  # In a stage's folder, what is needed only until the stage ends.
_FIRST_ROWS = 128
_SAMPLED_SHARDS = 64


@dataclass(frozen=True)
class Shards:
    """`key` identifies the rows; `manifest` is what `write_shards` or `join_manifests` returned."""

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
        file = self.folder / self.manifest["files"][index] if "files" in self.manifest else part(self.folder, index)
        if columns is not None:
            return parquet.read_table(file, list(dict.fromkeys(columns)))
        return conform(parquet.read_table(file), _schema_of(self.manifest))

    def tables(self, columns: Iterable[str] | None = None) -> Iterator[pa.Table]:
        return (self.read(index, columns) for index in range(len(self.sizes)))

    def records(self, columns: Iterable[str]) -> Iterator[Record]:
        return (record for table in self.tables(columns) for record in table.to_pylist())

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
        """Up to `count` row numbers in rising order, drawn evenly from a few random shards that hold enough."""
        random, sizes = np.random.default_rng([seed, 3]), np.diff(self.starts)
        shards = np.arange(len(sizes))
        if len(sizes) > _SAMPLED_SHARDS:
            shards = random.permutation(shards)
            shards = np.sort(shards[: max(_SAMPLED_SHARDS, 1 + int(np.searchsorted(np.cumsum(sizes[shards]), count)))])
        ends = np.cumsum(sizes[shards])
        rows = np.sort(random.choice(int(sizes[shards].sum()), min(count, len(self)), replace=False))
        return np.asarray(rows + (self.starts[shards + 1] - ends)[np.searchsorted(ends, rows, "right")])


def part(folder: Location, index: int, ending: str = "parquet") -> Location:
    return folder / f"part-{index:06}.{ending}"


def write_shards(tables: Iterable[pa.Table], folder: Location, block_rows: int) -> dict[str, Any]:
    """Shards grow with the corpus up to `block_rows`, so that a small corpus is shared out too."""
    return write_parts(cut(tables, block_rows), folder)


def write_parts(shards: Iterable[pa.Table], folder: Location, name: str = "") -> dict[str, Any]:
    """One file for each table. Writers that share a folder each have a `name`, and their manifests are joined."""
    sizes: list[int] = []
    files: list[str] = []
    schema = pa.schema([])
    for index, shard in enumerate(shards):
        file = folder / f"part-{name}-{index:03}.parquet" if name else part(folder, index)
        parquet.write_table(shard, file)
        sizes.append(len(shard))
        files.append(file.name)
        schema = common_schema([schema, shard.schema])
    return _manifest(sizes, files, schema)


def join_manifests(manifests: Sequence[dict[str, Any]]) -> dict[str, Any]:
    sizes, files = ([value for manifest in manifests for value in manifest[key]] for key in ("sizes", "files"))
    return _manifest(sizes, files, common_schema(map(_schema_of, manifests)))


def cut(tables: Iterable[pa.Table], block_rows: int, grow: bool = True) -> Iterator[pa.Table]:
    """Neighbouring pairs of one sentence stay together, so that it is encoded once. Shards that `grow` start small."""
    waiting: pa.Table | None = None
    written = 0
    for table in tables:
        waiting = table if waiting is None else concatenate([waiting, table])
        while True:
            end = min(block_rows, max(_FIRST_ROWS, written // 16)) if grow else block_rows
            text, limit = waiting["text"], end + 1024
            while end < min(len(waiting), limit) and text[end] == text[end - 1]:
                end += 1
            if end >= len(waiting):
                break
            yield waiting.slice(0, end)
            waiting, written = waiting.slice(end), written + end
    if waiting is not None:
        yield waiting


def _manifest(sizes: list[int], files: list[str], schema: pa.Schema) -> dict[str, Any]:
    return {"rows": sum(sizes), "sizes": sizes, "files": files, "schema": base64.b64encode(schema.serialize()).decode()}


def _schema_of(manifest: dict[str, Any]) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(manifest["schema"])))
