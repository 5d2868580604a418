"""What annotation tools share: a text, its entities, and the relations that hold. Other pairs have none."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from typing import Any, NamedTuple

from ray_relex.data.formats.raw import Remark, check_crowding
from ray_relex.data.sentences import Span, sentence_spans, trimmed
from ray_relex.errors import RowError


class Entity(NamedTuple):
    start: int
    end: int
    type: str | None


class Link(NamedTuple):
    """`head` and `tail` are keys of entities."""

    head: Any
    tail: Any
    relation: str


def pairs_of(
    text: str, entities: Mapping[Any, Entity], links: Sequence[Link], doc_id: Any = None, split: bool = True
) -> Iterator[dict[str, Any] | Remark]:
    """A row for each ordered pair of a sentence, or one for each of its labels.

    A relation across sentences gets a row whose text is all of them.
    """
    spans = {key: _trimmed(text, entity) for key, entity in entities.items()}
    blank = {key for key, (start, end) in spans.items() if start == end}
    yield from (Remark("entities of blank space only are left out, with their relations") for _ in blank)
    types = {spans[key]: entities[key].type for key in reversed(list(entities)) if key not in blank}
    labels: dict[tuple[Span, Span], list[str]] = defaultdict(list)
    for head, tail, relation in links:
        if head not in spans or tail not in spans:
            raise RowError(f"a {relation} relation names an entity that is not listed; export the data again")
        if head in blank or tail in blank:
            continue
        if spans[head] == spans[tail]:
            yield Remark("relations between the same words are left out")
        elif relation not in labels[spans[head], spans[tail]]:
            labels[spans[head], spans[tail]].append(relation)
    sentences = list(sentence_spans(text, whole=types)) if split else [(0, len(text))]
    number = {span: bisect_right(sentences, (span[0], len(text) + 1)) - 1 for span in types}
    members = defaultdict(list)
    for span in sorted(types):
        members[number[span]].append(span)
    check_crowding(most := max(map(len, members.values()), default=0))
    across = [pair for pair in labels if number[pair[0]] != number[pair[1]]]
    yield from (Remark("relations across sentences get those sentences as their text") for _ in across)
    if most < 2 and not across:
        yield Remark("texts have no sentence with two entities, so give no row")
    for head, tail in (*(pair for inside in members.values() for pair in permutations(inside, 2)), *across):
        first, last = sorted((number[head], number[tail]))
        start, end = sentences[first][0], sentences[last][1]
        row: dict[str, Any] = {"text": text[start:end]} | ({} if doc_id is None else {"doc_id": doc_id})
        for name, span in (("head", head), ("tail", tail)):
            row |= {f"{name}_start": span[0] - start, f"{name}_end": span[1] - start, f"{name}_type": types[span]}
        relations = labels.get((head, tail), ["no_relation"])
        if len(relations) > 1:
            yield Remark("pairs with several labels get a row for each")
        yield from (row | {"relation": relation} for relation in relations)


def from_utf16(text: str, entities: Mapping[Any, Entity]) -> dict[Any, Entity]:
    """Browsers count an emoji as two. Records count it as one."""
    wide = [at for at, character in enumerate(text) if character > "\uffff"]
    ends = [at + earlier + 2 for earlier, at in enumerate(wide)]
    return {
        key: Entity(start - bisect_right(ends, start), end - bisect_right(ends, end), kind)
        for key, (start, end, kind) in entities.items()
    }


def _trimmed(text: str, entity: Entity) -> Span:
    """A double click often selects the space after a word too."""
    if not 0 <= entity.start < entity.end <= len(text):
        raise RowError(
            f"an entity's offsets {entity.start} to {entity.end} are out of range for a text of {len(text)} "
            "characters; correct them"
        )
    return trimmed(text, entity.start, entity.end)
