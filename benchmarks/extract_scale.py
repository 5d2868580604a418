"""Time and the driver's peak memory for `relex extract`, as the corpus grows and on two awkward documents.

The text is drawn from the model-written sample corpus, so use a model that was trained on it.
"""

import argparse
import random
from pathlib import Path

from measuring import RELEX, measure
from sample_text import NAMES, sentence, write_names


def text_of(sentences: int, draw: random.Random) -> str:
    return " ".join(sentence(draw) for _ in range(sentences))


def report(title: str, texts: list[str], model: str, out: Path, *options: str) -> None:
    folder = out / "".join(filter(str.isalnum, title))
    folder.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(texts):
        (folder / f"{number}.txt").write_text(text, encoding="utf-8")
    files = ["--input", folder, "--dictionary", out / "names.csv", "--out", out / "facts.parquet", "--overwrite"]
    cost = measure(*RELEX, "extract", "--model", model, *files, *options)
    print(f"| {title} | {cost.seconds:.0f} | {cost.driver:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    write_names(options.out / "names.csv")
    draw, given = random.Random(1), (options.model, options.out)
    print("| Input | Seconds | Driver's peak, MiB |\n| --- | --- | --- |")
    for documents in (2500, 7500):
        report(f"{100 * documents:,} sentences", [text_of(100, draw) for _ in range(documents)], *given)
    report("One document of 10 MB", [text_of(200_000, draw)[:10_000_000]], *given)
    crowded = ", ".join(NAMES["person"][:50]) + " met."
    report("One sentence of 50 entities, uncapped", [crowded], *given, "--set", "extract.max_pairs=2450")


if __name__ == "__main__":
    main()
