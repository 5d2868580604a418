"""Which tokens of a long sentence to keep."""

from ray_relex.errors import RowError

Span = tuple[int, int]


def window(length: int, head: Span, tail: Span, room: int) -> list[Span]:
    """At most `room` tokens, as one or two stretches that hold both entities whole.

    Context is shared between the two sides. If the entities lie too far apart, the middle of the text
    between them is left out.
    """
    if length <= room:
        return [(0, length)]
    first, second = sorted((head, tail))
    start, end = first[0], max(first[1], second[1])
    gap = max(0, second[0] - first[1])
    needed = end - start - gap
    if needed > room:
        raise RowError(
            f"the two entities are {needed} tokens long and the model has room for {room}; "
            "shorten them, or train with a larger max_tokens"
        )
    if end - start <= room:
        begin = min(max(0, start - (room - (end - start)) // 2), length - room)
        return [(begin, begin + room)]
    spare = room - needed
    before, after = min(start, spare // 4), min(length - end, spare // 4)
    inside = spare - before - after
    return [(start - before, first[1] + inside // 2), (second[0] - (inside - inside // 2), end + after)]


def shift(span: Span, stretches: list[Span]) -> Span:
    """Where a span that lies inside one of the stretches is once they are joined."""

    def kept_before(position: int) -> int:
        return sum(min(max(position - start, 0), end - start) for start, end in stretches)

    return kept_before(span[0]), kept_before(span[1])
