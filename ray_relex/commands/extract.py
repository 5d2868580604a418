"""`relex extract` and `relex pairs`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from ray_relex.commands.predict import model_files
from ray_relex.config.settings import Settings
from ray_relex.data.files import list_files
from ray_relex.data.formats import parquet
from ray_relex.data.reading import read_table
from ray_relex.data.schema import tables_of
from ray_relex.data.shards import Shards, part, write_shards
from ray_relex.data.writing import beside, check_output, write_tables
from ray_relex.distributed.engine import Advance, Summary, engine_for
from ray_relex.distributed.job import lasting
from ray_relex.errors import InputError
from ray_relex.extraction.dictionary import Dictionary
from ray_relex.extraction.documents import is_document_file, read_documents, sentence_tables
from ray_relex.extraction.facts import FACTS, check_model, merge
from ray_relex.extraction.pairing import Pairing
from ray_relex.extraction.reader import open_finders, read_mentions
from ray_relex.model.card import FILE_NAME, Card
from ray_relex.model.signatures import Signature, typed_signatures
from ray_relex.pipeline.ingest import counted
from ray_relex.pipeline.progress import Progress
from ray_relex.pipeline.scratch import scratch_stages
from ray_relex.pipeline.shard_work import load_network
from ray_relex.pipeline.stages import Stages
from ray_relex.storage import Location

if TYPE_CHECKING:
    from ray_relex.model.network import Network

_SENTENCES_A_SHARD = 2048  # A sentence may have hundreds of pairs.


@dataclass(frozen=True)
class Documents:
    """With neither a dictionary nor a token-classification model, the documents bring their own spans."""

    source: str
    dictionary: str | None = None
    ner: str | None = None

    @property
    def places(self) -> list[Location]:
        return [Location.of(place) for place in (self.source, self.dictionary) if place]


@dataclass(frozen=True)
class Read:
    """Writes each shard's pairs or, with a `model`, its mentions of facts, and then what it counted."""

    sentences: Shards
    pairing: Pairing
    model: Location | None
    settings: Settings
    out: Location

    @property
    def encodes(self) -> bool:
        return bool(self.model) or not all(isinstance(finder, Dictionary) for finder in self.pairing.finders)

    def __call__(self, shard: int) -> Summary:
        sentences, counts = self.sentences.read(shard).to_pylist(), Counter[str]()
        if self.model:
            table = read_mentions(sentences, self.pairing, self._network, counts)
        else:
            table = self.pairing(sentences, counts)
        parquet.write_table(table, part(self.out, shard))
        part(self.out, shard, "json").write_json(counts)
        return {}

    @cached_property
    def _network(self) -> Network:
        assert self.model
        return load_network(self.model, self.settings.cluster.gpu, self.settings.precision)


def extract(
    model: str, documents: Documents, out: str, settings: Settings, allow_closed_set: bool, progress: Progress
) -> Counter[str]:
    """Writes the facts to `out` and their mentions beside it. Returns what was counted."""
    folder, target = Location.of(model), lasting(out)
    card = Card.read(folder)
    check_model(card.labels, settings.extract, allow_closed_set)
    _check_outputs(documents, target, beside(target, "mentions"))
    pairing = _pairing(documents, settings, card.signatures, card.labels.hold_direction)
    with scratch_stages(target, progress) as stages:
        files, counts = _read(stages, documents, pairing, folder, settings)

        def facts() -> Iterator[pa.Table]:
            mentions = (row for file in files for row in parquet.read_table(file).to_pylist())
            for table in tables_of(merge(mentions, settings.extract), FACTS):
                counts["facts"] += len(table)
                yield table

        write_tables(map(parquet.read_table, files), beside(target, "mentions"))
        write_tables(facts(), target)
    return counts


def pairs(documents: Documents, labeled: str | None, out: str, settings: Settings, progress: Progress) -> Counter[str]:
    """With `labeled` rows, keeps only the pairs of types that they have."""
    target = lasting(out)
    signatures: tuple[Signature, ...] = ()
    if labeled:
        check_output(target, Location.of(labeled))
        signatures = typed_signatures([read_table(Location.of(labeled))])
    _check_outputs(documents, target)
    pairing = _pairing(documents, settings, signatures)
    with scratch_stages(target, progress) as stages:
        files, counts = _read(stages, documents, pairing, None, settings)
        write_tables(map(parquet.read_table, files), target)
    return counts


def _check_outputs(documents: Documents, *outputs: Location) -> None:
    for output in outputs:
        for source in documents.places:
            check_output(output, source)


def _pairing(
    documents: Documents, settings: Settings, signatures: tuple[Signature, ...], in_order: bool = False
) -> Pairing:
    gpu, precision = settings.cluster.gpu, settings.precision
    finders = open_finders(documents.dictionary, documents.ner, settings.extract, gpu, precision)
    return Pairing(finders, settings.extract, signatures, in_order)


def _read(
    stages: Stages, documents: Documents, pairing: Pairing, model: Location | None, settings: Settings
) -> tuple[list[Location], Counter[str]]:
    sentences = _sentences(stages, documents, not pairing.finders, settings)
    shards = range(len(sentences.sizes))
    finders = [f.entries if isinstance(f, Dictionary) else vars(f) for f in pairing.finders]
    key = [sentences.key, finders, pairing.signatures, model and model_files(model), settings.precision]
    with engine_for(len(sentences), settings.cluster) as engine:

        def work(folder: Location, advance: Advance) -> Summary:
            engine.check_reach([folder], [model / FILE_NAME] if model else [])
            pending = sentences.unwritten(folder, "json")
            read = Read(sentences, pairing, model, settings, folder)
            replace(stages, engine=engine).map(read, sentences.sizes, pending, advance, small=not read.encodes)
            return {}

        stage = stages.run("read", "Find the facts" if model else "Pair the entities", key, work)
    counts = Counter(sentences.manifest["counts"])
    for shard in shards:
        counts.update(part(stage.folder, shard, "json").read_json())
    return [part(stage.folder, shard) for shard in shards], counts


def _sentences(stages: Stages, given: Documents, own_spans: bool, settings: Settings) -> Shards:
    root, *dictionary = given.places
    files = [file for file in list_files(root, is_document_file) if file not in dictionary]

    def work(folder: Location, advance: Advance) -> Summary:
        counts = Counter[str]()
        documents = read_documents(root, files, settings.extract.text_column, own_spans)
        tables = counted(sentence_tables(documents, settings.extract, counts), advance)
        manifest = write_shards(tables, folder, min(settings.corpus.block_rows, _SENTENCES_A_SHARD))
        if not manifest["rows"]:
            raise InputError(f"{root} is empty; it needs at least one sentence")
        return manifest | {"counts": counts}

    key = [[(file.path, file.sha256()) for file in files], own_spans, asdict(settings.extract)]
    stage = stages.run("sentences", "Read the documents", [key, settings.corpus.block_rows], work)
    return Shards(stage.folder, stage.key, stage.summary)
