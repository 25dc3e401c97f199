"""A recipe configures the one network and the one loss."""

from dataclasses import dataclass, replace

from unsmear.learn.loop import Optimiser
from unsmear.pileup.losses import Loss


@dataclass(frozen=True)
class Recipe:
    loss: Loss
    noisy_events: int  # in a batch
    clean_events: int
    sees_all: bool = True  # or else only the neighbours' pT, eta, phi and vertex, as in the papers
    matched: bool = False  # whether event i of both samples is the same hard collision
    most_steps: int = 4000

    def steps(self, n_events: int) -> int:
        return min(max(n_events, 400), self.most_steps)

    @property
    def optimiser(self) -> Optimiser:
        """A few events rule the papers' squared loss, so its validation cannot pick a model."""
        return Optimiser(8e-3, stops_early=not self.loss.kinematic)

    @property
    def truth(self) -> tuple[str, ...]:
        """The truth columns that it reads."""
        return ("hardFraction",) if self.loss.labels else ()


_PAPER = Recipe(Loss(kinematic=1, met=1e-6), noisy_events=8, clean_events=8, sees_all=False)
_BY_EVENT = replace(_PAPER, loss=replace(_PAPER.loss, ensemble=False))
RECIPES = {
    "default": Recipe(Loss(mixed=1e-2, context=5e-5), noisy_events=4, clean_events=12),
    # Between unrelated events this loss rewards small weights, and long training finds that out.
    "paper": replace(_PAPER, most_steps=600),
    "total": replace(_BY_EVENT, matched=True),
    "total-shuffled": replace(_BY_EVENT, most_steps=600),
    "supervised": Recipe(Loss(labels=1e-2), noisy_events=12, clean_events=0),
}
