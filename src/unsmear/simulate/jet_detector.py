"""A detector that smears truth jets one by one."""

import numpy as np
from numpy.polynomial.polynomial import polyval

from unsmear.physics.kinematics import polar, transverse_sum, wrap
from unsmear.physics.ragged import Events, Ragged
from unsmear.simulate.detector_cards import JetDetector
from unsmear.simulate.truth import in_acceptance


def detect_jets(
    truth: Ragged, particles: Ragged, card: JetDetector, rng: np.random.Generator
) -> Events:
    """`Jet` and `MET` from truth jets and the particles that they were made of."""
    smeared = smear(truth, card, rng).replace(genJetIdx=truth.position)
    efficiency = np.interp(np.log(truth.pt), np.log(card.efficiency.pt), card.efficiency.value)
    found = rng.random(truth.size) < efficiency
    found &= (smeared.pt > card.min_pt) & (np.abs(smeared.eta) < card.max_eta)
    jets = smeared.where(found).merge(_fakes(len(truth), card, rng)).by_falling_pt()

    visible = in_acceptance(particles)
    leptons, hadrons = visible.where(visible["prompt"]), visible.where(~visible["prompt"])
    seen = truth.where(found)
    soft = transverse_sum(hadrons) - transverse_sum(seen)
    activity = np.maximum(hadrons.sum(hadrons.pt) - seen.sum(seen.pt), 0)
    noise = rng.normal(size=len(truth)) + 1j * rng.normal(size=len(truth))
    soft = card.met.soft_response * soft + card.met.soft_stochastic * np.sqrt(activity) * noise
    return {"Jet": jets, **polar("MET", -(transverse_sum(jets) + transverse_sum(leptons) + soft))}


def smear(truth: Ragged, card: JetDetector, rng: np.random.Generator) -> Ragged:
    """Every jet as measured, before thresholds: pT may be negative."""
    pt, scale = truth.pt, card.pt
    z_pt, z_eta, z_phi, z_mass = rng.normal(size=(4, truth.size))
    mean = scale.offset + scale.slope * np.sqrt(np.logaddexp(0, pt - scale.pivot))
    sigma = np.sqrt((scale.noise / pt) ** 2 + scale.stochastic**2 / pt + scale.constant**2)
    capped = np.minimum(pt, card.angles.flat_above)
    rho = card.mass.pt_correlation
    median, width = (
        np.interp(np.log(pt), np.log(card.mass.pt), column)
        for column in (card.mass.median, card.mass.width)
    )
    return truth.replace(
        pt=pt * (mean + sigma * z_pt),
        eta=truth.eta + polyval(capped, card.angles.eta) * z_eta,
        phi=wrap(truth.phi + polyval(capped, card.angles.phi) * z_phi),
        mass=truth.mass * median * np.exp(width * (rho * z_pt + np.sqrt(1 - rho**2) * z_mass)),
    )


def _fakes(n_events: int, card: JetDetector, rng: np.random.Generator) -> Ragged:
    counts = rng.poisson(card.fakes.per_event, n_events)
    n = counts.sum()
    pt = card.min_pt + rng.exponential(card.fakes.mean_excess_pt, n)
    return Ragged.from_counts(
        counts,
        pt=pt,
        eta=rng.uniform(-card.max_eta, card.max_eta, n),
        phi=rng.uniform(-np.pi, np.pi, n),
        mass=pt * card.fakes.mass_over_pt * rng.lognormal(0, card.mass.width[0], n),
        genJetIdx=np.full(n, -1),
    )
