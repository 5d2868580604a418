"""Sentences in, mentions of facts out: the step that `relex extract` and `FactExtractor` share."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from ray_relex.config.settings import Extract, Precision
from ray_relex.data.schema import Record
from ray_relex.extraction.dictionary import Dictionary, read_dictionary
from ray_relex.extraction.facts import MENTIONS, stated
from ray_relex.extraction.mentions import Finder
from ray_relex.extraction.pairing import Pairing
from ray_relex.storage import Location

if TYPE_CHECKING:
    from ray_relex.model.network import Network


def open_finders(
    dictionary: str | Path | None,
    ner: str | Path | None,
    settings: Extract,
    gpu: bool | None,
    precision: Precision,
    encoding: str = "utf-8",
) -> list[Finder]:
    finders: list[Finder] = []
    if dictionary:
        finders.append(Dictionary(read_dictionary(Location.of(dictionary), encoding), settings.ignore_case))
    if ner:
        from ray_relex.extraction.tagger import Tagger

        finders.append(Tagger.find(ner, gpu, precision))
    return finders


def read_mentions(sentences: Sequence[Record], pairing: Pairing, network: Network, counts: Counter[str]) -> pa.Table:
    pairs = pairing(sentences, counts, network.tokenizer.check)
    found = stated(pairs, network.run(pairs), network.card.labels) if len(pairs) else MENTIONS.empty_table()
    mentions = found.filter(pc.field("confidence") >= pairing.settings.min_confidence)
    counts["mentions left out by confidence"] += len(found) - len(mentions)
    counts["mentions"] += len(mentions)
    return mentions
