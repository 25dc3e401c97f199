"""What the pileup methods read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unsmear.physics.ragged import Array, Ragged

FIELDS = ("pt", "eta", "phi", "mass", "charge", "vertex")
# By |pdgId|. Leptons may have lost their track, and CMS's forward calorimeter has 2 and 1.
_SHOWERS = np.zeros(4000, np.int8)
_SHOWERS[[22, 11, 2]] = 1
_SHOWERS[[130, 211, 310, 321, 2112, 2212, 3112, 3122, 3222, 3312, 3322, 3334, 13, 1]] = -1


@dataclass(frozen=True)
class Crossings:
    """Finite particles of positive pT, and each event's number of reconstructed vertices.

    `particles["vertex"]` is 0 for the leading vertex, positive for pileup and -1 if unknown.
    """

    particles: Ragged
    vertices: Array
    weight: Array  # of each event; only training reads it

    def __len__(self) -> int:
        return len(self.vertices)

    @property
    def showers(self) -> Array:
        """Without a vertex, 1 for a photon and -1 for a hadron. 0 where `pdgId` does not tell."""
        if "pdgId" not in self.particles.columns:
            return np.zeros(self.particles.size, np.int8)
        shower = _SHOWERS.take(np.abs(self.particles["pdgId"]), mode="clip")
        return shower * (self.particles["vertex"] < 0)

    @property
    def identified(self) -> bool:
        """Whether `pdgId` tells photons from hadrons, and is no placeholder or other numbering."""
        showers = self.showers[self.particles["vertex"] < 0]
        varied = len(showers) < 100 or showers.min() < showers.max()
        return bool(varied and np.count_nonzero(showers) >= 0.99 * len(showers))

    def without_ids(self) -> "Crossings":
        names = (name for name in self.particles.columns if name != "pdgId")
        return Crossings(self.particles.only(*names), self.vertices, self.weight)

    def take(self, events: Array) -> "Crossings":
        return Crossings(self.particles.take(events), self.vertices[events], self.weight[events])

    @staticmethod
    def concatenate(parts: Sequence["Crossings"]) -> "Crossings":
        return Crossings(
            Ragged.concatenate([part.particles for part in parts]),
            np.concatenate([part.vertices for part in parts]),
            np.concatenate([part.weight for part in parts]),
        )


def charged_hadron_subtraction(data: Crossings) -> Array:
    """Weight 0 for tracks of pileup vertices, and 1 for everything else."""
    return (data.particles["vertex"] <= 0).astype(np.float32)
