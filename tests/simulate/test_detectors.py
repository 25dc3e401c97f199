from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from toys import flat, read

import unsmear
from unsmear import UnsmearError, simulate
from unsmear.physics.ragged import Ragged
from unsmear.simulate.detector_cards import load_detector
from unsmear.simulate.jet_detector import detect_jets
from unsmear.simulate.particle_detector import detect_particles

ATLAS = (Path(simulate.__file__).parent / "detectors" / "atlas-jets.toml").read_text()


def copies(n_events, per_event=1, **values):
    columns = {name: np.full(n_events * per_event, value) for name, value in values.items()}
    return Ragged.from_counts(np.full(n_events, per_event), **columns)


@pytest.mark.parametrize(
    ("pt", "mass_median", "mass_width", "efficiency"),
    [(85.0, 0.93, 0.32, 0.995), (170.0, 0.99, 0.31, 0.995), (2000.0, 0.99, 0.31, 0.995)],
)
def test_jet_smearing_agrees_with_the_card(pt, mass_median, mass_width, efficiency):
    n = 100_000
    truth = copies(n, pt=pt, eta=0.0, phi=0.0, mass=10.0)
    particles = truth.replace(visible=np.ones(n, bool), prompt=np.zeros(n, bool))
    jets = detect_jets(truth, particles, load_detector("atlas-jets"), np.random.default_rng(1))[
        "Jet"
    ]
    real, flat_pt = jets.where(jets["genJetIdx"] == 0), min(pt, 1000)
    assert real.pt.mean() == pytest.approx(pt * (0.6 + 0.00639 * np.sqrt(pt - 20)), rel=2e-3)
    assert real.pt.std() / pt == pytest.approx(
        np.hypot(3.33 / pt, np.hypot(0.71 / pt**0.5, 0.03)), rel=0.01
    )
    assert real.eta.std() == pytest.approx(0.06 - 1.12e-4 * flat_pt + 5.6e-8 * flat_pt**2, rel=0.01)
    assert real.phi.std() == pytest.approx(0.09 - 1.68e-4 * flat_pt + 8.4e-8 * flat_pt**2, rel=0.01)
    assert np.median(real.mass) / 10 == pytest.approx(mass_median, rel=0.01)
    assert np.log(real.mass).std() == pytest.approx(mass_width, rel=0.01)
    assert np.corrcoef(real.pt, np.log(real.mass))[0, 1] == pytest.approx(0.5, abs=0.01)
    assert real.size / n == pytest.approx(efficiency, abs=1e-3)
    assert (jets.size - real.size) / n == pytest.approx(0.15, abs=5e-3)


def test_the_smearing_in_a_generated_file_agrees_with_the_card(ttbar):
    events = read(ttbar)
    matched = events["Jet_genJetIdx"] >= 0
    pt = flat(events["GenJet_pt"][events["Jet_genJetIdx"][matched]])
    seen, pt = flat(events["Jet_pt"][matched])[pt > 40], pt[pt > 40]
    sigma = np.sqrt(3.33**2 + 0.71**2 * pt + (0.03 * pt) ** 2)
    pulls = (seen - pt * (0.6 + 0.00639 * np.sqrt(pt - 20))) / sigma
    assert (pulls.mean(), pulls.std()) == pytest.approx((0, 1), abs=0.04)


def detect(hard, pileup=None):
    pileup = pileup or hard.where(np.zeros(hard.size, bool))
    return detect_particles(hard, pileup, load_detector("cms-particles"), np.random.default_rng(1))


PARTICLE = {"phi": 0.005, "mass": 0.0, "prompt": False}


@pytest.mark.parametrize(("eta", "efficiency"), [(0.5, 0.97), (2.0, 0.87), (3.0, 0.82), (4.5, 0)])
def test_tracking_efficiency(eta, efficiency):
    found = detect(copies(20_000, pt=20.0, eta=eta, pdgId=211, charge=1, collision=0, **PARTICLE))
    assert np.mean(found["vertex"] == 0) == pytest.approx(efficiency, abs=0.01)
    assert np.array_equal(found["vertex"] == 0, found["charge"] != 0)


@pytest.mark.parametrize(("code", "stochastic", "constant"), [(22, 0.12, 0.009), (130, 1.0, 0.05)])
def test_neutrals_of_one_cell_merge_and_are_smeared(code, stochastic, constant):
    shared = {"eta": 0.005, "pdgId": code, "charge": 0, **PARTICLE}
    hard = copies(20_000, pt=75.0, collision=0, **shared)
    cells = detect(hard, copies(20_000, pt=25.0, collision=1, **shared))
    assert cells.size == 20_000
    assert cells["hardFraction"] == pytest.approx(0.75)
    assert cells.pt.mean() == pytest.approx(100, rel=5e-3)
    assert cells.pt.std() == pytest.approx(100 * np.hypot(stochastic / 10, constant), rel=0.03)


def test_pileup_is_poisson_and_made_of_real_collisions(crowded):
    events = read(crowded)
    n = flat(events["Pileup_nPU"])
    assert n.mean() == pytest.approx(140, abs=3)
    assert n.std() == pytest.approx(140**0.5, rel=0.2)
    assert 0.85 < np.mean(flat(events["PV_npvs"]) / n) < 1.01
    assert 80 < len(flat(events["PFCands_pt"])) / n.sum() < 140
    hard = events["PFCands_hardFraction"] == 1
    assert ak.all(ak.sort(events["PFCands_pt"][hard]) == ak.sort(events["GenCands_pt"]))
    assert np.all(flat(events["PFCands_pt"][events["PFCands_vertex"] >= 0]) >= 0.5)


def test_candidates_are_named_as_a_detector_would_name_them(crowded):
    events = read(crowded)
    hard, true = events["PFCands_hardFraction"] == 1, abs(events["GenCands_pdgId"])
    code, tracked = events["PFCands_pdgId"], events["PFCands_vertex"] >= 0
    assert set(flat(abs(code[tracked]))) == {11, 13, 211}
    assert set(flat(code[~tracked])) == {22, 130}
    found = ak.sum(hard & ((code == 22) | (abs(code) == 11)), axis=1)
    assert ak.array_equal(found, ak.sum((true == 22) | (true == 11), axis=1))


def test_a_seed_gives_the_same_hard_events_with_and_without_pileup(tmp_path):
    none, some = (
        read(unsmear.generate("scalar", 10, tmp_path / f"{mu}.root", pileup=mu, seed=9).path)
        for mu in (0, 5)
    )
    assert ak.array_equal(none["GenCands_pt"], some["GenCands_pt"])
    assert ak.all(none["PV_npvs"] == 1)
    assert len(flat(some["PFCands_pt"])) > 1.5 * len(flat(none["PFCands_pt"]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("stochastic = 0.71", "stochastik = 0.71", "pt: unknown key 'stochastik'.*'stochastic'"),
        ("noise = 3.33", 'noise = "3.33"', "pt.noise: Input should be a valid number"),
        ("noise = 3.33", "noise = -1", "pt.noise"),
        ("noise = 3.33", "noise = nan", "pt.noise"),
        ("noise = 3.33", "noise = 3,33", "not valid TOML"),
        ("0.98, 0.995]", "0.98]", "equally long"),
        ("0.98, 0.995]", "0.98, 99.5]", "efficiency.value.3"),
        ('kind = "jets"', 'kind = "jet"', "kind"),
    ],
)
def test_card_mistakes_name_the_key(tmp_path, old, new, message):
    card = tmp_path / "card.toml"
    card.write_text(ATLAS.replace(old, new))
    with pytest.raises(UnsmearError, match=message):
        load_detector(card)


def test_a_card_saved_on_windows_reads_as_the_clean_one(tmp_path):
    card = tmp_path / "card.toml"
    card.write_bytes(ATLAS.replace("\n", "\r\n").replace("20.0", "20").encode("utf-8-sig"))
    assert load_detector(card) == load_detector("atlas-jets")
