"""A Label Studio project for a campaign: its interface, its tasks, and the votes in its JSON export."""

from collections.abc import Iterator
from xml.etree import ElementTree

from ray_relex.crowd.exchange import ENTITIES, NOT_SURE_LABEL
from ray_relex.crowd.store import Facts
from ray_relex.data.schema import Record
from ray_relex.errors import RowError

_COLOURS = {"head": "#2f6fbd", "tail": "#e08a1e"}


def interface(facts: Facts) -> str:
    """The project's labelling configuration, as XML."""
    view, add = ElementTree.Element("View"), ElementTree.SubElement
    entities = add(view, "Labels", name="entities", toName="text")
    for entity in ENTITIES:
        add(entities, "Label", value=entity.upper(), background=_COLOURS[entity])
    add(view, "Text", name="text", value="$text", showLabels="true")
    add(view, "Header", value="Which relation does the sentence state from the HEAD to the TAIL?")
    choices = add(view, "Choices", name="relation", toName="text", choice="single-radio", required="true")
    for name, definition in zip(facts.labels.names, facts.definitions, strict=True):
        add(choices, "Choice", value=name, hint=definition)
    add(choices, "Choice", value=NOT_SURE_LABEL)
    ElementTree.indent(view)
    return ElementTree.tostring(view, "unicode") + "\n"


def task_of(row: Record) -> Record:
    """The entities come as a prediction, so that they are shown marked. Label Studio has an `id` of its own."""
    result = []
    for entity in ENTITIES:
        start, end = row[f"{entity}_start"], row[f"{entity}_end"]
        value = {"start": start, "end": end, "text": row[entity], "labels": [entity.upper()]}
        result.append({"id": entity, "from_name": "entities", "to_name": "text", "type": "labels", "value": value})
    data = {"item": row["id"], **{name: row[name] for name in ("text", *ENTITIES)}}
    return {"data": data, "predictions": [{"result": result}]}


def is_task(row: Record) -> bool:
    return isinstance(row.get("data"), dict) and isinstance(row.get("annotations"), list)


def votes_of(task: Record) -> Iterator[Record]:
    """One for each annotator who did not skip the task. Where one has several annotations, the last stands."""
    try:
        done = {_worker(one["completed_by"]): one for one in task["annotations"] if not one.get("was_cancelled")}
        for worker, annotation in done.items():
            chosen = [name for part in annotation["result"] for name in part["value"].get("choices", ())]
            if len(chosen) != 1:
                raise RowError(f"an annotation has {len(chosen)} choices; give it exactly one relation")
            yield {"item": task["data"]["item"], "worker": worker, "label": chosen[0]}
    except (AttributeError, LookupError, TypeError) as error:
        raise RowError(f"a Label Studio task with a missing or malformed field ({error}); export it again") from None


def _worker(user: Record | int) -> str:
    return str(user.get("email") or user["id"] if isinstance(user, dict) else user)
