"""CoNLL04's test sentences, as plain text, through `relex extract`: precision and recall of the distinct facts.

The dictionary lists the test set's entities, so it is as good as a dictionary can be. Names must agree in
their letters and digits, since CoNLL04 often counts a sentence's full stop as part of one.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import pyarrow as pa

from ray_relex.commands.extract import extract
from ray_relex.config.settings import Extract, Settings
from ray_relex.data.formats import parquet
from ray_relex.data.reading import read_table
from ray_relex.data.schema import entity_words
from ray_relex.data.writing import write_tables
from ray_relex.pipeline.documents import Documents
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.sources import Source
from ray_relex.storage import Location

NER = "dslim/bert-base-NER"


def letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="trained on CoNLL04")
    parser.add_argument("--test", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    rows, out = read_table(Location.of(options.test)).to_pylist(), Location.of(options.out)
    (out / "test.txt").write_text("\n".join(dict.fromkeys(row["text"] for row in rows)))
    names = sorted({(entity_words(row, entity), row[f"{entity}_type"]) for row in rows for entity in ("head", "tail")})
    write_tables([pa.table(list(zip(*names, strict=True)), ["name", "type"])], out / "names.csv")
    related = (row for row in rows if row["relation"] != "no_relation")
    gold = {
        (letters(entity_words(row, "head")), row["relation"], letters(entity_words(row, "tail"))) for row in related
    }
    settings = Settings(extract=Extract(lines=True, types={"PER": "Peop", "MISC": None}))
    print("| Entities from | Pairs | Facts | Precision | Recall | F1 | Seconds |\n" + "| --- " * 7 + "|")
    for title, finder in (("A dictionary", {"dictionary": str(out / "names.csv")}), (f"`{NER}`", {"ner": NER})):
        started, documents = time.perf_counter(), Documents(Source.of(out / "test.txt"), **finder)
        counts: Counter[str] = extract(
            options.model, documents, str(out / "facts.parquet"), settings, False, True, Progress()
        )
        seconds, facts = time.perf_counter() - started, parquet.read_table(out / "facts.parquet").to_pylist()
        found = {(letters(fact["head"]), fact["relation"], letters(fact["tail"])) for fact in facts}
        right = 100 * len(found & gold)
        scores = (right / len(found), right / len(gold), 2 * right / (len(found) + len(gold)), seconds)
        print(f"| {title} | {counts['pairs']:,} | {len(found)} | " + " | ".join(f"{s:.1f}" for s in scores) + " |")


if __name__ == "__main__":
    main()
