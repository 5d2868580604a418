"""brat standoff (Stenetorp et al. 2012): an .ann file of entities and relations, beside the .txt that it marks."""

from collections.abc import Iterable, Iterator
from itertools import permutations
from typing import Any

from ray_relex.data.formats.annotated import Entity, Link, pairs_of
from ray_relex.data.formats.raw import Remark
from ray_relex.errors import RowError


def to_rows(lines: Iterable[str], text: str, name: str) -> Iterator[dict[str, Any] | Remark]:
    """Attributes, notes and normalisations say nothing about relations, and are passed over."""
    entities: dict[str, Entity] = {}
    pieces: list[tuple[int, list[tuple[int, int]], str]] = []
    links: list[Link] = []
    triggers: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        key, _, rest = line.rstrip("\r\n").partition("\t")
        body, _, words = rest.partition("\t")
        try:
            if key.startswith("T"):
                kind, offsets = body.split(maxsplit=1)
                spans = [(int(start), int(end)) for start, end in map(str.split, offsets.split(";"))]
                entities[key] = Entity(min(spans)[0], max(end for _, end in spans), kind, words=words)
                pieces.append((number, spans, words))
                if len(spans) > 1:
                    yield Remark("discontinuous entities are read from their first word to their last")
            elif key.startswith("R"):
                kind, *arguments = body.split()
                named = sorted(arguments) if all(part.startswith("Arg") for part in arguments) else arguments
                head, tail = (argument.split(":")[1] for argument in named)
                links.append(Link(head, tail, kind))
            elif key == "*":
                kind, *members = body.split()
                links += [Link(head, tail, kind) for head, tail in permutations(members, 2)]
            elif key.startswith("E"):
                triggers[key] = body.split()[0].split(":")[1]
                yield Remark("events are not read as relations")
            elif line.strip() and not key.startswith(("A", "M", "N", "#")):
                raise ValueError
        except ValueError, IndexError:
            raise RowError(f"line {number} is not a brat annotation; put a tab after its id, or remove it") from None
    links = [Link(triggers.get(head, head), triggers.get(tail, tail), kind) for head, tail, kind in links]
    unused = set(triggers.values()) - {key for link in links for key in link[:2]}
    kept = {key: entity for key, entity in entities.items() if key not in unused}
    yield from pairs_of(_as_annotated(text, pieces), kept, links, name)


def _as_annotated(text: str, pieces: list[tuple[int, list[tuple[int, int]], str]]) -> str:
    """A checkout on Windows changes the text's line ends, and with them its offsets. Each entity has its words."""
    for version in (text.replace("\r\n", "\n"), text):
        found = ((at, " ".join(version[start:end] for start, end in spans), words) for at, spans, words in pieces)
        wrong = [(at, words, covered) for at, covered, words in found if covered.split() != words.split()]
        if not wrong:
            return version
    raise RowError("line {} has {!r} but its offsets cover {!r}; restore the .txt file".format(*wrong[0]))
