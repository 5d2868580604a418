"""Negated and reversed pairs."""

import numpy as np
import pytest
from helpers import entities, records, table_of

from ray_relex import Extractor
from ray_relex.data.schema import to_table
from ray_relex.data.symmetry import turned
from ray_relex.learning.counterexamples import negated


@pytest.mark.parametrize(
    ("tagged", "denied"),
    [
        ("<e1>Ada</e1> works for <e2>Acme</e2>.", ["Ada never works for Acme."]),
        ("So <e2>Acme</e2> was founded by <e1>Ada</e1>.", ["So Acme was not founded by Ada."]),
        ("<e1>Ada</e1> was not at <e2>Acme</e2>.", []),
        ("<e1>Ada</e1>, of <e2>Acme</e2>, is here.", []),
        ("<e1>Ada</e1>创办了<e2>Acme</e2>。", []),
    ],
)
def test_a_statement_is_negated_between_its_entities(tagged, denied):
    made = list(negated(table_of(tagged).to_pylist()[0]))
    assert [row["text"] for row in made] == denied
    assert all(entities(row) == ("Ada", "Acme") for row in made)


def test_a_teacher_rejects_reversed_and_negated_finds_and_keeps_the_finds(train, files, tmp_path):
    stated = [row for row in records(files["test"]) if row["relation"] != "no_relation"]
    denied = [made for row in stated for made in negated(row)]
    found = []
    for made in ("false", "true"):
        train(tmp_path / made, "--method", "frozen", "--set", f"teacher.counterexamples={made}")
        predict = Extractor.load(tmp_path / made / "model").predict
        tables = to_table(stated), turned(to_table(stated)), to_table(denied)
        found.append([np.mean([row["predicted_relation"] != "no_relation" for row in predict(t)]) for t in tables])
    before, after = np.array(found)
    assert after[0] > before[0] - 0.1
    assert (after[1:] < before[1:] / 2).all(), found
