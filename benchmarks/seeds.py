"""The closed-form teacher's micro-F1 from seeds that are not a sample of the corpus, as a Markdown table.

The draw picks the seeds and the teacher's sample of the corpus. Each file is encoded once, into the cache. Labels of
the training part choose the seeds and thin the corpus, and the teacher is given none but the seeds'.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from accuracy import DRAWS, read_benchmark
from torch.nn.functional import normalize, one_hot

from ray_relex.config.settings import Settings
from ray_relex.data.labels import Labels
from ray_relex.data.reading import read_table
from ray_relex.data.schema import PAIR, TYPED_PAIR
from ray_relex.data.splits import draw_per_class
from ray_relex.learning.bags import Seeds
from ray_relex.learning.metrics import estimate_f1, score
from ray_relex.learning.no_relation import LONE_PAIR, neighbours
from ray_relex.learning.ridge import fit_ridge, principal_directions
from ray_relex.learning.teacher import TeacherInputs, fit_teacher
from ray_relex.model.hardware import pick_device
from ray_relex.model.network import Network
from ray_relex.model.signatures import typed_signatures
from ray_relex.selftrain.blueprint import Blueprint
from ray_relex.storage import Location, digest

TYPED_SEEDS = Path(__file__).parent / "typed_seeds"
ALONE = "-alone"
PER_CLASS, SHORTLIST, EXTRA, SAMPLED, RARE = 10, 25, 250, 400, 0.01


@dataclass(frozen=True)
class Rows:
    """Pairs with the frozen encoder's vectors."""

    table: pa.Table
    pooled: np.ndarray

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: np.ndarray) -> Rows:
        return Rows(self.table.take(rows), self.pooled[rows])

    @cached_property
    def relations(self) -> np.ndarray:
        return np.array(self.table["relation"].to_pylist())


@dataclass(frozen=True)
class Case:
    """The last `sampled` seeds were drawn at random. With `related`, scores are weighed to a corpus with that share.

    With `alone`, the teacher is not told of a sentence's other pairs, as in a corpus that has one pair a sentence.
    """

    seeds: Rows
    corpus: Rows
    scored: Rows
    sampled: int = 0
    related: float | None = None
    alone: bool = False

    @cached_property
    def labels(self) -> Labels:
        return Labels.of_seeds(self.seeds.relations.tolist(), Settings.no_relation)

    def inputs(self, settings: Settings) -> TeacherInputs:
        count, size = len(self.seeds), len(self.corpus)
        rows = np.sort(np.random.default_rng(settings.seed).permutation(size)[: settings.corpus.sample])
        pool, gold = self.corpus[rows], self.labels.numbers(self.seeds.relations)
        everyone, sampled = np.ones(count, bool), np.arange(count) >= count - self.sampled
        between, entities_per_pair = neighbours(self.corpus.table, rows)
        columns = [name for name in TYPED_PAIR if name in pool.table.column_names]
        return TeacherInputs(
            table=pa.concat_tables(part.table.select(columns) for part in (self.seeds, pool)),
            pooled=np.concatenate([self.seeds.pooled, pool.pooled]),
            seeds=Seeds(np.eye(len(self.labels), dtype=bool)[gold], np.full(count, -1), everyone, everyone),
            between=np.zeros(len(rows)) if self.alone else between,
            share=((gold[sampled] == self.labels.negative).sum() + 1) / (self.sampled + 2) if self.sampled else None,
            entities_per_pair=LONE_PAIR if self.alone else float(entities_per_pair.mean()),
            sampled=sampled,
        )

    def micro_f1(self, predicted: np.ndarray) -> float:
        gold = self.labels.numbers(self.scored.relations)
        if self.related is None:
            return float(score(gold, predicted, self.labels)["micro_f1"])
        shares = np.bincount(gold, gold != self.labels.negative, len(self.labels))
        shares *= self.related / shares.sum()
        shares[self.labels.negative] = 1 - self.related
        weighed = estimate_f1(gold, predicted, shares, self.labels)
        assert weighed
        return float(weighed["micro_f1"])


@dataclass(frozen=True)
class Bench:
    """`part` is the one to score on, `dev` or `test`."""

    data: Location
    cases: Location | None
    cache: Path
    part: str
    blueprint: Blueprint

    def network(self, labels: Labels, seeds: pa.Table) -> Network:
        card = self.blueprint.card(labels, typed_signatures([seeds]))
        return Network.pretrained(card, self.blueprint.pretrained.tokenizer).for_inference(pick_device(), "auto")

    def encoded(self, table: pa.Table) -> Rows:
        file = self.cache / f"{digest([self.blueprint.key, table.select(PAIR).to_pydict()])}.npy"
        if not file.exists():
            Location.of(file).write_array(self.network(Labels(("a", "b"), ()), table).run(table, pooled=True))
        return Rows(table, np.load(file, mmap_mode="r"))

    def read(self, name: str) -> tuple[Rows, Rows]:
        """The corpus and the rows to score."""
        if name == "long":
            assert self.cases
            tables = [read_table(self.cases / file) for file in ("long_pool.csv", "long_test.csv")]
        else:
            parts = read_benchmark(name, self.data)
            tables = [parts["train"], parts[self.part]]
        return self.encoded(tables[0]), self.encoded(tables[1])

    def case(self, name: str, kind: str, draw: int) -> Case:
        if name.endswith(ALONE):
            return replace(self.case(name.removesuffix(ALONE), kind, draw), alone=True)
        corpus, scored = self.read(name)
        if kind != "typed":
            return KINDS[kind](corpus, scored, draw)
        file = Location.of(TYPED_SEEDS.absolute()) / f"{name.lower()}-{self.part}.csv"
        if name == "long" and self.cases:
            file = self.cases / "typed_seeds.csv"
        return Case(self.encoded(read_table(file)), corpus, scored)

    def measure(self, name: str, kind: str, draw: int) -> tuple[float, dict[str, Any] | None]:
        """The stored head's micro-F1, and the teacher's own estimate of it."""
        case, settings = self.case(name, kind, draw), replace(self.blueprint.settings, seed=draw)
        network = self.network(case.labels, case.seeds.table)
        estimate = fit_teacher(network, case.inputs(settings), settings).found["estimate"]
        predicted = network.run(case.scored.table, inputs=case.scored.pooled).argmax(1)
        return case.micro_f1(predicted), estimate


def _even(corpus: Rows, draw: int) -> np.ndarray:
    return np.flatnonzero(draw_per_class(corpus.relations, PER_CLASS, draw))


def _from_the_top(corpus: Rows, merit: np.ndarray, draw: int) -> Rows:
    """Ten a class, drawn from the class's best rows."""
    order = np.argsort(-merit, kind="stable")
    best = np.concatenate([order[corpus.relations[order] == name][:SHORTLIST] for name in np.unique(corpus.relations)])
    return corpus[best[draw_per_class(corpus.relations[best], PER_CLASS, draw)]]


def even(corpus: Rows, scored: Rows, draw: int) -> Case:
    return Case(corpus[_even(corpus, draw)], corpus, scored)


def reordered(corpus: Rows, scored: Rows, draw: int) -> Case:
    return Case(corpus[np.random.default_rng(draw).permutation(_even(corpus, draw))], corpus, scored)


def clearest(corpus: Rows, scored: Rows, draw: int) -> Case:
    """The rows of which a linear model of all the labels is surest."""
    pooled = torch.tensor(corpus.pooled[:, :-1])
    features = normalize((pooled - pooled.mean(0)) / pooled.std(0))
    gold = torch.from_numpy(np.unique(corpus.relations, return_inverse=True)[1])
    ridge = fit_ridge(features @ principal_directions(features, 300), one_hot(gold).float(), torch.ones(len(gold)), 1)
    return Case(_from_the_top(corpus, ridge.held_out[torch.arange(len(gold)), gold].numpy(), draw), corpus, scored)


def shortest(corpus: Rows, scored: Rows, draw: int) -> Case:
    lengths = np.array([len(text) for text in corpus.table["text"].to_pylist()])
    return Case(_from_the_top(corpus, -lengths, draw), corpus, scored)


def extra(corpus: Rows, scored: Rows, draw: int) -> Case:
    """The even seeds, and more rows of one relation. Relations that have enough rows take turns, by the draw."""
    seeds, rest = _even(corpus, draw), corpus.relations.astype(object)
    rest[seeds] = None
    relations = Labels.of_seeds(corpus.relations.tolist(), Settings.no_relation).relations
    enough = [rows for name in relations if len(rows := np.flatnonzero(rest == name)) >= EXTRA]
    more = np.random.default_rng(draw).choice(enough[draw % len(enough)], EXTRA, replace=False)
    return Case(corpus[np.concatenate([seeds, more])], corpus, scored)


def rare(corpus: Rows, scored: Rows, draw: int) -> Case:
    """The even seeds, and a corpus that has lost most of its related rows."""
    case = even(corpus, scored, draw)
    unrelated = case.labels.numbers(corpus.relations) == case.labels.negative
    count = round(unrelated.sum() * RARE / (1 - RARE))
    kept = np.random.default_rng(draw).choice(np.flatnonzero(~unrelated), count, replace=False)
    return replace(case, corpus=corpus[np.union1d(np.flatnonzero(unrelated), kept)], related=RARE)


def sampled(corpus: Rows, scored: Rows, draw: int) -> Case:
    drawn = np.random.default_rng(draw).choice(len(corpus), SAMPLED, replace=False)
    return Case(corpus[np.concatenate([_even(corpus, draw), drawn])], corpus, scored, sampled=SAMPLED)


KINDS: dict[str, Callable[[Rows, Rows, int], Case]] = {
    kind.__name__: kind for kind in (even, reordered, clearest, shortest, extra, rare, sampled)
}
ROWS = (
    *(f"CoNLL04:{kind}" for kind in ("typed", *KINDS)),
    *(f"music:{kind}" for kind in ("even", "typed", "clearest", "extra")),
    *(f"ai:{kind}" for kind in ("even", "clearest")),
    *(f"CoNLL04{ALONE}:{kind}" for kind in ("even", "typed")),
    "long:typed",
    *(f"{name}:even" for name in ("SemEval-10", "SemEval-19", "FewRel-16", "ChemProt-5")),
    "SemEval-10:extra",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of accuracy.py, with crossre/ too")
    parser.add_argument("--cases", type=Path, help="holds typed_seeds.csv, long_pool.csv and long_test.csv")
    parser.add_argument("--cache", type=Path, required=True, help="keeps the encoder's vectors")
    parser.add_argument("--score", choices=("test", "dev"), default="test", help="make choices on dev")
    parser.add_argument("--draws", type=int, nargs="+", help="by default 11 12 13 on test, and 1 2 3 on dev")
    parser.add_argument("--only", nargs="+", metavar="CORPUS:SEEDS", help=f"by default {' '.join(ROWS)}")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    cases = options.cases and Location.of(options.cases)
    bench = Bench(Location.of(options.data), cases, options.cache, options.score, Blueprint.of(Settings()))
    print("| Corpus | Seeds | Mean | Worst | Each draw | Estimates, with their intervals |\n" + "| --- " * 6 + "|")
    for row in options.only or [row for row in ROWS if cases or not row.startswith("long:")]:
        name, kind = row.split(":")
        results = [bench.measure(name, kind, draw) for draw in options.draws or DRAWS[options.score]]
        scores, estimates = zip(*results, strict=True)
        cells = [_points(np.mean(scores)), _points(min(scores)), _points(*scores), _estimates(estimates)]
        print(f"| {' | '.join([name, kind, *cells])} |", flush=True)


def _points(*scores: float, joint: str = ", ") -> str:
    return joint.join(f"{100 * value:.1f}" for value in scores)


def _estimates(estimates: tuple[dict[str, Any] | None, ...]) -> str:
    cells = [
        f"{_points(one['micro_f1'])} ({_points(*one['micro_f1_interval'], joint=' to ')})" if one else "none"
        for one in estimates
    ]
    return ", ".join(cells) if any(estimates) else "none"


if __name__ == "__main__":
    main()
