"""Label Studio's full JSON export."""

from collections.abc import Iterator, Mapping
from typing import Any

from ray_relex.data.formats.annotated import Entity, Link, from_utf16, pairs_of
from ray_relex.data.formats.raw import Remark
from ray_relex.errors import RowError


def matches(row: Mapping[str, Any]) -> bool:
    return "annotations" in row and isinstance(row.get("data"), dict)


def to_rows(row: Mapping[str, Any]) -> Iterator[dict[str, Any] | Remark]:
    done = [annotation for annotation in row["annotations"] if not annotation.get("was_cancelled")]
    if not done:
        yield Remark("tasks have no annotation, so give no row")
        return
    if len(done) > 1:
        yield Remark("tasks have several annotations; the ground truth is read, or else the last")
    results = next((annotation for annotation in done if annotation.get("ground_truth")), done[-1])["result"]
    regions = {result["id"]: result["value"] for result in results if result["type"] == "labels"}
    links = []
    for result in (result for result in results if result["type"] == "relation"):
        ends = result["from_id"], result["to_id"]
        ways = {"right": [ends], "left": [ends[::-1]], "bi": [ends, ends[::-1]]}[result.get("direction", "right")]
        if not result.get("labels"):
            yield Remark("relations have no label, and are named related")
        links += [Link(head, tail, label) for head, tail in ways for label in result.get("labels") or ["related"]]
    yield from pairs_of(*_locate(row["data"], regions), links, row.get("id"))


def _locate(data: Mapping[str, Any], regions: Mapping[str, Any]) -> tuple[str, dict[Any, Entity]]:
    """A project names its text field as it likes, and releases count offsets in two ways. The words settle both."""
    written = {key: Entity(r["start"], r["end"], next(iter(r["labels"]), None)) for key, r in regions.items()}
    for text in (value for value in (data.get("text"), *data.values()) if isinstance(value, str)):
        for entities in (written, from_utf16(text, written)):
            found = {key: text[entity.start : entity.end] for key, entity in entities.items()}
            if all(
                words.split() == regions[key].get("text", words).replace("\\n", " ").split()
                for key, words in found.items()
            ):
                return text, entities
    raise RowError("the entities' offsets do not cover their words in the task's text; export it with its text")
