"""What annotators are told that each class means."""

from collections.abc import Sequence

from ray_relex.data.definitions import Definition
from ray_relex.data.labels import Labels
from ray_relex.errors import InputError

_NO_RELATION = "The sentence states none of these relations from HEAD to TAIL."


def meanings_of(definitions: Sequence[Definition], labels: Labels, source: str) -> list[str]:
    """One for each class. No relation has a definition of its own, unless another is given."""
    written: list[list[str]] = [[] for _ in labels.names]
    for one in definitions:
        written[labels.number(one.relation)].append(one.text)
    if missing := [name for name in labels.relations if not written[labels.number(name)]]:
        raise InputError(f"{source} does not define {', '.join(missing)}; pass --definitions with a row for each")
    either_way = {labels.number(one.relation) for one in definitions if one.symmetric}
    return [
        (" Or: ".join(dict.fromkeys(texts)) or _NO_RELATION) + " Or the other way round." * (number in either_way)
        for number, texts in enumerate(written)
    ]
