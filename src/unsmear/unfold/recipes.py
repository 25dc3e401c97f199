"""A recipe chooses one of each part."""

from dataclasses import dataclass

from unsmear.learn.loop import Optimiser
from unsmear.unfold.coordinates import Components, Residual
from unsmear.unfold.descriptors import LocalShape, Moments, NoContext
from unsmear.unfold.diffusion import Angular, Linear
from unsmear.unfold.networks import EventNetwork, PaperNetwork

BATCH_JETS = 2048


@dataclass(frozen=True)
class Recipe:
    coordinates: type[Residual] | type[Components]
    descriptor: type[NoContext]
    network: type[EventNetwork] | type[PaperNetwork]
    diffusion: Angular | Linear
    optimiser: Optimiser
    whole_events: bool  # whether it sees events, and so trains on varied ones
    epochs: int
    step_limits: tuple[int, int]
    cpu_batch: int  # jets that one thread samples at a time

    def steps(self, n_jets: int) -> int:
        fewest, most = self.step_limits
        return max(fewest, min(most, self.epochs * n_jets // BATCH_JETS))


RECIPES = {
    "default": Recipe(
        Residual,
        LocalShape,
        EventNetwork,
        Angular(),
        Optimiser(rate=4e-3),
        whole_events=True,
        epochs=30,
        step_limits=(2000, 14_000),
        cpu_batch=4096,
    ),
    "paper": Recipe(
        Components,
        Moments,
        PaperNetwork,
        Linear(),
        Optimiser(rate=3e-4, warm_up=0, weight_decay=0, averaging=0, max_gradient=float("inf")),
        whole_events=False,
        epochs=5000,
        step_limits=(1, 2**62),
        cpu_batch=512,
    ),
}
