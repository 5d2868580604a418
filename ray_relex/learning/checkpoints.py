"""The state of an unfinished fit, in one file that is replaced whole."""

import io

import torch

from ray_relex.storage import Location


def save_checkpoint(
    file: Location, network: torch.nn.Module, optimizer: torch.optim.Optimizer, losses: list[float]
) -> None:
    weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    state = io.BytesIO()  # Torch would turn a full disk into an error that does not say so.
    torch.save({"weights": weights, "optimizer": optimizer.state_dict(), "losses": losses}, state)
    with file.create() as stream:
        stream.write(state.getbuffer())


def restore_checkpoint(file: Location, network: torch.nn.Module, optimizer: torch.optim.Optimizer) -> list[float]:
    """The loss of each step already taken: none, if there is no checkpoint."""
    if not file.exists():
        return []
    with file.open() as stream:
        state = torch.load(io.BytesIO(stream.read()), map_location="cpu", weights_only=True)
    network.load_state_dict(state["weights"], strict=False)
    optimizer.load_state_dict(state["optimizer"])
    return list(state["losses"])
