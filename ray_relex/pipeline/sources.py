"""The user's files, and telling whether they have changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from ray_relex.data.files import list_files, with_texts
from ray_relex.errors import InputError
from ray_relex.storage import Location, digest

type Places = str | Location | Sequence[str | Location]
_HASHED_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Source:
    """Files or folders that are read as one, in this order."""

    places: tuple[Location, ...]
    encoding: str = "utf-8"

    @classmethod
    def of(cls, given: Places, encoding: str = "utf-8") -> Source:
        places = tuple(
            map(Location.of, [given] if isinstance(given, str) or not isinstance(given, Sequence) else given)
        )
        inner = sorted(places, key=lambda place: str(place).split("/"))
        for outer, place in pairwise(inner):
            if outer.contains(place):
                raise InputError(f"{place} is given twice, so its rows would count twice; give it once")
        return cls(places, encoding)

    @classmethod
    def joined(cls, *sources: Source | None) -> Source | None:
        """A lone source stays itself, so that its files are not listed again."""
        given = [source for source in sources if source]
        if len(given) < 2:
            return next(iter(given), None)
        return replace(given[0], places=tuple(place for source in given for place in source.places))

    def __str__(self) -> str:
        return " and ".join(map(str, self.places))

    @cached_property
    def files(self) -> list[Location]:
        return [file for place in self.places for file in list_files(place)]

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(list(with_texts(self.files)), self.encoding)


@dataclass(frozen=True)
class Sources:
    """`sampled` are labelled rows drawn at random from the corpus. They join the seeds.

    The labelled rows of `distant` join them too, and all of its rows join the corpus.
    """

    labeled: Source | None = None
    unlabeled: Source | None = None
    dev: Source | None = None
    test: Source | None = None
    sampled: Source | None = None
    distant: Source | None = None
    definitions: Source | None = None

    @property
    def given(self) -> dict[str, Source]:
        return {name: source for name, source in vars(self).items() if source}

    @property
    def places(self) -> list[Location]:
        return [place for source in self.given.values() for place in source.places]

    def fingerprints(self, *left_out: str) -> dict[str, str]:
        return {name: source.fingerprint for name, source in self.given.items() if name not in left_out}


def fingerprint(files: Sequence[Location], encoding: str = "utf-8") -> str:
    """A small input is known by its content. A large one is known by its files' sizes and times, and is not read."""
    infos = [file.info() for file in files]
    if sum(info.size or 0 for info in infos) <= _HASHED_BYTES:
        known: list[object] = [file.sha256() for file in files]
    else:
        known = [(info.path, info.size, info.mtime_ns) for info in infos]
    return digest(known + [encoding] * (encoding != "utf-8"))
