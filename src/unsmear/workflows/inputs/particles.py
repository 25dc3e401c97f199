"""From files to the arrays that the pileup methods read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unsmear.io.source import Source
from unsmear.physics.kinematics import is_sound
from unsmear.physics.ragged import Events
from unsmear.pileup.data import FIELDS, Crossings
from unsmear.workflows.inputs.opening import common_origin, origin
from unsmear.workflows.inputs.selection import event_weights

PARTICLE_INPUTS = (*(f"PFCands_{field}" for field in FIELDS), "PV_npvs")
PARTICLE_IDS = "PFCands_pdgId"  # a weighter does better with them, and works without
_FIRST_EVENTS = 20


def crossings(events: Events) -> Crossings:
    """The sound particles; a negative mass is a rounding error around zero."""
    particles = events["PFCands"].where(is_sound(events["PFCands"]))
    particles = particles.replace(mass=np.maximum(particles.mass, 0))
    return Crossings(particles, events["PV_npvs"], event_weights(events))


def has_ids(source: Source) -> bool:
    """Whether the file has a `pdgId` that, in its first events, tells photons from hadrons."""
    if PARTICLE_IDS not in source.names:
        return False
    first = next(source.chunks([*PARTICLE_INPUTS, PARTICLE_IDS], _FIRST_EVENTS))
    return crossings(first).identified


def particle_origin(sources: Sequence[Source]) -> dict[str, Any]:
    """The files' common detector: a weighter does not depend on the jet radius or on mu."""
    detectors = [{k: v for k, v in origin(source).items() if k == "detector"} for source in sources]
    return common_origin(detectors, sources)
