"""The files that a command writes: none of the user's is replaced unasked, and each appears whole or not at all."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from ray_relex.config.settings import Settings
from ray_relex.data import writing
from ray_relex.data.checks import Check
from ray_relex.data.shards import Shards
from ray_relex.distributed.engine import Engine
from ray_relex.distributed.placement import Work
from ray_relex.errors import InputError
from ray_relex.lease import held
from ray_relex.pipeline.ingest import ingest
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.sources import Source
from ray_relex.pipeline.stages import Stages
from ray_relex.storage import Location

_COSTLY_STAGES = ("label-", "read-")


@dataclass(frozen=True)
class Output:
    """Stages and drafts wait in a hidden folder beside `target` until all is written, so a broken command resumes.

    That folder also lists the files that the unfinished command has already put in place, which stay its own.
    """

    target: Location
    stages: Stages
    settings: Settings
    overwrite: bool

    def check(self, place: Location) -> None:
        if not self.overwrite and [place.name, writing.signature(place)] in self._own:
            return
        writing.check_replaceable(place, self.overwrite)

    def read(self, source: Source, checks: Sequence[Check] = (), key: Any = None, drop: Sequence[str] = ()) -> Shards:
        rejects = writing.rejects_beside(self.target)
        try:
            return ingest(self.stages, "Read the input", source, checks, key, self.settings.corpus, rejects, drop)
        finally:
            self._note(rejects)

    def write(self, place: Location, piece: Callable[[int], Iterable[pa.Table]], sizes: Sequence[int]) -> int:
        """Draft an output from numbered pieces that share a schema, in parallel. Returns how many rows it has."""
        folder, engine, rows = self.stages.folder / "pieces" / place.name, self.stages.engine, 0
        work = partial(writing.write_piece, piece, writing.format_of(place), folder)
        with self.stages.progress.task(f"Write {place.name}") as advance:
            for _, count in engine.map(work, range(len(sizes)), sum(sizes), Work.TABLES, [self.stages.folder]):
                advance(rows := rows + count, 0)
            writing.join_pieces(folder, writing.format_of(place), self._draft(place))
        return rows

    def publish(self, places: Sequence[Location]) -> None:
        """Put each draft in its place, the first last. A place with no draft has a stale output, which goes."""
        for place in places:
            self.check(place)
        for place in reversed(places):
            if self._draft(place).exists():
                self._note(self._draft(place))
                writing.put_in_place(self._draft(place), place, self.stages.folder / "replaced")
            else:
                place.delete()

    @property
    def _own(self) -> list[list[Any]]:
        file = self.stages.folder / "own.json"
        return list(file.read_json()) if file.exists() else []

    def _note(self, file: Location) -> None:
        if file.exists():
            (self.stages.folder / "own.json").write_json([*self._own, [file.name, writing.signature(file)]])

    def _draft(self, place: Location) -> Location:
        return self.stages.folder / "drafts" / place.name


@contextmanager
def open_output(
    places: Sequence[Location],
    inputs: Sequence[Location],
    settings: Settings,
    overwrite: bool,
    progress: Progress,
    has_rejects: bool = True,
) -> Iterator[Output]:
    """`places` are the output and then all that the command may write beside it. They appear as the block ends."""
    target, folder = places[0], places[0].parent / f".{places[0].name}.relex"
    claimed = [*places, *[writing.rejects_beside(target)] * has_rejects]
    for place in claimed:
        writing.check_output(place, inputs)
    with held(folder, target), Engine(settings.cluster, progress.note) as engine:
        output = Output(target, Stages(folder, engine, progress), settings, overwrite)
        try:
            for place in claimed:
                output.check(place)
            engine.check_request()
            for name in ("pieces", "drafts", "replaced"):
                (folder / name).delete()
            yield output
            output.publish(places)
        except InputError:
            # Wrong input leaves nothing behind, unless a later try has a use for it.
            if not any(kept.name.startswith((*_COSTLY_STAGES, "own.json")) for kept in folder.children()):
                folder.delete()
            raise
        folder.delete()
