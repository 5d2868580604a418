"""Spans that a browser marked in an HTML page."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from html.parser import HTMLParser
from itertools import pairwise
from typing import Any

from ray_relex.data.formats.annotated import Entity

_BLOCKS = {"p", "div", "li", "td", "th", "dt", "dd", "blockquote", "title", "script", "style", "br"}
_BLOCKS |= {f"h{level}" for level in range(1, 7)}
_BREAK = "\n\n"


class Page(HTMLParser):
    """`content` is the text without its tags, in which a browser counts offsets."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.content = ""
        self._edges: set[int] = set()
        self.feed(html)
        self.close()

    def handle_data(self, data: str) -> None:
        self.content += data

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag in _BLOCKS:
            self._edges.add(len(self.content))

    def shown(self, entities: Mapping[Any, Entity]) -> tuple[str, dict[Any, Entity]]:
        """The content with a blank line between blocks, and the entities moved to match."""
        edges = sorted(self._edges)
        text = _BREAK.join(self.content[start:end] for start, end in pairwise([0, *edges, len(self.content)]))
        return text, {
            key: entity._replace(
                start=entity.start + len(_BREAK) * bisect_right(edges, entity.start),
                end=entity.end + len(_BREAK) * bisect_left(edges, entity.end),
            )
            for key, entity in entities.items()
        }
