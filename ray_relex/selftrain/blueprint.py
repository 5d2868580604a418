"""The model that a run's settings describe."""

from dataclasses import dataclass, replace

from ray_relex.config.settings import PAPER_MAX_CANDIDATES, PAPER_THRESHOLD, Settings
from ray_relex.data.labels import Labels
from ray_relex.errors import InputError
from ray_relex.learning.methods import METHODS, Method
from ray_relex.model.card import Card
from ray_relex.model.pretrained import Pretrained
from ray_relex.model.signatures import Signature
from ray_relex.model.tokens import PairTokenizer
from ray_relex.pipeline.ingest import Sources
from ray_relex.pipeline.stages import Stages
from ray_relex.selftrain.inputs import Inputs, read_inputs
from ray_relex.storage import Location


@dataclass(frozen=True)
class Blueprint:
    settings: Settings
    pretrained: Pretrained

    @classmethod
    def of(cls, settings: Settings) -> Blueprint:
        return cls(settings, Pretrained.find(settings.encoder))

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

    def card(self, labels: Labels, signatures: tuple[Signature, ...] = ()) -> Card:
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
        )

    def read(self, sources: Sources, stages: Stages, rejects_file: Location) -> Inputs:
        if self.method.head == "markers" and sources.distant:
            raise InputError(f"{self.settings.method} cannot learn from distant rows; use the method auto or frozen")
        if self.method.head == "markers" and self.method.has_student and not sources.unlabeled:
            raise InputError(f"{self.settings.method} learns from a corpus; pass --unlabeled, or use supervised")
        tokenizer = PairTokenizer(self.pretrained.tokenizer, self.method.head, self.max_tokens)
        inputs = read_inputs(sources, self.settings, stages, tokenizer.check, self.key, rejects_file)
        check_max_candidates(self.settings, inputs.labels)
        return inputs


def check_max_candidates(settings: Settings, labels: Labels) -> None:
    if (settings.max_candidates or 1) > len(labels):
        raise InputError(
            f"max_candidates (N) is {settings.max_candidates} but there are {len(labels)} classes; "
            f"give a number from 1 to {len(labels)}"
        )
