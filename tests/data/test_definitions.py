"""The file of definitions, and what its types and symmetry mean."""

import numpy as np
import pytest
from helpers import entities, table_of
from hypothesis import given
from hypothesis import strategies as st

from ray_relex.data.definitions import Definition, allowed_classes, read_definitions
from ray_relex.data.labels import Labels
from ray_relex.data.shards import Shards, write_shards
from ray_relex.data.symmetry import gold_of
from ray_relex.errors import InputError
from ray_relex.learning.pair_metrics import score_pairs
from ray_relex.storage import Location

HEADER = "relation,definition,head_type,tail_type,symmetric\n"
CLEAN = HEADER + "spouse,HEAD is married to TAIL.,PER,PER,yes\nworks_for,HEAD works for TAIL.,PER,GPE|ORG,\n"
LABELS = Labels(("none", "spouse", "works_for"), ("none",))


def read(tmp_path, text, name="definitions.csv", **options):
    (tmp_path / name).write_bytes(text.encode())
    return read_definitions(Location.of(tmp_path / name), ("no_relation",), **options)


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n").replace("yes", "TRUE"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ", ").replace("GPE|ORG", "ORG | GPE"),
        CLEAN.replace("head_type", "Head Type").replace("TAIL.", "TAIL").replace("works for", "works\u00a0 for"),
        CLEAN.replace("HEAD", "{head}").replace("TAIL", "<Tail>"),
        HEADER + "".join(CLEAN.splitlines(True)[:0:-1] * 2) + "no_relation,Anything else.,,,\n\n",
    ],
)
def test_a_file_as_people_type_it_gives_the_same_definitions(tmp_path, typed):
    assert read(tmp_path, typed) == (
        Definition("spouse", "HEAD is married to TAIL.", ("PER",), ("PER",), True),
        Definition("works_for", "HEAD works for TAIL.", ("PER",), ("GPE", "ORG")),
    )


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("owns,The head owns the tail.,,,", "does not have HEAD or TAIL, in capitals"),
        ("owns,HEAD owns RETAIL.,,,", "does not have TAIL"),
        ("owns,,,,", "has no definition"),
        (",HEAD owns TAIL.,,,", "relation is empty"),
        ("owns,HEAD owns TAIL.,,,perhaps", "write yes or no"),
        ("spouse,HEAD wed TAIL.,,,no", "symmetric in one row and not in another"),
        ("Works For,HEAD is at TAIL.,,,", "use one spelling"),
        (f"owns,HEAD {'so ' * 200}owns TAIL.,,,", "over 500 characters"),
    ],
)
def test_a_bad_row_is_named_with_its_line(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"definitions.csv, line 4: .*{cause}"):
        read(tmp_path, CLEAN + row + "\n")


@given(*[st.text("HEADTIL \\1{}", min_size=1).map(lambda name: " ".join(name.split())).filter(bool)] * 2)
def test_names_stay_text_in_a_statement(head, tail):
    record = {"text": f"{head} and {tail}", "head_start": 0, "head_end": len(head)}
    record |= {"tail_start": len(head) + 5, "tail_end": len(record["text"])}
    definition = Definition("r", "TAIL's owner is HEAD.")
    assert definition.statement(record) == f"{tail}'s owner is {head}."
    assert definition.statement(record, turned=True) == f"{head}'s owner is {tail}."
    assert entities(definition.as_record(record)) == (head, tail)


def test_types_limit_the_relations_and_a_missing_type_limits_nothing():
    definitions = [Definition("spouse", "", ("PER",), ("KIN",), True), Definition("works_for", "", ("PER",), ())]
    types = [("per", "ORG"), ("KIN", "PER"), ("ORG", "ORG"), (None, "KIN"), (None, None)]
    table = table_of(*({"text": "<e1>A</e1> <e2>B</e2>", "head_type": head, "tail_type": tail} for head, tail in types))
    expected = [[1, 0, 1], [1, 1, 0], [1, 0, 0], [1, 1, 1], [1, 1, 1]]
    assert allowed_classes(table, definitions, LABELS).tolist() == expected
    assert allowed_classes(table, definitions, Labels(LABELS.names[1:], ()))[2].all()


def test_a_symmetric_relation_that_is_labelled_one_way_is_right_both_ways(tmp_path):
    pairs = [("A", "B", "spouse"), ("B", "A", "none"), ("A", "C", "works_for"), ("C", "A", "none")]
    table = table_of(*({"text": "A B C", "head": head, "tail": tail, "relation": name} for head, tail, name in pairs))
    rows = Shards(Location.of(tmp_path), "", write_shards([table], Location.of(tmp_path), 100))
    assert gold_of(rows, LABELS, ["spouse"]).tolist() == [1, 1, 2, 0]
    assert gold_of(rows, LABELS, []).tolist() == [1, 0, 2, 0]
    other_way = np.eye(3)[[0, 1, 2, 0]]
    assert [score_pairs(table.to_pylist(), other_way, LABELS, some)["micro_f1"] for some in (["spouse"], [])] == [
        1,
        0.5,
    ]
