"""Time and the driver's peak memory for `relex extract`, as the corpus grows and on two awkward documents.

The text is drawn from the model-written sample corpus, so use a model that was trained on it.
"""

import argparse
import random
import sys
import time
from contextlib import suppress
from itertools import product
from pathlib import Path
from subprocess import DEVNULL

import psutil
import yaml

import ray_relex.demo

SOURCE = yaml.safe_load(Path(ray_relex.demo.__file__).with_name("sentences.yaml").read_text(encoding="utf-8"))
PARTS = {"person": ("first", "last"), "company": ("brand", "trade"), "town": ("town",)}
NAMES = {kind: [" ".join(n) for n in product(*map(SOURCE["names"].get, parts))] for kind, parts in PARTS.items()}
PATTERNS = [(g["types"], text) for groups in SOURCE["relations"].values() for g in groups for text in g["sentences"]]


def text_of(sentences: int, draw: random.Random) -> str:
    def sentence(types: list[str], pattern: str) -> str:
        names = (draw.choice(NAMES[kind]) for kind in (*types, *PARTS))
        return pattern.format(**dict(zip("htpcl", names, strict=True)), year=draw.randint(1960, 2020))

    return " ".join(sentence(*draw.choice(PATTERNS)) for _ in range(sentences))


def measure(title: str, texts: list[str], model: str, out: Path, *options: str) -> None:
    folder = out / "".join(filter(str.isalnum, title))
    folder.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(texts):
        (folder / f"{number}.txt").write_text(text, encoding="utf-8")
    command = [sys.executable, "-m", "ray_relex", "extract", "--model", model, "--input", folder, *options]
    command += ["--dictionary", out / "names.csv", "--out", out / "facts.parquet"]
    started, peak, driver = time.perf_counter(), 0, psutil.Popen(command, stdout=DEVNULL, stderr=DEVNULL)
    while driver.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, driver.memory_info().rss)
        time.sleep(0.05)
    if not (out / "facts.parquet").exists():
        sys.exit(f"{title}: the command failed")
    (out / "facts.parquet").unlink()
    print(f"| {title} | {time.perf_counter() - started:.0f} | {peak / 2**20:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    rows = "".join(f"{name},{kind}\n" for kind, names in NAMES.items() for name in names)
    (options.out / "names.csv").write_text(f"name,type\n{rows}", encoding="utf-8")
    draw, given = random.Random(1), (options.model, options.out)
    print("| Input | Seconds | Driver's peak, MiB |\n| --- | --- | --- |")
    for documents in (250, 2500, 7500):
        measure(f"{100 * documents:,} sentences", [text_of(100, draw) for _ in range(documents)], *given)
    measure("One document of 10 MB", [text_of(200_000, draw)[:10_000_000]], *given)
    crowded = ", ".join(NAMES["person"][:50]) + " met."
    measure("One sentence of 50 entities, uncapped", [crowded], *given, "--set", "extract.max_pairs=2450")


if __name__ == "__main__":
    main()
