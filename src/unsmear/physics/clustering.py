"""Anti-kT jets from FastJet."""

import awkward as ak
import fastjet
import numpy as np

from unsmear.physics.kinematics import cartesian, collider
from unsmear.physics.ragged import Ragged

DEFAULT_RADIUS = 0.4
_AXES = ("px", "py", "pz", "E")

# Every worker would print FastJet's banner into the progress bar; the README gives the credit.
fastjet._swig.ClusterSequence.set_fastjet_banner_stream(None)


def cluster(particles: Ragged, radius: float, min_pt: float) -> Ragged:
    """Anti-kT jets above `min_pt`, hardest first. The particles must be finite."""
    # FastJet keeps every event's history until the end, so large events go a few at a time.
    parts = [_cluster(particles.take(b), radius, min_pt) for b in particles.batches(100_000)]
    return Ragged.concatenate(parts).by_falling_pt()


def _cluster(particles: Ragged, radius: float, min_pt: float) -> Ragged:
    if particles.size == 0:
        return Ragged(particles.offsets, collider(*np.zeros((4, 0))))
    momenta = ak.zip(dict(zip(_AXES, cartesian(particles), strict=True)))
    definition = fastjet.JetDefinition(fastjet.antikt_algorithm, radius)
    sequence = fastjet.ClusterSequence(ak.unflatten(momenta, particles.counts), definition)
    jets = sequence.inclusive_jets(min_pt)
    flat = (ak.to_numpy(ak.flatten(jets[axis])) for axis in _AXES)
    return Ragged.from_counts(ak.to_numpy(ak.num(jets)), **collider(*flat))
