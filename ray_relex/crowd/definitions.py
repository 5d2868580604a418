"""What each relation means, as the campaign's owner wrote it."""

from ray_relex.data.columns import Columns
from ray_relex.data.labels import Labels, label_of
from ray_relex.data.reading import read_plain
from ray_relex.data.records import single_value
from ray_relex.data.schema import Record
from ray_relex.errors import InputError, RowError
from ray_relex.storage import Location

_COLUMNS = Columns(
    "relation",
    {"relation": ["label", "name"], "definition": ["description", "meaning"]},
    "start with a header row of relation and definition",
)
_NO_RELATION = "The sentence states none of these relations from HEAD to TAIL."


def read_definitions(source: Location, labels: Labels, encoding: str = "utf-8") -> list[str]:
    """One for each class. No relation has a definition of its own, unless the file gives another."""
    written: dict[int, str] = {}

    def add(row: Record) -> None:
        name, definition = (single_value(column, row.get(column)) for column in _COLUMNS.known)
        number = labels.number(label_of({"relation": name}))
        if not definition or number in written:
            raise RowError(f"{name} has {'a second' if definition else 'no'} definition; give it exactly one")
        written[number] = definition

    read_plain(source, _COLUMNS, add, encoding)
    if missing := [name for name in labels.relations if labels.number(name) not in written]:
        raise InputError(f"{source} does not define {', '.join(missing)}; add a row for each")
    return [written.get(number, _NO_RELATION) for number in range(len(labels))]
