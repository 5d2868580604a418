"""The model that a run's settings describe."""

from dataclasses import asdict, dataclass, replace

import torch

from ray_relex.config.loading import model_settings
from ray_relex.config.settings import PAPER_MAX_CANDIDATES, PAPER_THRESHOLD, Settings, Tracking
from ray_relex.data.definitions import Definition
from ray_relex.data.labels import Labels
from ray_relex.errors import InputError
from ray_relex.learning.methods import METHODS, Method
from ray_relex.model.card import Card
from ray_relex.model.hardware import seeded
from ray_relex.model.network import Network
from ray_relex.model.pretrained import Pretrained
from ray_relex.model.signatures import Signature
from ray_relex.model.tokens import PairTokenizer
from ray_relex.pipeline.models import Model, store_new
from ray_relex.pipeline.sources import Sources
from ray_relex.pipeline.stages import Stages
from ray_relex.storage import digest


@dataclass(frozen=True)
class Blueprint:
    settings: Settings
    pretrained: Pretrained

    @classmethod
    def of(cls, settings: Settings) -> Blueprint:
        """These settings travel to workers, so they lose the tracking URI, which may hold a password."""
        return cls(replace(settings, tracking=Tracking()), Pretrained.find(settings.encoder))

    @property
    def method(self) -> Method:
        method = METHODS[self.settings.method]
        if self.settings.method == "auto" and not self.settings.student.negative_loss:
            return replace(method, target=None, negative=False)
        return method

    @property
    def max_tokens(self) -> int:
        return min(self.settings.max_tokens, self.pretrained.max_tokens)

    @property
    def key(self) -> list[object]:
        return [self.pretrained.fingerprint, self.method.head, self.max_tokens]

    def run_key(self, sources: Sources) -> str:
        """The test set is not part of it, having no say in the model."""
        return digest([model_settings(self.settings), self.key, sources.fingerprints("test")])

    def tokenizer(self) -> PairTokenizer:
        return PairTokenizer(self.pretrained.tokenizer, self.method.head, self.max_tokens)

    def card(
        self, labels: Labels, signatures: tuple[Signature, ...] = (), definitions: tuple[Definition, ...] = ()
    ) -> Card:
        """With the default T and N, so that a teacher does not depend on the run's own."""
        head = self.method.head
        return Card(
            labels=labels,
            encoder=self.pretrained.source,
            head=head,
            hidden_layer=head == "markers" and self.settings.paper.hidden_layer,
            layers=self.pretrained.layers(head),
            max_tokens=self.max_tokens,
            threshold=PAPER_THRESHOLD,
            max_candidates=min(PAPER_MAX_CANDIDATES, len(labels) - 1),
            signatures=signatures,
            attention=head == "spans" and self.pretrained.packs,
            definitions=definitions,
        )

    def untrained(self, stages: Stages, card: Card) -> Model:
        """The pretrained encoder with a new head."""

        def make() -> Network:
            with seeded(self.settings.seed, torch.device("cpu")):
                return Network.pretrained(card, self.pretrained.tokenizer)

        return store_new(stages, [self.key, asdict(card), self.settings.seed, self.settings.precision], make)


def check_max_candidates(settings: Settings, labels: Labels) -> None:
    if (settings.max_candidates or 1) > len(labels):
        raise InputError(
            f"max_candidates (N) is {settings.max_candidates} but there are {len(labels)} classes; "
            f"give a number from 1 to {len(labels)}"
        )
