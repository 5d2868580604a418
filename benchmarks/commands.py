"""Seconds for each command and for the Python interface, start-up included, on the sample corpus's text."""

import argparse
import json
import random
import sys
from pathlib import Path

from measuring import RELEX, measure
from sample_text import NAMES, sentence, write_names

PYTHON = (
    "import json, sys, ray_relex; ray_relex.Extractor.load(sys.argv[1]).predict(map(json.loads, open(sys.argv[2])))"
)


def commands(model: str, size: int, out: Path) -> dict[str, list]:
    draw, rows, texts, names = random.Random(size), out / "rows.jsonl", out / "texts.txt", out / "names.csv"
    out.mkdir(parents=True)
    labelled = ({"text": sentence(draw, tagged=True), "relation": "founded"} for _ in range(size))
    rows.write_text("".join(json.dumps(row) + "\n" for row in labelled))
    texts.write_text("\n\n".join(sentence(draw) for _ in range(size)))
    write_names(names)
    facts = "".join(f"{head},founded,{tail}\n" for head in NAMES["person"][:50] for tail in NAMES["company"])
    (out / "known.csv").write_text(f"head,relation,tail\n{facts}")
    documents, using = ["--input", texts, "--dictionary", names], ["--model", model]
    arguments = {
        "convert": [rows, out / "rows.parquet"],
        "pairs": [*documents, "--out", out / "pairs.parquet"],
        "predict": [*using, "--input", rows, "--out", out / "predictions.csv"],
        "evaluate": [*using, "--input", rows],
        "extract": [*using, *documents, "--out", out / "facts.csv"],
    }
    if size > 1:
        arguments["split"] = [rows, "--out", out / "split"]
        arguments["distant"] = ["--input", rows, "--facts", out / "known.csv", "--out", out / "distant.parquet"]
    python = {"Extractor": [sys.executable, "-c", PYTHON, model, rows]}
    return {name: [*RELEX, name, *rest] for name, rest in arguments.items()} | python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="a model of the sample corpus")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 1000, 100_000])
    options = parser.parse_args()
    print(f"relex --help: {measure(*RELEX, '--help').seconds:.2f} s")
    columns = [commands(options.model, size, options.out / str(size)) for size in options.sizes]
    print(
        "| Rows | " + " | ".join(f"{size:,}" for size in options.sizes) + " |\n" + "| --- " * (len(columns) + 1) + "|"
    )
    for name in columns[-1]:
        seconds = (f"{measure(*column[name]).seconds:.1f}" if name in column else "" for column in columns)
        print(f"| `{name}` | {' | '.join(seconds)} |", flush=True)


if __name__ == "__main__":
    main()
