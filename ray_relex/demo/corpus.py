"""The sample corpus: sentence patterns filled with fictional names."""

import random
from pathlib import Path

import yaml

from ray_relex.data.schema import Record

SEEDS_PER_RELATION = 10
POOL_PER_RELATION = 200
TEST_PER_RELATION = 50


def sample_corpus() -> dict[str, list[Record]]:
    """`labeled`, `unlabeled` and `test` rows. The seeds use half of the patterns; the others use all."""
    source = yaml.safe_load(Path(__file__).with_name("sentences.yaml").read_text(encoding="utf-8"))
    draw = random.Random(1)
    parts = {"person": ("first", "last"), "company": ("brand", "trade"), "town": ("town",)}
    written: set[str] = set()

    def sentence(types: list[str], pattern: str) -> str:
        while True:
            kinds = (*types, "person", "company", "town")
            names = [" ".join(draw.choice(source["names"][part]) for part in parts[kind]) for kind in kinds]
            head, tail, person, company, town = names
            text = draw.choice(source["openings"]) + pattern.format(
                h=f"<e1>{head}</e1>",
                t=f"<e2>{tail}</e2>",
                p=person,
                c=company,
                l=town,
                year=draw.randint(1960, 2020),
            )
            if len(set(names)) == len(names) and text not in written:
                written.add(text)
                return text

    corpus: dict[str, list[Record]] = {"labeled": [], "unlabeled": [], "test": []}
    for relation, groups in source["relations"].items():
        patterns = [(group["types"], pattern) for group in groups for pattern in group["sentences"]]
        label = {"relation": relation, "label_source": "model"}
        seen = patterns[::2]
        corpus["labeled"] += [{"text": sentence(*seen[i % len(seen)]), **label} for i in range(SEEDS_PER_RELATION)]
        corpus["unlabeled"] += [{"text": sentence(*draw.choice(patterns))} for _ in range(POOL_PER_RELATION)]
        corpus["test"] += [{"text": sentence(*draw.choice(patterns)), **label} for _ in range(TEST_PER_RELATION)]
    draw.shuffle(corpus["unlabeled"])
    return corpus
