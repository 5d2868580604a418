"""Reading and checking a run's files, before anything is trained."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from operator import itemgetter
from typing import Any

from ray_relex.data.checks import Check
from ray_relex.data.definitions import Definition
from ray_relex.data.labels import Labels, OneSpelling, is_no_relation, labels_in
from ray_relex.data.schema import LABEL_COLUMNS, PAIR, Record
from ray_relex.data.shards import Shards
from ray_relex.data.splits import unordered_pair
from ray_relex.errors import InputError
from ray_relex.pipeline.ingest import check_types, ingest
from ray_relex.pipeline.sources import Source, Sources
from ray_relex.pipeline.stages import Stages
from ray_relex.selftrain.blueprint import Blueprint, check_max_candidates
from ray_relex.selftrain.inputs import Inputs, labelled_records
from ray_relex.storage import Location

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reader:
    blueprint: Blueprint
    sources: Sources
    stages: Stages
    rejects: Location

    def read(
        self,
        title: str,
        source: Source,
        checks: Sequence[Check] = (),
        key: Any = None,
        rejects: Location | None = None,
        drop: Sequence[str] = (),
    ) -> Shards:
        """`key` identifies the `checks`. Every row's entities must also fit the encoder."""
        checks, corpus = [*checks, self.blueprint.tokenizer().check], self.blueprint.settings.corpus
        return ingest(self.stages, title, source, checks, [self.blueprint.key, key], corpus, rejects, drop)

    def seeds(self, checks: Sequence[Check] = (), key: Any = None) -> Shards | None:
        if not (source := Source.joined(self.sources.labeled, self.sources.sampled)):
            return None
        spellings = self.blueprint.settings.no_relation
        return self.read("Read the seeds", source, [OneSpelling(spellings, "label or set"), *checks], [spellings, key])

    def corpus(self) -> Shards | None:
        source = self.sources.unlabeled
        return self.read("Read the corpus", source, rejects=self.rejects, drop=LABEL_COLUMNS) if source else None

    def labels(self, seeds: Shards, implied: Sequence[str] = ()) -> Labels:
        """`implied` are names for no relation, for a teacher that can learn that class without a seed of it."""
        settings = self.blueprint.settings
        names = [name for record in labelled_records(seeds) for name in labels_in(record)]
        if not settings.closed_set and not any(is_no_relation(name, settings.no_relation) for name in set(names)):
            if not implied:
                raise InputError(
                    f"{self.sources.places[0]} has no no-relation row, so the model would give every pair some "
                    "relation. Label some unrelated pairs no_relation or, if every pair in your data has one of these "
                    "relations, pass --closed-set"
                )
            names.append(implied[0])
        return Labels.of_seeds(names, settings.no_relation)

    def from_seeds(self) -> Inputs:
        """For a teacher that learns the user's own labels alone."""
        seeds = self.seeds()
        if not seeds:
            raise InputError("There is nothing to learn from; pass --definitions, --labeled or --distant")
        if all(len(labels_in(record)) > 1 for record in labelled_records(seeds)):
            raise InputError(f"Every row of {self.sources.places[0]} has a set of labels; give some rows one relation")
        return self.complete(seeds, self.labels(seeds), self.corpus)

    def complete(
        self,
        seeds: Shards,
        labels: Labels,
        read_corpus: Callable[[], Shards | None],
        definitions: tuple[Definition, ...] = (),
    ) -> Inputs:
        """The corpus comes last, so that a fault in a small file is found at once."""
        settings, sources = self.blueprint.settings, self.sources
        check_max_candidates(settings, labels)
        if labels.negative is not None and settings.closed_set:
            log.warning(f"--closed-set has no effect: {labels.names[labels.negative]!r} is learnt as no relation")
        has_corpus = sources.unlabeled or sources.distant
        if settings.no_relation_share is not None and (labels.negative is None or not has_corpus):
            raise InputError("no_relation_share describes a corpus with unrelated pairs; pass one, or drop the setting")
        sets = {
            name: self.read(f"Read the {name} set", source, [labels.check], asdict(labels))
            for name in ("sampled", "dev", "test")
            if (source := sources.given.get(name))
        }
        sampled = sets.pop("sampled", None)
        for name, rows in sets.items():
            _warn_of_overlap(name, labelled_records(rows), labelled_records(seeds))
        inputs = Inputs(labels, seeds, read_corpus(), sets, sampled, bool(sources.distant), definitions)
        for place, some in {"the corpus": inputs.corpus, **{f"the {name} set": sets[name] for name in sets}}.items():
            if some:
                check_types(some, self.blueprint.card(labels, inputs.signatures, definitions).known_types, place)
        return inputs


def _warn_of_overlap(name: str, held_out: list[Record], seeds: list[Record]) -> None:
    def shared(key: Callable[[Record], Any], rows: Iterable[Record]) -> int:
        return len(set(map(key, rows)).intersection(map(key, seeds)))

    if count := shared(itemgetter(*PAIR), held_out):
        log.warning(f"{count} rows of the {name} set are also seeds, which flatters its scores; remove them from it")
    elif count := shared(unordered_pair, (row for row in held_out if row["label_source"] == "distant")):
        log.warning(f"{count} entity pairs of the {name} set are also learnt, which flatters its scores; remove them")
