"""The columns of a record, and Arrow tables made from records."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any
from unicodedata import normalize

import pyarrow as pa

Record = dict[str, Any]

OFFSETS = ("head_start", "head_end", "tail_start", "tail_end")
PAIR = ("text", *OFFSETS)
TYPES = ("head_type", "tail_type")
TYPED_PAIR = (*PAIR, *TYPES)
IDENTIFIED_PAIR = (*TYPED_PAIR, "head_id", "tail_id")
LABEL_COLUMNS = ("relation", "relation_set", "label_source")
OPTIONAL_TEXT = (
    "id",
    "relation",
    "head_type",
    "tail_type",
    "head_id",
    "tail_id",
    "doc_id",
    "sentence_id",
    "label_source",
)
SCHEMA = pa.schema(
    {"id": pa.string(), "text": pa.string()}
    | dict.fromkeys(OFFSETS, pa.int64())
    | dict.fromkeys(OPTIONAL_TEXT, pa.string())
    | {"relation_set": pa.list_(pa.string())}
)
JSON = pa.json_()
TABLE_ROWS = 4096


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def in_order(names: Collection[str]) -> list[str]:
    """Known columns first, then the user's own."""
    return list(dict.fromkeys([*(name for name in SCHEMA.names if name in names), *names]))


def to_table(records: Sequence[Record], types: Mapping[str, pa.DataType] | None = None) -> pa.Table:
    """The `types` of the user's own columns are inferred unless given."""
    names = in_order(dict.fromkeys(name for record in records for name in record))
    known = {**(types or {}), **{field.name: field.type for field in SCHEMA}}
    columns = {name: [record.get(name) for record in records] for name in names}
    return pa.table(
        {
            name: pa.array(values, known[name]) if name in known else _own_column(values)
            for name, values in columns.items()
        }
    )


def tables_of(records: Iterable[Record], schema: pa.Schema) -> Iterator[pa.Table]:
    """A stream of tables, which has one even where there are no records."""
    stream = iter(records)
    yield pa.Table.from_pylist(list(islice(stream, TABLE_ROWS)), schema)
    while rows := list(islice(stream, TABLE_ROWS)):
        yield pa.Table.from_pylist(rows, schema)


def to_records(table: pa.Table) -> list[Record]:
    records: list[Record] = table.to_pylist()
    for name in (field.name for field in table.schema if field.type == JSON):
        for record in records:
            if record[name] is not None:
                record[name] = json.loads(record[name])
    return records


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """The schema that holds the values of all these."""
    types: dict[str, pa.DataType] = {}
    for schema in schemas:
        for field in schema:
            try:
                both = [pa.schema([field]), pa.schema({field.name: types.get(field.name, field.type)})]
                types[field.name] = pa.unify_schemas(both, promote_options="permissive").types[0]
            except pa.ArrowException:
                types[field.name] = JSON
    return pa.schema(types)


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    def column(field: pa.Field) -> Any:
        if field.name not in table.column_names:
            return pa.nulls(len(table), field.type)
        values = table[field.name]
        if field.type == JSON and values.type != JSON:
            return _json_column(values.to_pylist())
        return values.cast(field.type)

    return pa.table([column(field) for field in schema], schema=schema)


def concatenate(tables: Sequence[pa.Table]) -> pa.Table:
    schema = common_schema(table.schema for table in tables)
    return pa.concat_tables(conform(table, schema) for table in tables)


def pairs_of(table: pa.Table) -> list[tuple[Any, ...]]:
    """Each row's text and offsets."""
    return list(zip(*(table[name].to_pylist() for name in PAIR), strict=True))


def entity_words(record: Mapping[str, Any], entity: str) -> str:
    return str(record["text"][record[f"{entity}_start"] : record[f"{entity}_end"]])


def entity_key(record: Mapping[str, Any], entity: str) -> str:
    """What makes two mentions of a head, or of a tail, one entity: its id and type or, without an id, its words."""
    if key := record.get(f"{entity}_id"):
        kind = record.get(f"{entity}_type")
        return f"{kind.casefold() if kind else ''}#{key}"
    return "=" + folded_words(entity_words(record, entity))


def pair_key(record: Mapping[str, Any]) -> tuple[str, str]:
    return entity_key(record, "head"), entity_key(record, "tail")


def folded_words(words: str) -> str:
    return " ".join(normalize("NFKC", words).casefold().replace("\u2019", "'").split())


def marked_pieces(row: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The text cut at its entities' edges, each piece with the entities that it lies in."""
    spans = {entity: (row[f"{entity}_start"], row[f"{entity}_end"]) for entity in ("head", "tail")}
    edges = sorted({0, len(row["text"]), *spans["head"], *spans["tail"]})
    return [
        (row["text"][start:end], " ".join(name for name, span in spans.items() if span[0] <= start < span[1]))
        for start, end in pairwise(edges)
    ]


def without(table: pa.Table, names: Iterable[str]) -> pa.Table:
    return table.drop_columns([name for name in names if name in table.column_names])


def _own_column(values: list[Any]) -> pa.Array:
    """A plain Arrow type where one holds the values exactly; otherwise each value as JSON."""
    kinds = {type(value) for value in values} - {type(None)}
    items = {type(item) for value in values if type(value) is list for item in value}
    if (len(kinds) <= 1 or kinds == {int, float}) and dict not in kinds and items <= {str}:
        try:
            return pa.array(values)
        except pa.ArrowException, OverflowError:
            pass
    return _json_column(values)


def _json_column(values: list[Any]) -> pa.Array:
    return pa.array([None if value is None else to_json(value) for value in values], JSON)
