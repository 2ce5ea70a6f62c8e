"""What the methods that train in two phases share."""

from dataclasses import replace

import torch
from torch import Tensor

from ibex.training import Network, Schedule, Trained


class Phase(Network):
    """An objective of its own around a predictor, which is what validation rows judge."""

    def __init__(self, predictor: Network, seed: int) -> None:
        super().__init__()
        self.predictor = predictor
        self.random = torch.Generator().manual_seed(seed)

    def encode(self, x: Tensor) -> Tensor:
        return self.predictor.encode(x)

    def outcome(self, z: Tensor, t: Tensor) -> Tensor:
        return self.predictor.outcome(z, t)

    def uniform(self, like: Tensor, *shape: int) -> Tensor:
        """U(0, 1) draws, with the type and device of `like`."""
        return torch.rand(shape, generator=self.random).to(like)


def divided(schedule: Schedule, share: float) -> tuple[Schedule, Schedule]:
    """Two schedules that together take the steps of one, the first this share of them."""
    first = max(1, round(share * schedule.steps))
    return replace(schedule, steps=first), replace(schedule, steps=max(1, schedule.steps - first))


def predictor_of(trained: Trained, earlier_steps: int) -> Trained:
    """The second phase's result without its scaffolding, and with steps counted from the start."""
    assert isinstance(trained.network, Phase)
    history = trained.history.assign(step=trained.history["step"] + earlier_steps)
    step = trained.step + earlier_steps
    return replace(trained, network=trained.network.predictor, step=step, history=history)
