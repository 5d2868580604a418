"""What annotation tools share: a text, its entities, and the relations that hold. Other pairs have none."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from typing import Any, NamedTuple

from ray_relex.data.entities import misplaced_error
from ray_relex.data.findings import RELATED_TEXTS, TEXTS
from ray_relex.data.formats.raw import Checked, Remark, check_crowding
from ray_relex.data.offsets import Convention, Span, best_reading
from ray_relex.data.sentences import sentence_spans, trimmed
from ray_relex.errors import RowError


class Entity(NamedTuple):
    """`id` joins the mentions of one entity. `words` are its text, where the file gives that."""

    start: int
    end: int
    type: str | None
    id: str | None = None
    words: str | None = None


class Link(NamedTuple):
    """`head` and `tail` are keys of entities."""

    head: Any
    tail: Any
    relation: str


def pairs_of(
    text: str,
    entities: Mapping[Any, Entity],
    links: Sequence[Link] | None,
    doc_id: Any = None,
    sentences: Sequence[Span] = (),
) -> Iterator[dict[str, Any] | Remark]:
    """A row for each ordered pair of a sentence, or one for each of its labels.

    A relation across sentences gets a row whose text is all of them. With `links` of None, no row has a label.
    """
    if links is not None:
        yield from map(Remark, [TEXTS, RELATED_TEXTS] if links else [TEXTS])
    spans = {key: _trimmed(text, entity) for key, entity in entities.items()}
    blank = {key for key, (start, end) in spans.items() if start == end}
    yield from (Remark("entities of blank space only are left out, with their relations") for _ in blank)
    marked = {spans[key]: entities[key] for key in reversed(list(entities)) if key not in blank}
    labels: dict[tuple[Span, Span], list[str]] = defaultdict(list)
    for head, tail, relation in links or ():
        if head not in spans or tail not in spans:
            raise RowError(f"a {relation} relation names an entity that is not listed; export the data again")
        if head in blank or tail in blank:
            continue
        if spans[head] == spans[tail]:
            yield Remark("relations between the same words are left out")
        elif relation not in labels[spans[head], spans[tail]]:
            labels[spans[head], spans[tail]].append(relation)
    sentences = sentences or list(sentence_spans(text, whole=marked))
    number = {span: bisect_right(sentences, (span[0], len(text) + 1)) - 1 for span in marked}
    members = defaultdict(list)
    for span in sorted(marked):
        members[number[span]].append(span)
    check_crowding(most := max(map(len, members.values()), default=0))
    across = [pair for pair in labels if number[pair[0]] != number[pair[1]]]
    yield from (Remark("relations across sentences get those sentences as their text") for _ in across)
    if most < 2 and not across:
        yield Remark("texts have no sentence with two entities, so give no row")
    for head, tail in (*(pair for inside in members.values() for pair in permutations(inside, 2)), *across):
        if marked[head].id and marked[head].id == marked[tail].id:
            continue
        start, end = sentences[min(number[head], number[tail])][0], sentences[max(number[head], number[tail])][1]
        end = max(end, head[1], tail[1])
        row: dict[str, Any] = {"text": text[start:end]} | ({} if doc_id is None else {"doc_id": doc_id})
        for name, span in (("head", head), ("tail", tail)):
            row |= {f"{name}_start": span[0] - start, f"{name}_end": span[1] - start, f"{name}_type": marked[span].type}
            row |= {f"{name}_id": marked[span].id} if marked[span].id else {}
        kind = Checked if marked[head].words and marked[tail].words else dict
        relations = labels.get((head, tail), ["no_relation"])
        if len(relations) > 1:
            yield Remark("pairs with several labels get a row for each")
        yield from [kind(row)] if links is None else (kind(row, relation=relation) for relation in relations)


def located(text: str, entities: Mapping[Any, Entity], conventions: Sequence[Convention]) -> dict[Any, Entity]:
    """The entities in code points, by the first convention that puts their words there or, lacking those, cuts none."""
    written = [(entity.start, entity.end) for entity in entities.values()]

    def misplaced(spans: Sequence[Span]) -> list[tuple[Span, str]]:
        given = ((span, entity.words) for span, entity in zip(spans, entities.values(), strict=True))
        return [(span, words) for span, words in given if words and text[slice(*span)].split() != words.split()]

    fitting = [convention for convention in conventions if not misplaced(convention.convert(text, written))]
    if not fitting:
        raise misplaced_error(text, *misplaced(written)[0])
    spans = best_reading(text, written, fitting)
    return {
        key: entity._replace(start=start, end=end)
        for (key, entity), (start, end) in zip(entities.items(), spans, strict=True)
    }


def _trimmed(text: str, entity: Entity) -> Span:
    """A double click often selects the space after a word too."""
    if not 0 <= entity.start < entity.end <= len(text):
        raise RowError(
            f"an entity's offsets {entity.start} to {entity.end} are out of range for a text of {len(text)} "
            "characters; correct them"
        )
    return trimmed(text, entity.start, entity.end)
