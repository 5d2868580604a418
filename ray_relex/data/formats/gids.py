"""GIDS (Jat et al. 2017): two Freebase ids, two names, a distant label and a text, with tabs and no header."""

import re
from collections.abc import Iterable, Iterator
from itertools import product

from ray_relex.data.formats.raw import Checked, Raw, check_crowding
from ray_relex.errors import RowError

ROW = re.compile(r"(/m/\w+)\t(/m/\w+)\t([^\t]+)\t([^\t]+)\t([^\t]+)\t(.*)")


def read(lines: Iterable[str]) -> Iterator[Raw]:
    """Of several mentions, takes the two that lie closest together. A name's underscores become spaces."""
    for number, line in enumerate((line.strip() for line in lines), 1):
        if match := ROW.fullmatch(line):
            yield _row(f"line {number}", line, *match.groups())
        elif line:
            yield Raw(f"line {number}", line, "expected two ids, two names, a relation and a text, with tabs between")


def _row(place: str, line: str, head_id: str, tail_id: str, head: str, tail: str, relation: str, text: str) -> Raw:
    text = text.removesuffix("###END###").rstrip()

    def mentions(name: str) -> list[tuple[int, int]]:
        found = [match.span() for match in re.finditer(rf"(?<!\w){re.escape(name)}(?!\w)", text)]
        return found or [match.span() for match in re.finditer(re.escape(name), text)]

    heads, tails = mentions(head), mentions(tail)
    try:
        check_crowding(len(heads) + len(tails))
    except RowError as error:
        return Raw(place, line, str(error))
    pairs = [(one, other) for one, other in product(heads, tails) if one != other]
    if not pairs:
        return Raw(place, line, f"the text does not have both {head!r} and {tail!r}; correct or remove the row")
    (head_start, head_end), (tail_start, tail_end) = min(
        pairs, key=lambda pair: (max(pair)[0] < min(pair)[1], abs(pair[0][0] - pair[1][0]))
    )
    for name in sorted((head, tail), key=len, reverse=True):
        text = text.replace(name, name.replace("_", " "))
    offsets = {"head_start": head_start, "head_end": head_end, "tail_start": tail_start, "tail_end": tail_end}
    labels = {"head_id": head_id, "tail_id": tail_id, "relation": relation, "label_source": "distant"}
    return Raw(place, Checked(text=text, **offsets, **labels))
