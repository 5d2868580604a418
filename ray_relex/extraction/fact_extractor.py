"""The Python interface from raw text to facts."""

import operator
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import fields
from itertools import islice
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ray_relex.config.settings import Extract, Precision
from ray_relex.data.findings import Findings
from ray_relex.data.records import check_utf8
from ray_relex.data.schema import Record
from ray_relex.errors import InputError
from ray_relex.extraction.documents import Document, own_entities, sentences_of
from ray_relex.extraction.facts import check_model, merge
from ray_relex.extraction.pairing import Pairing, unknown_types_in
from ray_relex.extraction.reader import open_finders, read_mentions
from ray_relex.model.hardware import pick_device
from ray_relex.model.network import Network
from ray_relex.storage import Location

_SENTENCES_AT_ONCE = 1024
_BOUNDS = {"ge": "at least", "gt": "over", "le": "at most", "lt": "under"}


class Triple(NamedTuple):
    head: str
    relation: str
    tail: str


class FactExtractor:
    """Finds a text's entities and the facts between them. `counts` adds up what was read and what was left out."""

    def __init__(self, network: Network, pairing: Pairing) -> None:
        self._network = network
        self._pairing = pairing
        self.counts: Counter[str] = Counter()

    @classmethod
    def load(
        cls,
        path: str | Path,
        dictionary: str | Path | None = None,
        ner: str | Path | None = None,
        allow_closed_set: bool = False,
        device: str | None = None,
        precision: Precision = "auto",
        encoding: str = "utf-8",
        **settings: Any,
    ) -> FactExtractor:
        """`settings` are those of the `extract` section, such as `symmetric=["spouse"]`."""
        chosen, network = _extract_settings(settings), Network.load(Location.of(path))
        card, place = network.card, torch.device(device) if device else pick_device()
        check_model(card.labels, chosen, allow_closed_set)
        finders = open_finders(dictionary, ner, chosen, place.type == "cuda", precision, encoding)
        pairing = Pairing(finders, chosen).for_model(card)
        return cls(network.for_inference(place, precision), pairing)

    def facts(self, text: str, entities: Iterable[Any] | None = None) -> list[Record]:
        """The rows that `relex extract` writes. `entities` are `(start, end, type, id)`; the last two are optional."""
        if entities is None and not self._pairing.finders:
            raise InputError("No entities are given; pass their spans, or load with dictionary= or ner=")
        check_utf8({"text": text})
        settings, mentions = self._pairing.settings, []
        findings = Findings()
        own = own_entities(text, list(entities or ()), findings, "The text")
        findings.judge_offsets()
        findings.warn()
        sentences = sentences_of(Document(None, text, own), settings)
        before = set(self.counts)
        while some := list(islice(sentences, _SENTENCES_AT_ONCE)):
            mentions += read_mentions(some, self._pairing, self._network, self.counts).to_pylist()
        self._pairing.known_types.warn(unknown_types_in(self.counts.keys() - before), "the text")
        return list(merge(mentions, settings))

    def triples(self, text: str, entities: Iterable[Any] | None = None) -> list[Triple]:
        return [Triple(fact["head"], fact["relation"], fact["tail"]) for fact in self.facts(text, entities)]


def _extract_settings(given: Mapping[str, Any]) -> Extract:
    known = {field.name: field for field in fields(Extract)}
    for name, value in given.items():
        if name not in known:
            raise InputError(f"There is no setting {name}; use one of {', '.join(known)}")
        bounds, kind = known[name].metadata, type(getattr(Extract(), name))
        allowed: Any = {float: Real, int: Integral, tuple: (tuple, list, set), dict: Mapping}.get(kind, kind)
        if not isinstance(value, allowed):
            raise InputError(f"{name} is {value!r}; it must be of type {kind.__name__}")
        if not all(getattr(operator, test)(value, limit) for test, limit in bounds.items()):
            limits = " and ".join(f"{_BOUNDS[test]} {limit}" for test, limit in bounds.items())
            raise InputError(f"{name} is {value!r}; it must be {limits}")
    return Extract(**given)
