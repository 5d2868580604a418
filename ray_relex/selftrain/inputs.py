"""What a run learns from and is scored on, read and checked before anything is trained."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from ray_relex.config.settings import Settings
from ray_relex.data.labels import Labels, OneSpelling, is_no_relation, labels_in
from ray_relex.data.reading import Check, read_table
from ray_relex.data.schema import IDENTIFIED_PAIR, LABEL_COLUMNS, PAIR, TYPES, Record, pair_key
from ray_relex.data.shards import Shards
from ray_relex.data.splits import unordered_pair
from ray_relex.data.writing import beside
from ray_relex.errors import InputError
from ray_relex.learning.bags import Seeds
from ray_relex.learning.frozen import LEAST_POOL
from ray_relex.model.signatures import Signature, typed_signatures
from ray_relex.pipeline.ingest import Source, Sources, store
from ray_relex.pipeline.stages import Stages
from ray_relex.selftrain.distant_seeds import join_seeds
from ray_relex.storage import Location

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    """`held_out` has the dev and test sets that were given. The corpus has no label columns.

    `sampled_share` is the no-relation share of the rows that were drawn at random, if there are any.
    """

    labels: Labels
    seeds: Shards
    corpus: Shards | None
    held_out: dict[str, Shards]
    sampled_share: float | None = None

    @cached_property
    def signatures(self) -> tuple[Signature, ...]:
        return typed_signatures(self.seeds.tables(TYPES))

    @cached_property
    def known(self) -> Seeds:
        """What is known of each seed. Distant rows and a crowd's labels are learnt, but never judge a model."""
        bags: dict[tuple[str, str], int] = defaultdict(lambda: len(bags))
        records = _records(self.seeds)
        candidates = np.zeros((len(records), len(self.labels)), dtype=bool)
        for row, record in enumerate(records):
            candidates[row, self.labels.numbers(labels_in(record))] = True
        numbers = [bags[pair_key(record)] if record["label_source"] == "distant" else -1 for record in records]
        vouched = [record["label_source"] not in ("distant", "crowd") for record in records]
        typical = np.array([record["label_source"] != "crowd" for record in records])
        # Without the rows that the crowd relabelled, the distant rows would be only the easy ones.
        typical[self.seeds.manifest.get("overruling", [])] = True
        return Seeds(candidates, np.array(numbers), np.array(vouched) & (candidates.sum(axis=1) == 1), typical)

    def gold(self, rows: Shards) -> np.ndarray:
        return self.labels.numbers(rows.column("relation"))

    def distant(self) -> dict[str, Any] | None:
        """How many distant rows there are, and where the examples of no relation come from."""
        if "distant" not in self.seeds.manifest:
            return None
        known, negatives = self.known, []
        if self.labels.negative is not None:
            is_distant = known.bags[known.candidates[:, self.labels.negative]] >= 0
            negatives += ["the seeds"] * (not is_distant.all()) + ["the fact table"] * bool(is_distant.any())
            negatives += ["positive-unlabelled learning over the corpus"]
        return {**self.seeds.manifest["distant"], "entity_pairs": int(known.bags.max()) + 1, "negatives": negatives}

    def sizes(self) -> dict[str, int]:
        sizes = {"labeled": len(self.seeds)} | {name: len(rows) for name, rows in self.held_out.items()}
        if self.corpus:
            sizes |= {"unlabeled": len(self.corpus), "rejected": self.corpus.manifest["rejected"]}
        return sizes


def read_inputs(
    sources: Sources, settings: Settings, stages: Stages, fits: Check, fits_key: Any, rejects_file: Location
) -> Inputs:
    """`fits` checks that a row's entities fit the encoder, and `fits_key` identifies that check."""
    seeds, labels = _read_seeds(sources, settings, stages, fits, fits_key, rejects_file)
    unlabeled = Source.joined(sources.distant, sources.unlabeled)
    if labels.negative is not None and settings.closed_set:
        log.warning(f"--closed-set has no effect: {labels.names[labels.negative]!r} is learnt as no relation")
    if settings.no_relation_share is not None and (labels.negative is None or not unlabeled):
        raise InputError("no_relation_share describes a corpus with unrelated pairs; pass one, or drop the setting")
    share = None
    if sources.sampled:
        drawn = labels.numbers(read_table(sources.sampled.place, [labels.check])["relation"].to_pylist())
        share = float(((drawn == labels.negative).sum() + 1) / (len(drawn) + 2))
    held_out = {}
    for name, source in (("dev", sources.dev), ("test", sources.test)):
        if source:
            key = [fits_key, asdict(labels)]
            held_out[name] = store(stages, f"Read the {name} set", source, [labels.check, fits], key, settings.corpus)
            _warn_of_overlap(name, _records(held_out[name]), _records(seeds))
    corpus = None
    if unlabeled:
        corpus = store(
            stages, "Read the corpus", unlabeled, [fits], fits_key, settings.corpus, rejects_file, LABEL_COLUMNS
        )
    return Inputs(labels, seeds, corpus, held_out, share)


def _read_seeds(
    sources: Sources, settings: Settings, stages: Stages, fits: Check, fits_key: Any, rejects_file: Location
) -> tuple[Shards, Labels]:
    def read(title: str, source: Source, spelling: OneSpelling, rejects: Location | None = None) -> Shards:
        key = [fits_key, settings.no_relation, seeds and seeds.key]
        return store(stages, title, source, [spelling, fits], key, settings.corpus, rejects)

    seeds: Shards | None = None
    if labelled := Source.joined(sources.labeled, sources.sampled):
        seeds = read("Read the seeds", labelled, OneSpelling(settings.no_relation, "label or set"))
        if not sources.distant and all(len(labels_in(record)) > 1 for record in _records(seeds)):
            raise InputError(f"Every row of {labelled.place} has a set of labels; give some rows one relation")
    if sources.distant:
        spelling = OneSpelling(settings.no_relation, None)
        for record in _records(seeds) if seeds else ():
            spelling(record)
        distant = read("Read the distant rows", sources.distant, spelling, beside(rejects_file, "distant"))
        seeds = join_seeds(stages, seeds, distant, sources.distant.place, settings)
    assert seeds
    names = [name for record in _records(seeds) for name in labels_in(record)]
    if not settings.closed_set and not any(is_no_relation(name, settings.no_relation) for name in set(names)):
        counts = seeds.manifest.get("distant", {})
        if not (counts.get("unknown") or (counts and sources.unlabeled)):
            raise InputError(
                f"{sources.places[0]} has no no-relation row, so the model would give every pair some relation. "
                "Label some unrelated pairs no_relation or, if every pair in your data has one of these relations, "
                "pass --closed-set"
            )
        if not sources.unlabeled and counts["labelled"] + counts["unknown"] < LEAST_POOL:
            raise InputError(f"Learning no relation from unknown pairs takes {LEAST_POOL} rows; add rows or seeds")
        names.append(next(iter(settings.no_relation), "no_relation"))
    return seeds, Labels.of_seeds(names, settings.no_relation)


def _warn_of_overlap(name: str, held_out: list[Record], seeds: list[Record]) -> None:
    def shared(key: Callable[[Record], Any], rows: Iterable[Record]) -> int:
        return len(set(map(key, rows)).intersection(map(key, seeds)))

    if count := shared(itemgetter(*PAIR), held_out):
        log.warning(f"{count} rows of the {name} set are also seeds, which flatters its scores")
    elif count := shared(unordered_pair, (row for row in held_out if row["label_source"] == "distant")):
        log.warning(f"{count} entity pairs of the {name} set are also learnt, which flatters its scores")


def _records(rows: Shards) -> list[Record]:
    return list(rows.records([*IDENTIFIED_PAIR, *LABEL_COLUMNS]))
