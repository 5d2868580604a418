"""The stages from documents to sentences, and from sentences to pairs or to mentions of facts."""

import os.path
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial

import pyarrow as pa

from ray_relex.config.settings import Extract, Settings
from ray_relex.data.files import list_files
from ray_relex.data.formats import parquet
from ray_relex.data.schema import tables_of
from ray_relex.data.shards import Shards, part
from ray_relex.distributed.placement import Work
from ray_relex.distributed.work import Advance, Summary
from ray_relex.errors import InputError
from ray_relex.extraction import facts
from ray_relex.extraction.dictionary import Dictionary
from ray_relex.extraction.document_blocks import DocumentWork, shard_documents
from ray_relex.extraction.documents import is_document_file
from ray_relex.extraction.pairing import Pairing
from ray_relex.extraction.reader import open_finders, read_mentions
from ray_relex.pipeline.ingest import mapper
from ray_relex.pipeline.labelling import Predictor
from ray_relex.pipeline.models import Hardware, Model
from ray_relex.pipeline.sources import Source, fingerprint
from ray_relex.pipeline.stages import Stages
from ray_relex.storage import Location

_SENTENCES_A_SHARD = 2048  # A sentence may have hundreds of pairs.
MENTIONS_A_MERGE = 50_000
_MOST_MERGES = 64
_KEYED = "keyed"


@dataclass(frozen=True)
class Documents:
    """With neither a dictionary nor a token-classification model, the documents bring their own spans."""

    source: Source
    dictionary: str | None = None
    ner: str | None = None

    @property
    def places(self) -> list[Location]:
        return [*self.source.places, *([Location.of(self.dictionary)] if self.dictionary else [])]

    def pairing(self, settings: Settings) -> Pairing:
        extract, hardware = settings.extract, (settings.cluster.gpu, settings.precision)
        return Pairing(open_finders(self.dictionary, self.ner, extract, *hardware, settings.encoding), extract)


@dataclass(frozen=True)
class Found:
    """Shards of pairs or of mentions, with `sizes` rows each. `keys` are a fair sample of the mentions' facts."""

    folder: Location
    sizes: list[int]
    counts: Counter[str]
    keys: list[str]

    def rows(self, shard: int) -> list[pa.Table]:
        return [parquet.read_table(part(self.folder, shard))]

    def facts(self, settings: Extract) -> tuple[Callable[[int], Iterator[pa.Table]], list[int]]:
        """The pieces of the table of facts, and their sizes in mentions. Each merges one range of the sorted facts."""
        count, keys = min(_MOST_MERGES, 1 + sum(self.sizes) // MENTIONS_A_MERGE), sorted(self.keys)
        edges = ["", *(keys[len(keys) * at // count] for at in range(1, count)), "\U0010ffff"]
        files = [part(self.folder / _KEYED, shard) for shard, size in enumerate(self.sizes) if size]

        def piece(at: int) -> Iterator[pa.Table]:
            keyed = (row for file in files for row in facts.read_keyed(file, edges[at], edges[at + 1]))
            return tables_of(facts.merge_keyed(keyed, settings), facts.FACTS)

        return piece, [sum(self.sizes) // count] * count


def find_pairs(stages: Stages, documents: Documents, pairing: Pairing, settings: Settings) -> Found:
    return _find(stages, "Pair the entities", documents, pairing, None, settings)


def find_mentions(stages: Stages, documents: Documents, pairing: Pairing, model: Model, settings: Settings) -> Found:
    return _find(stages, "Find the facts", documents, pairing, Predictor(model, Hardware.of(settings)), settings)


def _find(
    stages: Stages, title: str, documents: Documents, pairing: Pairing, predictor: Predictor | None, settings: Settings
) -> Found:
    sentences = _sentences(stages, documents, not pairing.finders, settings)
    finders = [f.entries if isinstance(f, Dictionary) else vars(f) for f in pairing.finders]
    key = [sentences.key, finders, pairing.signatures, predictor and predictor.model.key, settings.precision]

    def summarise(shards: dict[int, Summary]) -> Summary:
        counts = Counter(sentences.manifest["counts"])
        for shard in shards.values():
            counts.update(shard["counts"])
        keys = [key for shard in shards.values() for key in shard["keys"]]
        return {"sizes": [shard["rows"] for shard in shards.values()], "counts": counts, "keys": keys}

    work, nature = (
        partial(_read, sentences, pairing, predictor),
        Work.CORPUS if predictor or documents.ner else Work.TABLES,
    )
    stage = stages.over_shards("read", title, key, work, sentences.sizes, nature, summarise)
    return Found(stage.folder, stage.summary["sizes"], Counter(stage.summary["counts"]), stage.summary["keys"])


def _read(sentences: Shards, pairing: Pairing, predictor: Predictor | None, folder: Location, shard: int) -> Summary:
    records, counts, keys = sentences.read(shard).to_pylist(), Counter[str](), []
    table = read_mentions(records, pairing, predictor.network, counts) if predictor else pairing(records, counts)
    parquet.write_table(table, part(folder, shard))
    if predictor and len(table):
        keys = facts.write_keyed(table.to_pylist(), pairing.settings, part(folder / _KEYED, shard))
    return {"rows": len(table), "counts": counts, "keys": keys}


def _sentences(stages: Stages, given: Documents, own_spans: bool, settings: Settings) -> Shards:
    places = given.source.places
    listed = [(place, list_files(place, is_document_file)) for place in places]
    listed = [(place, [file for file in files if file not in given.places[len(places) :]]) for place, files in listed]
    # Documents are named by their paths below all the inputs, so that two inputs' files cannot share a name.
    top = os.path.commonpath(place.path.lstrip("/") for place in places)
    roots = [Location(place.filesystem, ("/" * place.is_local + top).rstrip("/"), place.scheme) for place in places]

    def work(folder: Location, advance: Advance) -> Summary:
        rows = min(settings.corpus.block_rows, _SENTENCES_A_SHARD)
        blocks = DocumentWork(folder, settings.extract, own_spans, rows, settings.encoding)
        inputs = [(root, some) for root, (_, some) in zip(roots, listed, strict=True)]
        manifest = shard_documents(inputs, blocks, mapper(stages, folder, files, advance), lambda n: advance(n, 0))
        if not manifest["rows"]:
            raise InputError(f"{given.source} is empty; it needs at least one sentence")
        return manifest

    files = [file for _, some in listed for file in some]
    key = [
        [file.path for file in files],
        top,
        fingerprint(files, settings.encoding),
        own_spans,
        asdict(settings.extract),
    ]
    stage = stages.run("sentences", "Read the documents", [key, settings.corpus.block_rows], work)
    return Shards(stage.folder, stage.key, stage.summary)
