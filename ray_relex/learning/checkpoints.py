"""The state of an unfinished fit, in one file that is replaced whole."""

import io
from dataclasses import dataclass, field

import torch

from ray_relex.storage import Location

type Weights = dict[str, torch.Tensor]


@dataclass
class FitState:
    """`losses` has one for each step that is taken. `best` is the phase's best score on dev, with its weights."""

    network: torch.nn.Module
    optimizer: torch.optim.Optimizer
    losses: list[float] = field(default_factory=list)
    best: tuple[float, Weights] | None = None

    def keep_if_best(self, score: float) -> None:
        if self.best is None or score > self.best[0]:
            self.best = score, {name: weight.detach().clone() for name, weight in self._weights().items()}

    def return_to_best(self) -> None:
        if self.best:
            self.network.load_state_dict(self.best[1], strict=False)
        self.best = None

    def save(self, file: Location) -> None:
        state = {"weights": self._weights(), "optimizer": self.optimizer.state_dict(), "losses": self.losses}
        stored = io.BytesIO()  # Torch would turn a full disk into an error that does not say so.
        torch.save(state | {"best": self.best}, stored)
        with file.create() as stream:
            stream.write(stored.getbuffer())

    def restore(self, file: Location) -> None:
        if file.exists():
            with file.open() as stream:
                state = torch.load(io.BytesIO(stream.read()), map_location="cpu", weights_only=True)
            self.network.load_state_dict(state["weights"], strict=False)
            self.optimizer.load_state_dict(state["optimizer"])
            self.losses, self.best = list(state["losses"]), state["best"]

    def _weights(self) -> Weights:
        return {name: weight for name, weight in self.network.named_parameters() if weight.requires_grad}
