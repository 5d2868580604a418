"""Any amount of text, drawn from the model-written sample corpus's patterns."""

import json
import random
from itertools import product
from pathlib import Path

import yaml

import ray_relex.demo

SOURCE = yaml.safe_load(Path(ray_relex.demo.__file__).with_name("sentences.yaml").read_text(encoding="utf-8"))
PARTS = {"person": ("first", "last"), "company": ("brand", "trade"), "town": ("town",)}
NAMES = {kind: [" ".join(n) for n in product(*map(SOURCE["names"].get, parts))] for kind, parts in PARTS.items()}
PATTERNS = [(g["types"], text) for groups in SOURCE["relations"].values() for g in groups for text in g["sentences"]]


def sentence(draw: random.Random, tagged: bool = False) -> str:
    types, pattern = draw.choice(PATTERNS)
    if tagged:
        pattern = pattern.replace("{h}", "<e1>{h}</e1>").replace("{t}", "<e2>{t}</e2>")
    names = (draw.choice(NAMES[kind]) for kind in (*types, *PARTS))
    return pattern.format(**dict(zip("htpcl", names, strict=True)), year=draw.randint(1960, 2020))


def write_names(file: Path) -> None:
    rows = "".join(f"{name},{kind}\n" for kind, names in NAMES.items() for name in names)
    file.write_text(f"name,type\n{rows}", encoding="utf-8")


def write_corpus(file: Path, rows: int) -> None:
    """Tagged sentences as JSON Lines. Each ends with its number, so that no two rows are the same."""
    draw = random.Random(1)
    drawn = [json.dumps(sentence(draw, tagged=True))[:-1] for _ in range(min(rows, 200_000))]
    with file.open("w") as stream:
        stream.writelines(f'{{"text": {draw.choice(drawn)} ({number})"}}\n' for number in range(rows))
