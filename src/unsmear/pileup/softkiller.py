"""SoftKiller (Cacciari, Salam and Soyez, arXiv:1407.0408)."""

from dataclasses import dataclass

import numpy as np

from unsmear.physics.kinematics import cartesian
from unsmear.physics.ragged import Array, Ragged
from unsmear.pileup.data import Crossings


@dataclass(frozen=True)
class SoftKiller:
    """Removes what is no harder than the median, over a grid, of each cell's hardest particle.

    Tracks go by their vertex, so the cut is found from, and applied to, the other particles.
    """

    cell: float = 0.45
    max_rapidity: float = 2.5

    def thresholds(self, particles: Ragged) -> Array:
        """Each event's cut in GeV."""
        _, _, pz, energy = cartesian(particles)
        rapidity = np.sign(pz) * np.log(
            (energy + np.abs(pz)) / np.hypot(particles.pt, particles.mass)
        )
        rows, columns = (round(span / self.cell) for span in (2 * self.max_rapidity, 2 * np.pi))
        row = np.floor((rapidity / self.max_rapidity + 1) / 2 * rows).astype(int)
        column = (particles.phi % (2 * np.pi) / (2 * np.pi) * columns).astype(int) % columns
        inside = (row >= 0) & (row < rows)
        hardest = np.zeros((len(particles), rows * columns))
        cells = (particles.event[inside], (row * columns + column)[inside])
        np.maximum.at(hardest, cells, particles.pt[inside])
        return np.sort(hardest)[:, rows * columns // 2]

    def __call__(self, data: Crossings) -> Array:
        particles, vertex = data.particles, data.particles["vertex"]
        survives = particles.pt > self.thresholds(particles.where(vertex < 0))[particles.event]
        return np.where(vertex < 0, survives, vertex == 0).astype(np.float32)
