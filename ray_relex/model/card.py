"""What a stored model says about itself, in `relex.json`. Reading it needs no torch."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from ray_relex.data.definitions import Definition, symmetric_relations
from ray_relex.data.labels import Labels
from ray_relex.errors import InputError
from ray_relex.model.signatures import KnownTypes, Signature
from ray_relex.storage import Location

FORMAT_VERSION = 2
FILE_NAME = "relex.json"

HeadName = Literal["markers", "spans"]


@dataclass(frozen=True)
class Card:
    """`signatures` are the seeds' pairs of entity types, and `temperature` divides the logits.

    With `attention`, a span head also reads how the entities attend to each other. A relation that has `definitions`
    is given only to pairs of their types.
    """

    labels: Labels
    encoder: str
    head: HeadName
    hidden_layer: bool
    layers: tuple[int, ...]
    max_tokens: int
    threshold: float
    max_candidates: int
    signatures: tuple[Signature, ...] = ()
    temperature: float = 1.0
    attention: bool = False
    definitions: tuple[Definition, ...] = ()

    @property
    def closed_set(self) -> bool:
        return self.labels.negative is None

    @property
    def known_types(self) -> KnownTypes:
        """The types that have a say in a prediction. A head with markers reads none but those of its definitions."""
        if (known := KnownTypes.of_definitions(self.definitions)).declared:
            return known
        return KnownTypes.of(self.signatures if self.head == "spans" else ())

    @property
    def symmetric(self) -> tuple[str, ...]:
        return symmetric_relations(self.definitions)

    def write(self, folder: Location) -> None:
        """Written after the weights: a folder without it is not a model."""
        stored: dict[str, Any] = {"format_version": FORMAT_VERSION, **asdict(self), "closed_set": self.closed_set}
        stored["sharpness"] = 1 / stored.pop("temperature")
        (folder / FILE_NAME).write_json(stored)

    @classmethod
    def read(cls, folder: Location) -> Card:
        if not folder.is_folder() or not (folder / FILE_NAME).exists():
            raise InputError(f"{folder} is not a model, as it has no {FILE_NAME}; give a run's model folder")
        stored = (folder / FILE_NAME).read_json()
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has model format {stored['format_version']} and this release reads up to "
                f"{FORMAT_VERSION}; upgrade ray-relex"
            )
        plain = ("encoder", "head", "hidden_layer", "max_tokens", "threshold", "max_candidates")
        return cls(
            labels=Labels(tuple(stored["labels"]["names"]), tuple(stored["labels"]["no_relation"])),
            layers=tuple(stored["layers"]),
            signatures=tuple(map(tuple, stored["signatures"])),
            temperature=1 / stored["sharpness"],
            attention=stored.get("attention", False),
            definitions=tuple(map(Definition.of_stored, stored.get("definitions", ()))),
            **{name: stored[name] for name in plain},
        )
