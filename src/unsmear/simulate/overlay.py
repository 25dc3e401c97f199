"""Pileup: a Poisson number of soft collisions from a pool, laid over each hard one."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unsmear.errors import UnsmearError
from unsmear.physics.kinematics import wrap
from unsmear.physics.ragged import KINEMATICS, Array, Ragged

MAX_PILEUP = 1000
POOL_COLUMNS = (*KINEMATICS, "pdgId", "charge", "prompt")


@dataclass(frozen=True)
class Pileup:
    """Each event's mean number of pileup collisions is uniform from `low` to `high`."""

    low: float
    high: float

    @classmethod
    def parse(cls, value: float | str) -> "Pileup":
        low, colon, high = str(value).partition(":")
        try:
            pileup = cls(float(low), float(high if colon else low))
            if 0 <= pileup.low <= pileup.high <= MAX_PILEUP:
                return pileup
        except ValueError:
            pass
        raise UnsmearError(
            f"--pileup takes MU or LOW:HIGH, from 0 to {MAX_PILEUP} and rising, not {value!r}."
        )

    def pool_size(self, n_events: int) -> int:
        """Enough for ten uses of a collision on average, up to 20,000 collisions."""
        if self.high == 0:
            return 0
        return int(np.clip(n_events * self.high / 10, self.smallest_pool, 20_000))

    @property
    def smallest_pool(self) -> int:
        """More than any one event needs, so that no event holds a collision twice."""
        return int(2 * self.high + 30)


def save_pool(pool: Ragged, folder: Path) -> None:
    for name, values in {"offsets": pool.offsets, **pool.columns}.items():
        np.save(folder / f"{name}.npy", values)


def load_pool(folder: Path) -> Ragged:
    """The pool, memory-mapped so that the workers share one copy."""
    if not folder.is_dir():
        raise UnsmearError(
            f"A worker cannot see the pileup pool in {folder}. Put the output on a file system "
            "that the workers share."
        )
    columns = {name: np.load(folder / f"{name}.npy", mmap_mode="r") for name in POOL_COLUMNS}
    return Ragged(np.load(folder / "offsets.npy"), columns)


def draw_pileup(
    pool: Ragged, pileup: Pileup, n_events: int, rng: np.random.Generator
) -> tuple[Ragged, Array]:
    """Each event's pileup particles, with their `collision` from 1, and the collision counts."""
    counts = rng.poisson(rng.uniform(pileup.low, pileup.high, n_events))
    chosen = [rng.choice(len(pool), count, replace=False) for count in counts]
    picks = Ragged.from_counts(counts)
    drawn = pool.take(np.concatenate(chosen))
    # A new orientation on each use keeps a reused collision from repeating in the detector.
    turn = rng.uniform(-np.pi, np.pi, len(drawn))[drawn.event]
    flip = rng.choice([-1.0, 1.0], len(drawn))[drawn.event]
    drawn = drawn.replace(
        eta=drawn.eta * flip, phi=wrap(drawn.phi + turn), collision=picks.position[drawn.event] + 1
    )
    return Ragged(drawn.offsets[picks.offsets], drawn.columns), counts
