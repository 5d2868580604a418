"""Label Studio's JSON exports: of tasks, in today's form or the older one, and of single annotations."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ray_relex.data.formats.annotated import Entity, Link, located, pairs_of
from ray_relex.data.formats.hypertext import Page
from ray_relex.data.formats.raw import Remark
from ray_relex.data.offsets import CODE_POINTS, OF_BROWSERS
from ray_relex.data.schema import to_json
from ray_relex.errors import RowError

FLAT_EXPORT = "Label Studio's JSON-MIN, CSV and TSV exports leave out the relations; export the project as JSON"
# Where a region has several of these, the last gives its type.
_REGIONS = ("taxonomy", "hypertextlabels", "labels")
_FLAT_REGION = re.compile(rf'\[\{{(?=.*"start": ?)(?=.*"({"|".join(_REGIONS)})": ?\[)')


def matches(row: Mapping[str, Any]) -> bool:
    if "result" in row and isinstance(row.get("task"), dict):
        return True
    return bool(row.keys() & {"annotations", "completions"}) and isinstance(row.get("data"), dict)


def is_flat(row: Any) -> bool:
    """Whether a row that is no record has regions in a column, as the exports without relations have."""
    cells = row.values() if isinstance(row, dict) else ()
    return any(_FLAT_REGION.match(cell if isinstance(cell, str) else to_json(cell)) for cell in cells)


def to_rows(row: Mapping[str, Any]) -> Iterator[dict[str, Any] | Remark]:
    task, given = (row, row.get("annotations", row.get("completions"))) if "data" in row else (row["task"], [row])
    done = [annotation for annotation in given if not annotation.get("was_cancelled")]
    if not done:
        yield Remark("tasks have no annotation, so give no row")
        return
    if len(done) > 1:
        yield Remark("tasks have several annotations; the ground truth is read, or else the last")
    results = next((annotation for annotation in done if annotation.get("ground_truth")), done[-1])["result"]
    spans = [result for result in results if result["type"] in _REGIONS and "start" in result["value"]]
    regions = {span["id"]: span for span in sorted(spans, key=lambda span: _REGIONS.index(span["type"]))}
    unread = {result["id"]: result["type"] for result in results if "id" in result and result["id"] not in regions}
    links = []
    for result in (result for result in results if result["type"] == "relation"):
        ends = result["from_id"], result["to_id"]
        if kinds := [unread[end] for end in ends if end in unread]:
            raise RowError(f"a relation links a region of type {kinds[0]}; use one of {', '.join(_REGIONS)}")
        ways = {"right": [ends], "left": [ends[::-1]], "bi": [ends, ends[::-1]]}[result.get("direction", "right")]
        if not result.get("labels"):
            yield Remark("relations have no label, and are named related")
        links += [Link(head, tail, label) for head, tail in ways for label in result.get("labels") or ["related"]]
    yield from pairs_of(*_locate(task["data"], regions), links, task.get("id"))


def _locate(data: Mapping[str, Any], regions: Mapping[str, Any]) -> tuple[str, dict[Any, Entity]]:
    """A project names its text field as it likes, and releases count offsets in several ways. The words settle both."""
    written = {key: _entity(region) for key, region in regions.items()}
    is_html = any(isinstance(region["value"]["start"], str) for region in regions.values())
    faults = []
    for text in (value for value in (data.get("text"), *data.values()) if isinstance(value, str)):
        page = Page(text) if is_html else None
        try:
            entities = located(page.content if page else text, written, (CODE_POINTS, *OF_BROWSERS))
        except RowError as fault:
            faults.append((len(text), str(fault)))
        else:
            return page.shown(entities) if page else (text, entities)
    cause = max(faults)[1] if faults else "export it with its text"
    raise RowError(f"no field of the task has the entities' words at their offsets: {cause}")


def _entity(region: Mapping[str, Any]) -> Entity:
    value = region["value"]
    if isinstance(value["start"], str) and "globalOffsets" not in value:
        raise RowError("an HTML region has no globalOffsets; export it from a newer Label Studio")
    place, kind = value.get("globalOffsets", value), next(iter(value[region["type"]]), None)
    words = value["text"].replace("\\n", " ") if "text" in value else None
    return Entity(place["start"], place["end"], kind[-1] if isinstance(kind, list) else kind, words=words)
